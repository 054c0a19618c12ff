"""A journal in format 1, written by an earlier release, gives its replies, results and decisions again."""

import contextlib
import sqlite3
from pathlib import Path

import pytest

import toolbind_anthropic
from toolbind import DataContent, FunctionCallContent, Journal, ToolError, Toolset, ai_function
from toolbind_anthropic import testing as anthropic_testing
from toolbind_openai import chat, responses
from toolbind_openai import testing as openai_testing

ASK = [{"role": "user", "content": "Pay the invoice."}]
LOOPS = {
    "chat": lambda tools: chat.run(openai_testing.scripted_client([]), tools, model="m", messages=ASK),
    "responses": lambda tools: responses.run(
        openai_testing.scripted_client([]), tools, model="m", input=ASK, instructions="Be brief."
    ),
    "anthropic": lambda tools: toolbind_anthropic.run(
        anthropic_testing.scripted_client([]), tools, model="m", max_tokens=9, messages=ASK, system="Be brief."
    ),
}


@pytest.fixture
def stored(tmp_path):
    """The stored journal, under tools that fail if they run."""

    @ai_function(requires_approval=True)
    def pay(amount: int) -> str:
        raise ToolError("It ran again.")

    def receipt() -> DataContent:
        raise ToolError("It ran again.")

    with contextlib.closing(sqlite3.connect(tmp_path / "calls.db")) as database:
        database.executescript(Path(__file__).with_name("format_1.sql").read_text())
    with Journal(tmp_path / "calls.db") as journal:
        yield journal, Toolset([pay, receipt], journal=journal)


@pytest.mark.parametrize("api", LOOPS)
def test_a_run_is_replayed_with_its_decision(stored, api):
    journal, tools = stored
    run = LOOPS[api](tools.scoped(conversation=api))
    (result,) = next(message.contents for message in run.transcript if message.role == "tool")
    assert (run.text, result.text) == ("Paid.", "paid 5")
    assert [(entry.name, entry.state) for entry in journal.calls(api)] == [("pay", "finished")]


@pytest.mark.parametrize("api", ["chat", "anthropic"])
def test_a_call_through_search_keeps_its_key(stored, api):
    journal, tools = stored
    run = LOOPS[api](tools.searchable().scoped(conversation=f"{api} search"))
    assert run.text == "Paid."
    assert [entry.result.text for entry in journal.calls(f"{api} search")] == ["paid 5"]


def test_a_call_gives_its_stored_content(stored):
    _, tools = stored
    (result,) = tools.scoped(conversation="calls").call([FunctionCallContent("1", "receipt", "{}")])
    assert result.result == DataContent(b"%PDF-1.7", "application/pdf")
