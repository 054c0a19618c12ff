"""Context, errors, order, cancellation and the journal in a pydantic-ai agent."""

import asyncio
import dataclasses
import gc
import json
import weakref

import pydantic_ai
import pytest
from packaging.version import Version
from pydantic import BaseModel
from pydantic_ai import Agent, BinaryContent, ModelRetry, RunContext, ToolReturn, capture_run_messages, messages
from pydantic_ai.capabilities import Hooks
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from adapters.framework_tools import PNG, Bank, chart
from conformance.pydantic_ai_harness import Script, agent, results
from toolbind import (
    AIFunctionDeclaration,
    BindingError,
    FromContext,
    FromServices,
    Journal,
    TextContent,
    ToolCall,
    Toolset,
    ai_function,
)
from toolbind_openai.testing import async_scripted_client
from toolbind_pydantic_ai import as_toolset


@dataclasses.dataclass
class Deps:
    user: str


class DepsModel(BaseModel):
    user: str


class Session:
    @property
    def user(self):
        return "ann"

    @property
    def connection(self):
        raise AssertionError("No tool asks for it.")

    def region(self): ...


def whose(user: FromContext[str], region: FromContext[str], ctx: FromServices[RunContext[Deps]]) -> str:
    return f"{user} in {region}, call {ctx.tool_call_id}"


@pytest.mark.parametrize("deps", [{"user": "ann"}, Deps("ann"), DepsModel(user="ann"), Session()])
async def test_deps_come_before_the_toolsets_context_and_the_run_context_is_a_service(deps):
    tools = Toolset([whose], context={"user": "nobody", "region": "eu"})
    run = await agent(tools, Script([("whose", {})])).run("Go.", deps=deps)
    assert results(run)[0].text == "ann in eu, call c0"


async def test_a_missing_context_value_ends_the_run():
    with pytest.raises(BindingError, match="user"):
        await agent([whose], Script([("whose", {})])).run("Go.")


def test_a_run_from_sync_code():
    run = Agent(Script([("note", {"text": "a"})]), toolsets=[as_toolset(Bank().tools())]).run_sync("Go.")
    assert (results(run)[0].text, run.output) == ("noted", "Done.")


async def test_errors_use_up_no_retries_and_the_text_is_checked_as_it_was_sent():
    bank = Bank()
    wrong = ['{"amount": "lots"}', '{"amount": 1, "amount": 2}', '{"amount": 1', "[1]"]
    model = Script(*[[("pay", text)] for text in wrong], [("pay", '{"amount": 1.100000000000000000001}'), ("note", "")])
    run = await agent(bank.tools(), model, retries=0).run("Go.")
    assert [result.is_error for result in results(run)] == [True] * 4 + [False] * 2
    assert bank.done == ["1.100000000000000000001", "none"]
    assert [failed for _, _, failed in bank.audited] == [True] * 4 + [False] * 2


@pytest.mark.parametrize("is_dynamic", [False, True])
async def test_an_unknown_tool_uses_up_no_retries_and_known_tools_keep_their_limit(is_dynamic):
    def stubborn() -> None:
        raise ModelRetry("Again.")

    def made(*replies):
        toolset = as_toolset(Bank().tools().searchable())
        return Agent(Script(*replies), tools=[stubborn], toolsets=[(lambda ctx: toolset) if is_dynamic else toolset])

    run = await made(*[[("note", {})]] * 4).run("Go.")
    assert ([result.is_error for result in results(run)], run.output) == ([True] * 4, "Done.")
    with pytest.raises(pydantic_ai.UnexpectedModelBehavior, match="stubborn"):
        await made(*[[("note", {}), ("stubborn", {})]] * 2).run("Go.")


async def test_a_tool_may_use_pydantic_ais_own_results_and_retries():
    def find(query: str) -> ToolReturn:
        if not query:
            raise ModelRetry("Give a query.")
        return ToolReturn("found", metadata={"rows": 1})

    model = Script(*[[("find", {"query": query})] for query in ("", "", "tea")])
    run = await agent([find], model, retries=2).run("Go.")
    assert ["Give a query." in result.text for result in results(run)] == [True, True, False]
    assert run.all_messages()[-2].parts[0].metadata == {"rows": 1}


