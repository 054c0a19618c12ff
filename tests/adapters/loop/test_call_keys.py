"""A journal tells calls apart by all that came before them, and knows each again wherever it is resumed."""

import importlib

import pytest

from apis import ANTHROPIC, CHAT, GEMINI, RESPONSES, question
from toolbind import (
    AIFunctionDeclaration,
    ChatMessage,
    DataContent,
    DefinitionError,
    FunctionCallContent,
    Journal,
    ToolCall,
    Toolset,
    ai_function,
)
from toolbind.kit import Dialect

PAY = ("pay", {"amount": 5})
LONG = FunctionCallContent("call_" + "0" * 50, *PAY)
PARAMETERS = [
    (RESPONSES, "previous_response_id"),
    (RESPONSES, "instructions"),
    (ANTHROPIC, "system"),
    (GEMINI, "system_instruction"),
]


def setting(api, name, value):
    return {"config": {name: value}} if api is GEMINI else {name: value}


@pytest.fixture
def journalled(tools, tmp_path):
    with Journal(tmp_path / "calls.db") as journal:
        yield Toolset([tools], journal=journal).scoped(conversation="ann")


def approved(run):
    return {request.id: True for request in run.pending}


@pytest.mark.parametrize(("api", "name"), PARAMETERS, ids=str)
def test_equal_calls_after_two_histories_do_not_share_a_result(api, name, mode, journalled, ran):
    """The server uses the same call ids in each reply, and the histories differ in a parameter."""
    for value in ("first", "second") * 2:
        api.run([("note", {"text": "a"}), "Done."], journalled, mode=mode, **setting(api, name, value))
    assert ran == ["a", "a"]


@pytest.mark.parametrize(("api", "name"), PARAMETERS[1:], ids=str)
def test_equal_calls_after_two_histories_are_decided_apart(api, name, journalled, ran):
    pauses = {value: api.run([PAY], journalled, **setting(api, name, value))[0] for value in ("first", "second")}
    for count, (value, paused) in enumerate(pauses.items(), 1):
        for _ in range(2):
            api.run(["Done."], journalled, paused.messages, approvals=approved(paused), **setting(api, name, value))
        assert ran == [5] * count


@pytest.mark.parametrize(("api", "name"), PARAMETERS[1:], ids=str)
def test_resuming_under_a_newer_system_prompt_repeats_no_call(api, name, journalled, ran):
    paused, _ = api.run([PAY], journalled, **setting(api, name, "It is 9:00."))
    for prompt in ("It is 9:01.", "It is 9:02."):
        run, _ = api.run(
            ["Done."], journalled, paused.messages, approvals=approved(paused), **setting(api, name, prompt)
        )
        assert api.results(run.messages) == ["paid 5"]
    run, _ = CHAT.run(["Done."], journalled, paused.transcript)
    assert (CHAT.results(run.messages), ran) == (["paid 5"], [5])


@pytest.mark.parametrize(("api", "name"), PARAMETERS[1:3], ids=str)
def test_a_system_prompt_that_is_omitted_is_the_same_in_any_process(api, name, journalled, ran):
    sdk = importlib.import_module("anthropic" if api is ANTHROPIC else "openai")
    here, elsewhere = sdk.Omit(), sdk.Omit()
    api.run([("note", {"text": "a"}), "Done."], journalled, **{name: here})
    for options in ({name: elsewhere}, {}):
        assert api.run([], journalled, **options)[0].text == "Done."
    assert ran == ["a"]


