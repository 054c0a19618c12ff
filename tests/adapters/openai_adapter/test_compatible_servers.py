"""What servers that are nearly OpenAI's send."""

import json
import re

import openai
import pytest

from apis import CHAT, RESPONSES, Body, sse
from toolbind import RunError, ai_function


def echo(text: str = "default") -> str:
    return text


def shout(text: str) -> str:
    return text.upper()


def piece(arguments=None, name=None, **fields):
    return fields | {"function": {"name": name, "arguments": arguments}}


def streamed(deltas, reason="tool_calls"):
    choices = [{"delta": delta} for delta in deltas] + [{"delta": {}, "finish_reason": reason}]
    return sse(Body([{"choices": []}, *({"choices": [{"index": 0, **choice}]} for choice in choices)]))


OPEN, A, B = '{"text": "', 'a"}', 'b"}'
STREAMS = {
    "index absent": [piece(OPEN, "echo", id="x"), piece(A), piece(OPEN, "echo", id="y"), piece(B)],
    "index always 0": [
        *[piece(OPEN, "echo", id="x", index=0), piece(A, index=0)],
        *[piece(OPEN, "echo", id="y", index=0), piece(B, index=0)],
    ],
    "index from 1, interleaved": [
        *[piece(OPEN, "echo", id="x", index=1), piece(OPEN, "echo", id="y", index=2)],
        *[piece(B, index=2), piece(A, index=1)],
    ],
    "one call over several indexes, by id": [
        *[piece("", "echo", id="x", index=0), piece(OPEN, id="x", index=1), piece(A, id="x", index=2)],
        piece(OPEN + B, "echo", id="y", index=3),
    ],
    "one call over several indexes, with its name": [
        *[piece("", "echo", id="x", index=0), piece(OPEN, "echo", id="x", index=1), piece(A, "echo", id="x", index=2)],
        piece(OPEN + B, "echo", id="y", index=3),
    ],
    "one call over several indexes, no id": [
        *[piece("", "echo", id="x", index=0), piece(OPEN, index=1), piece(A, index=2)],
        piece(OPEN + B, "echo", id="y", index=3),
    ],
    "empty id and name on continuations": [
        *[piece(OPEN, "echo", id="x", index=0), piece(A, "", id="", index=0)],
        *[piece(OPEN, "echo", id="y", index=1), piece(B, "", id="", index=1)],
    ],
    "id and name repeated": [
        *[piece(OPEN, "echo", id="x", index=0), piece(A, "echo", id="x", index=0), piece("", "echo", id="x", index=0)],
        *[piece(OPEN, "echo", id="y", index=1), piece(B, "echo", id="y", index=1)],
    ],
    "a new id on each fragment": [
        *[piece(OPEN, "echo", id="p", index=0), piece(A, id="q", index=0)],
        *[piece(OPEN, "echo", id="r", index=1), piece(B, id="s", index=1)],
    ],
    "no ids, index always 0": [
        *[piece("", "echo", index=0), piece(OPEN + A, index=0)],
        *[piece("", "echo", index=0), piece(OPEN + B, index=0)],
    ],
    "no ids, no indexes": [piece(OPEN + A, "echo"), piece(OPEN + B, "echo")],
    "duplicate ids": [
        *[piece("", "echo", id="x", index=0), piece(OPEN + A, index=0)],
        *[piece("", "echo", id="x", index=1), piece(OPEN + B, index=1)],
    ],
    "duplicate ids, interleaved": [
        *[piece("", "echo", id="x", index=0), piece("", "echo", id="x", index=1)],
        *[piece(OPEN + A, index=0), piece(OPEN + B, index=1)],
    ],
    "the whole call again at its end": [
        *[piece(OPEN, "echo", id="x", index=0), piece(A, index=0), piece(OPEN + A, "echo", id="x", index=0)],
        piece(OPEN + B, "echo", id="y", index=1),
    ],
    "object arguments": [piece({"text": "a"}, "echo", id="x", index=0), piece({"text": "b"}, "echo", id="y", index=1)],
    "the name in pieces": [
        *[piece("", "ec", id="x", index=0), piece("", "ho", index=0), piece(OPEN + A, index=0)],
        piece(OPEN + B, "echo", id="y", index=1),
    ],
}


@pytest.mark.parametrize("mode", ["stream", "astream"])
@pytest.mark.parametrize("fragments", STREAMS.values(), ids=STREAMS)
def test_streamed_calls_are_neither_fused_nor_split(fragments, mode):
    run, _ = CHAT.run([streamed({"tool_calls": [each]} for each in fragments), "Done."], [echo], mode=mode)
    assert CHAT.results(run.messages) == ["a", "b"]
    assert len({call["id"] for call in run.messages[1]["tool_calls"]}) == 2
    CHAT.assert_all_answered(run.messages)


@pytest.mark.parametrize(("first", "result"), [("", "default"), (OPEN + B, "b")])
@pytest.mark.parametrize("id", [None, "same"])
def test_two_tools_at_one_index_with_no_ids_of_their_own(id, first, result):
    deltas = [{"tool_calls": [piece(first, "echo", id=id, index=0), piece(OPEN + B, "shout", id=id, index=0)]}]
    run, _ = CHAT.run([streamed(deltas), "Done."], [echo, shout], mode="stream")
    assert CHAT.results(run.messages) == [result, "B"]