async def test_the_calls_of_a_reply_that_was_cut_off_do_not_run():
    bank = Bank()
    parts = [ToolCallPart("pay", '{"amount": 500}', "a"), ToolCallPart("note", '{"text": "ha', "b")]
    run = await agent(bank.tools(), Script(ModelResponse(parts, finish_reason="length"))).run("Go.")
    assert ["cut off" in result.text for result in results(run)] == [True, True]
    assert (bank.done, len(bank.audited)) == ([], 2)


async def test_writes_keep_their_order_behind_a_slow_hook_and_reads_overlap():
    bank, hooks = Bank(), Hooks()

    @hooks.on.before_tool_execute
    async def slow(ctx, *, call, tool_def, args):
        await asyncio.sleep(0.02 if call.tool_call_id == "c0" else 0)
        return args

    calls = [("note", {"text": "slow"}), ("note", {"text": "b"}), ("meet", {}), ("meet", {}), ("statement", {})]
    run = await agent(bank.tools(), Script(calls), capabilities=[hooks]).run("Go.")
    assert [result.text for result in results(run)][2:] == ["met", "met", '["slow","b"]']


async def test_arguments_that_a_hook_changes_are_the_ones_that_run():
    bank, hooks = Bank(), Hooks()

    @hooks.on.before_tool_execute
    async def shout(ctx, *, call, tool_def, args):
        args["text"] = args["text"].upper()
        return args

    await agent(bank.tools(), Script([("note", {"text": "a"})]), capabilities=[hooks]).run("Go.")
    assert bank.done == ["A"]


async def test_no_call_starts_while_a_write_that_timed_out_still_runs(monkeypatch):
    monkeypatch.setattr("toolbind._calls.pipeline._SECONDS_TO_END", 0.01)
    bank = Bank()
    tools = [ai_function(bank.block, timeout=0.01), bank.note]
    run = await agent(tools, Script([("block", {}), ("note", {})])).run("Go.")
    assert "still running" in results(run)[1].text and bank.done == []
    bank.may_end.set()


async def test_a_cancelled_run_waits_for_a_write_and_keeps_its_result():
    bank = Bank()
    with capture_run_messages() as history:
        task = asyncio.ensure_future(agent(bank.tools(), Script([("block", {}), ("note", {})])).run("Go."))
        await asyncio.to_thread(bank.started.wait, 10)
        task.cancel()
        asyncio.get_running_loop().call_later(0.02, bank.may_end.set)
        with pytest.raises(asyncio.CancelledError):
            await task
    assert bank.done == ["unblocked"]
    is_kept = Version(pydantic_ai.__version__) >= Version("2.55")  # earlier versions drop a cancelled step's results
    assert ("written" in [result.text for result in results(history)]) is is_kept


async def test_pydantic_ais_wrappers_rename_the_tools():
    bank = Bank()
    toolset = as_toolset(bank.tools()).prefixed("bank").filtered(lambda ctx, tool: tool.name != "bank_close")
    await Agent(Script([("bank_note", {"text": "a"})]), toolsets=[toolset]).run("Go.")
    assert bank.done == ["a"]


async def test_a_declaration_is_handed_to_the_caller():
    declared = AIFunctionDeclaration("locate", "Ask the browser.", {"type": "object", "properties": {}})
    run = await agent([declared], Script([("locate", {})])).run("Go.")
    assert [call.tool_name for call in run.output.calls] == ["locate"]


async def test_openai_gets_the_schemas_as_they_are_and_the_image():
    def greet(name: str) -> str: ...

    client = async_scripted_client([("chart", {}), "Done."])
    await agent([greet, chart], OpenAIChatModel("m", provider=OpenAIProvider(openai_client=client))).run("Go.")
    assert not any(tool["function"].get("strict") for tool in client.requests[0]["tools"])
    assert PNG.uri in json.dumps(client.requests[1]["messages"][-1])


async def test_the_conversation_id_names_the_journals_conversation_and_turns_share_nothing(tmp_path):
    bank, call = Bank(), [("note", {"text": "a"})]
    with Journal(tmp_path / "calls.db") as journal:
        made = agent(bank.tools(journal=journal), Script(call, call))
        for _ in range(2):
            await made.run("Go.", conversation_id="ann")
        assert (len(bank.done), len(journal.calls("ann"))) == (2, 2)
        await made.run("Go.", conversation_id="bob")
        await made.run("Something else.", conversation_id="ann")
    assert len(bank.done) == 6


