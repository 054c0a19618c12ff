"""Some servers give calls no ids. The ones made up for them must not give two users one idempotency key."""

import pytest

import toolbind_anthropic
from toolbind import FromContext, Journal, ToolCall, Toolset
from toolbind_anthropic import testing as anthropic_testing
from toolbind_openai import chat, responses, testing

QUESTION = [{"role": "user", "content": "Pay my bill."}]


def on_chat(reply_id):
    call = {"type": "function", "function": {"name": "pay", "arguments": "{}"}}
    choice = {"index": 0, "message": {"role": "assistant", "tool_calls": [call]}, "finish_reason": "tool_calls"}
    return chat, testing.scripted_client([{"id": reply_id, "choices": [choice]}, "Paid."]), {"messages": QUESTION}


def on_responses(reply_id):
    reply = {"id": reply_id, "output": [{"type": "function_call", "name": "pay", "arguments": "{}"}]}
    return responses, testing.scripted_client([reply, "Paid."]), {"input": QUESTION}


def on_anthropic(reply_id):
    reply = {"id": reply_id, "content": [{"type": "tool_use", "name": "pay", "input": {}}], "stop_reason": "tool_use"}
    client = anthropic_testing.scripted_client([reply, "Paid."])
    return toolbind_anthropic, client, {"messages": QUESTION, "max_tokens": 100}


@pytest.fixture(params=[on_chat, on_responses, on_anthropic])
def server(request):
    return request.param


@pytest.fixture(params=["run", "stream"])
def converse(request, server):
    def converse(tools, reply_id):
        api, client, history = server(reply_id)
        if request.param == "run":
            return api.run(client, tools, model="m", **history)
        return list(api.stream(client, tools, model="m", **history))[-1]

    return converse


@pytest.fixture
def payments():
    return []


@pytest.fixture
def pay(payments):
    def pay(user: FromContext[str], call: ToolCall) -> str:
        payments.append((user, call.key))
        return "paid"

    return pay


def test_users_with_equal_histories_get_their_own_keys(converse, pay, payments):
    for user in ("ann", "bob"):
        assert converse(Toolset([pay], context={"user": user}), f"reply for {user}").text == "Paid."
    assert [user for user, _ in payments] == ["ann", "bob"]
    assert payments[0][1] != payments[1][1]


def test_a_replay_makes_up_the_same_ids(converse, pay, payments, tmp_path):
    tools = Toolset([pay], context={"user": "ann"}, journal=Journal(tmp_path / "calls.db")).scoped(conversation="c")
    first, second = converse(tools, "first"), converse(tools, "second")
    assert first.messages == second.messages
    assert len(payments) == 1