@pytest.mark.parametrize("size", [1, 2, 3])
def test_braces_and_escapes_in_a_string_end_no_call(size):
    text = '}{"\\"}{\\'
    whole = json.dumps({"text": text})
    fragments = [piece(whole[at : at + size], "echo", index=0) for at in range(0, len(whole), size)]
    run, _ = CHAT.run([streamed([{"tool_calls": fragments * 2}]), "Done."], [echo], mode="stream")
    assert CHAT.results(run.messages) == [text, text]


@pytest.mark.parametrize("api", [CHAT, RESPONSES], ids=repr)
def test_missing_and_duplicate_ids_and_empty_or_object_arguments(api):
    sent = [(None, ""), ("same", {"text": "a"}), ("same", None), ("", '{"text": "b"}')]
    calls = [{"id": id, "type": None, "function": {"name": "echo", "arguments": text}} for id, text in sent]
    run, _ = api.run([lambda request: {"content": None, "tool_calls": calls}, "Done."], [echo])
    assert api.results(run.messages) == ["default", "a", "default", "b"]
    ids = [result.call_id for message in run.transcript if message.role == "tool" for result in message.contents]
    assert len(set(ids)) == 4
    assert all(re.fullmatch("same|[A-Za-z0-9]{9}", id) for id in ids)
    api.assert_all_answered(run.messages)


def test_unknown_fields_go_back_intact():
    signature = {"extra_content": {"google": {"thought_signature": "sig"}}}
    call = {"id": "x", "type": "function", "function": {"name": "echo", "arguments": "{}"}, **signature}
    message = {"role": "assistant", "content": None, "reasoning_content": "Hm, yes.", "details": [1, 2], "n": 1}
    deltas = [
        {"role": "assistant", "reasoning_content": "Hm,", "details": [1], "n": 1, "content": None},
        {"reasoning_content": " yes.", "details": [2], "tool_calls": [call | {"index": 0}]},
    ]
    for mode, reply in (("run", message | {"tool_calls": [call], "annotations": []}), ("stream", streamed(deltas))):
        _, requests = CHAT.run([reply, "Done."], [echo], mode=mode)
        assert requests[1]["messages"][1] == message | {"tool_calls": [call]}


def test_a_failure_inside_a_reply():
    with pytest.raises(RunError, match="server failed"):
        CHAT.run([streamed([{"tool_calls": [piece("{}", "echo", id="x")]}], "error")], [echo], mode="stream")
    with pytest.raises(RunError, match="overloaded"):
        RESPONSES.run([sse(Body([{"type": "error", "message": "overloaded"}]))], [echo], mode="stream")
    with pytest.raises(RunError, match="failed.*overloaded"):
        RESPONSES.run([{"output": [], "status": "failed", "error": {"message": "overloaded"}}], [echo], mode="stream")


def test_responses_events_without_ids_or_indexes():
    item = {"type": "function_call", "call_id": "x", "name": "echo", "arguments": OPEN + A}
    events = [{"type": "response.output_item.done", "item": item}, {"type": "response.completed", "response": {}}]
    run, _ = RESPONSES.run([sse(Body(events)), "Done."], [echo], mode="stream")
    assert RESPONSES.results(run.messages) == ["a"]


@pytest.mark.parametrize("fields", [{}, {"message": None}])
def test_a_filtered_choice_needs_no_message(fields):
    run, _ = CHAT.run([{"choices": [{"finish_reason": "content_filter", **fields}]}], [echo])
    assert (run.finish_reason, run.text) == ("content_filter", "")


@pytest.mark.parametrize(
    ("given", "sent"),
    [({"include_obfuscation": False}, {"include_obfuscation": False, "include_usage": True}), (openai.omit, None)],
)
def test_a_stream_asks_for_usage_unless_its_options_are_omitted(given, sent):
    _, (request,) = CHAT.run(["Done."], [echo], mode="stream", stream_options=given)
    assert request.get("stream_options") == sent


BOTH_CALLS = [("echo", {"text": "a"}), ("shout", {"text": "b"})]


def results_sent(request):
    return [message["content"] for message in request["messages"] if message["role"] == "tool"]


def test_results_go_in_the_calls_order_when_the_caller_answers_one_first():
    tools = [echo, ai_function(shout).as_declaration()]
    paused, _ = CHAT.run([BOTH_CALLS], tools)
    answer = {"role": "tool", "tool_call_id": paused.calls[0].call_id, "content": "B"}
    _, requests = CHAT.run(["Done."], tools, [*paused.messages, answer])
    assert results_sent(requests[-1]) == ["a", "B"]


def test_results_go_in_the_calls_order_when_a_turn_withholds_a_tool():
    def only_echo(turn):
        turn.tools = [echo]

    _, requests = CHAT.run([BOTH_CALLS, "Done."], [echo, shout], before_turn=only_echo)
    echoed, refused = results_sent(requests[-1])
    assert echoed == "a" and "no tool named 'shout'" in refused