async def test_a_key_differs_between_conversations_with_no_journal():
    def key(call: ToolCall) -> str:
        return call.key

    made = agent([key], Script([("key", {})]))
    ann, again, bob = [results(await made.run("Go.", conversation_id=name))[0].text for name in ("ann", "ann", "bob")]
    assert ann == again != bob


async def test_a_finished_run_is_not_kept():
    deps = Deps("ann")
    made, alive = agent(Toolset([whose], context={"region": "eu"}), Script([("whose", {})])), weakref.ref(deps)
    await asyncio.ensure_future(made.run("Go.", deps=deps))  # pydantic-ai itself keeps the last run of a task
    del deps
    await made.run("Go.", deps=Deps("bob"))
    await asyncio.sleep(0)
    gc.collect()
    assert alive() is None


async def test_a_tool_may_return_pydantic_ais_own_files_whatever_their_size():
    def photo() -> list[str | BinaryContent]:
        return ["Sales", BinaryContent(PNG.data, media_type="image/png")]

    run = await Agent(Script([("photo", {})]), toolsets=[as_toolset([photo], max_result_chars=10)]).run("Go.")
    assert results(run)[0].contents == [TextContent("Sales"), PNG]


async def test_a_definition_has_the_return_schema_and_the_applications_own_data():
    @ai_function(additional_properties={"team": "sales"})
    def count() -> int: ...

    toolset = as_toolset([count, chart]).filtered(lambda ctx, tool: tool.metadata == {"team": "sales"})
    await Agent(model := Script(), toolsets=[toolset.include_return_schemas()]).run("Go.")
    (offered,) = model.offered
    assert "integer" in offered.description


async def test_pydantic_ais_own_search_finds_a_deferred_tool():
    bank = Bank()

    model = Script(
        [("search_tools", {"queries": ["note"]})],
        [("note", {"text": "found"})],
        profile={"supported_native_tools": frozenset()},
    )
    run = await Agent(model, toolsets=[as_toolset([bank.note]).defer_loading()]).run("Go.")
    assert "note" in results(run)[0].text and not results(run)[0].is_error
    assert bank.done == ["found"]


async def test_after_an_api_failure_the_history_goes_on_without_repeating_calls():
    def fail(history, info):
        raise ConnectionError

    bank = Bank()
    with capture_run_messages() as history, pytest.raises(ConnectionError):
        await agent(bank.tools(), Script([("note", {})], fail)).run("Go.")
    run = await agent(bank.tools(), Script([("note", {})])).run(message_history=history)
    assert (run.output, bank.done) == ("Done.", ["none"])


async def test_with_a_journal_a_stored_reply_is_answered_again_without_running_its_calls(tmp_path):
    bank = Bank()
    with Journal(tmp_path / "calls.db") as journal:
        made = agent(bank.tools(journal=journal), Script([("pay", {"amount": 5})]))
        first = await made.run("Go.")
        before_the_call = messages.ModelMessagesTypeAdapter.validate_json(first.all_messages_json())[:2]
        again = await made.run(message_history=before_the_call)
    assert (results(again)[0].text, bank.done) == (results(first)[0].text, ["5"])


async def test_a_streamed_answer_follows_calls_in_their_order():
    bank = Bank()
    async with agent(bank.tools(), Script([("note", {"text": "slow"}), ("note", {})])).run_stream("Go.") as run:
        assert await run.get_output() == "Done."
    assert (bank.done, len(results(run))) == (["slow", "none"], 2)


async def test_a_reply_that_ends_run_stream_is_not_taken_for_the_one_before(tmp_path):
    bank = Bank()
    last = ModelResponse([TextPart("Once more."), ToolCallPart("note", "{}", "c0")])
    with Journal(tmp_path / "calls.db") as journal:
        made = agent(bank.tools(journal=journal), Script([("note", {})], last))
        async with made.run_stream("Go.") as run:
            await run.get_output()
        assert bank.done == ["none", "none"]
        await made.run(message_history=run.all_messages()[:-1])
    assert bank.done == ["none", "none"]