AUDIO = {"type": "input_audio", "input_audio": {"data": "UklGRg==", "format": "wav"}}
FILE = {"type": "file", "file": {"file_id": "file_1"}}
LOSSY_MOVES = {
    "a long id": (RESPONSES, CHAT, question(), LONG),
    "audio": (CHAT, RESPONSES, question([AUDIO]), PAY),
    "an uploaded file": (CHAT, ANTHROPIC, question([{"type": "text", "text": "Pay."}, FILE]), PAY),
    "an empty image": (
        CHAT,
        GEMINI,
        question([{"type": "image_url", "image_url": {"url": "data:image/gif;base64,"}}]),
        PAY,
    ),
    "a prompt in parts": (RESPONSES, ANTHROPIC, [ChatMessage("system", ["One.", "Two."]), *question()], PAY),
}


@pytest.mark.parametrize(("first", "second", "opening", "call"), LOSSY_MOVES.values(), ids=list(LOSSY_MOVES))
def test_a_call_is_known_where_the_history_cannot_be_kept_whole(first, second, opening, call, journalled, ran):
    paused, _ = first.run([call], journalled, opening)
    moved, _ = second.run([], journalled, paused.transcript)
    first.run(["Done."], journalled, paused.messages, approvals=approved(paused))
    for messages, approvals in [(paused.transcript, {}), (moved.messages, {}), (moved.messages, approved(moved))]:
        run, _ = second.run(["Done."], journalled, messages, approvals=approvals)
        second.assert_all_answered(run.messages)
        assert (second.results(run.messages), ran) == (["paid 5"], [5])


def test_a_call_is_known_in_a_history_that_the_application_keeps_itself(api, journalled, ran):
    opening = [ChatMessage("user", ["Pay.", DataContent(b"zip", "application/zip")])]
    paused, _ = ANTHROPIC.run([PAY], journalled, opening)
    ANTHROPIC.run(["Done."], journalled, paused.messages, approvals=approved(paused))
    run, _ = api.run(["Done."], journalled, opening + paused.response.messages)
    assert (api.results(run.messages), ran) == (["paid 5"], [5])


def test_the_caller_answers_under_the_id_that_the_history_has(journalled):
    tools = [journalled, AIFunctionDeclaration("ask", "Ask.")]
    paused, _ = RESPONSES.run([FunctionCallContent(LONG.call_id, "ask", {})], tools)
    moved, _ = CHAT.run([], tools, paused.transcript)
    run, _ = CHAT.run(["Done."], tools, [*moved.messages, CHAT.result_for(moved.calls[0].call_id, "Yes.")])
    assert run.text == "Done."


@pytest.mark.parametrize("api", [CHAT, RESPONSES], ids=repr)
def test_answer_gives_equal_calls_without_ids_their_own_keys(api, journalled):
    def key(call: ToolCall) -> str:
        return call.key

    function = {"name": "key", "arguments": "{}"}
    reply = (
        {"tool_calls": [{"function": function}]} if api is CHAT else {"output": [{"type": "function_call"} | function]}
    )
    replies = [reply | {"id": "a"}, reply | {"id": "a"}, reply | {"id": "b"}, reply, reply]
    keys = [api.results(api.module.answer([key], each))[0] for each in replies]
    assert keys[0] == keys[1] and len(set(keys)) == 4
    with pytest.raises(DefinitionError, match="whole response"):
        api.module.answer(journalled, reply)


def test_resuming_reads_a_partly_answered_reply_only_a_few_times(api, monkeypatch):
    def key(call: ToolCall) -> str:
        return call.key

    def counted(open_calls):
        return lambda self, messages: read.append(len(messages)) or open_calls(self, messages)

    read, count = [], 100
    paused, _ = api.run([[("key", {})] * count], [AIFunctionDeclaration("key", "")])
    messages = paused.messages + [api.result_for(call.call_id, "ok") for call in paused.calls[1:]]
    for parent in Dialect.__subclasses__():
        for dialect in (parent, *parent.__subclasses__()):
            if "open_calls" in vars(dialect):
                monkeypatch.setattr(dialect, "open_calls", counted(dialect.open_calls))
    run, _ = api.run(["Done."], [ai_function(key)], messages)
    assert len(api.results(run.messages)) == count < sum(read) < 20 * count
