"""An application may redact a call before it logs or shows it. That changes neither the history nor what runs."""

import pytest

import toolbind_anthropic
import toolbind_gemini
from toolbind import AIFunctionDeclaration, ChatMessage, FunctionCallContent, Toolset, ai_function
from toolbind_anthropic import testing as anthropic_testing
from toolbind_gemini import testing as gemini_testing

SCRIPT = [("pay", {"card": {"number": "4242"}}), "Paid."]
QUESTION = [ChatMessage("user", "Pay.")]


def on_anthropic(tools, mode="run"):
    client = anthropic_testing.scripted_client(SCRIPT)
    return getattr(toolbind_anthropic, mode)(client, tools, model="m", max_tokens=99, messages=QUESTION)


def on_gemini(tools, mode="run"):
    return getattr(toolbind_gemini, mode)(gemini_testing.scripted_client(SCRIPT), tools, model="m", contents=QUESTION)


@pytest.fixture(params=[on_anthropic, on_gemini])
def converse(request):
    """The loops whose histories hold arguments parsed."""
    return request.param


def pay(card: dict[str, str]) -> str:
    return f"paid with {card['number']}"


def redact(call):
    call.arguments["card"]["number"] = "redacted"


def assert_whole(run, is_paid=True):
    assert "redacted" not in str(run.messages)
    assert ("paid with 4242" in str(run.messages)) is is_paid


def test_in_middleware_with_a_retry(converse):
    def twice(call):
        yield call
        redact(call.content)
        yield call

    assert_whole(converse(Toolset([pay], middleware=[twice])))


def test_in_an_approver(converse):
    def approve(request):
        redact(request.call)
        return True

    assert_whole(converse(Toolset([ai_function(pay, requires_approval=True)], approve=approve)))


def test_in_a_pending_request(converse):
    run = converse([ai_function(pay, requires_approval=True)])
    redact(run.pending[0].call)
    assert_whole(run, is_paid=False)


def test_in_a_stream(converse):
    for event in converse([pay], "stream"):
        if isinstance(event, FunctionCallContent):
            redact(event)
    assert_whole(event)


def test_in_the_calls_for_the_caller(converse):
    run = converse([AIFunctionDeclaration("pay")])
    redact(run.calls[0])
    assert_whole(run, is_paid=False)


def test_in_a_transcript(converse):
    run = converse([pay])
    (call,) = (each for each in run.transcript[1].contents if isinstance(each, FunctionCallContent))
    redact(call)
    assert_whole(run)
