import struct
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

import toolbind_anthropic
from apis import ANTHROPIC, Body, question, sse
from toolbind import (
    AIContent,
    AIFunctionDeclaration,
    DataContent,
    DefinitionError,
    TextContent,
    UnknownContent,
    UriContent,
    ai_function,
)
from toolbind_anthropic import definitions

CALL = {"type": "tool_use", "id": "x", "name": "scale", "input": {"factor": 2}}


def scale(factor: float = 1) -> float:
    return factor


def test_the_exports():
    assert toolbind_anthropic.__all__ == [
        *["aanswer", "answer", "arun", "astream", "definitions", "run", "stream", "transcript"]
    ]


@pytest.mark.parametrize("mode", ["run", "stream"])
def test_thinking_citations_and_server_tools_go_back_intact(mode):
    blocks = [
        {"type": "thinking", "thinking": "Let me think this through.", "signature": "a-long-signature"},
        {"type": "redacted_thinking", "data": "opaque"},
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "q"}},
        {"type": "text", "text": "So.", "citations": [{"type": "char_location", "cited_text": "c"}]},
        CALL,
    ]
    hosted = {"type": "web_search_20250305", "name": "web_search"}
    reply = ANTHROPIC.message([*blocks, {"type": "text", "text": ""}], "tool_use") | {"container": {"id": "box"}}
    run, requests = ANTHROPIC.run([reply, "Done."], [scale, hosted], mode=mode)
    assert requests[0]["tools"][1] == hosted
    assert requests[1]["messages"][1] == {"role": "assistant", "content": blocks}
    assert requests[1]["container"] == run.state["container"] == "box"
    assert run.transcript[1].contents[0].text == "Let me think this through."
    assert isinstance(run.transcript[1].contents[2], UnknownContent)


SKILLS = {"skills": [{"type": "anthropic", "skill_id": "xlsx"}]}


@pytest.mark.parametrize(("given", "sent"), [(SKILLS, SKILLS | {"id": "box"}), (None, "box")])
def test_a_container_of_the_callers_goes_on_under_its_id(given, sent):
    reply = ANTHROPIC.message([CALL], "tool_use") | {"container": {"id": "box"}}
    run, requests = ANTHROPIC.run([reply, "Done."], [scale], container=given)
    assert [request["container"] for request in requests] == [given, sent]
    assert run.state == {"container": sent}


@pytest.mark.parametrize("mode", ["run", "astream"])
def test_a_paused_turn_is_sent_back_to_go_on(mode):
    paused = ANTHROPIC.message([{"type": "text", "text": "Searching."}], "pause_turn")
    run, requests = ANTHROPIC.run([paused, "Found."], [scale], tool_choice={"type": "any"}, mode=mode)
    assert requests[1]["tool_choice"] == {"type": "auto"}
    assert (run.text, run.finish_reason, requests[1]["messages"][-1]["role"]) == ("Found.", "stop", "assistant")


def test_calls_that_a_stream_gives_whole():
    events = [
        {"type": "message_start", "message": ANTHROPIC.message([CALL], None)},
        {"type": "content_block_start", "index": 1, "content_block": CALL | {"id": "y"}},
        {"type": "content_block_delta", "index": 1, "delta": {"type": "input_json_delta", "partial_json": ""}},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}},
    ]
    run, _ = ANTHROPIC.run([sse(Body(events, named=True)), "Done."], [scale], mode="stream")
    assert ANTHROPIC.results(run.messages) == ["2.0", "2.0"]


def test_blocks_that_a_request_refuses_stay_out_of_the_history():
    blank, thinking = {"type": "text", "text": "\n\n"}, {"type": "thinking", "thinking": "Let me", "signature": ""}
    run, _ = ANTHROPIC.run([ANTHROPIC.message([blank, CALL]), ANTHROPIC.message([thinking], "max_tokens")], [scale])
    assert (run.finish_reason, run.messages[1]["content"], len(run.messages)) == ("length", [CALL], 3)


def test_the_callers_result_may_share_a_message_with_text():
    tools = [scale, AIFunctionDeclaration("ask")]
    paused, _ = ANTHROPIC.run([[("ask", {}), ("scale", {})]], tools)
    answer = ANTHROPIC.result_for(paused.calls[0].call_id, "No.")
    answer["content"].append({"type": "text", "text": "Stop."})
    run, _ = ANTHROPIC.run(["Stopped."], tools, [*paused.messages, answer])
    kinds = [[block["type"] for block in message["content"]] for message in run.messages[2:4]]
    assert kinds == [["tool_result", "tool_result"], ["text"]]


def test_a_failure_sets_is_error():
    run, _ = ANTHROPIC.run([[("scale", {"factor": "x"}), ("scale", {})], "Done."], [scale])
    assert [block["is_error"] for block in run.messages[2]["content"]] == [True, False]


@pytest.mark.parametrize("text", ['{"factor": 2', '{"factor": 1, "factor": 2}', '{"factor": 1e999}', "[2]"])
def test_broken_streamed_input_is_refused_and_the_history_stays_valid(text):
    run, _ = ANTHROPIC.run([("scale", text), "Done."], [scale], mode="stream")
    assert run.messages[1]["content"][0]["input"] == {"INVALID_JSON": text}
    assert run.messages[2]["content"][0]["is_error"]
    assert run.transcript[1].contents[0].arguments == text


def test_images_and_pdfs():
    carried = [
        DataContent(b"\x89PNG", "image/png"),
        DataContent(b"%PDF", "application/pdf", "a.pdf"),
        UriContent("https://example.com/a.pdf", "application/pdf"),
    ]

    def files() -> list[AIContent]:
        return [*carried, DataContent(b"wav", "audio/wav"), TextContent("")]

    run, _ = ANTHROPIC.run([("files", {}), "Done."], [files])
    blocks = run.messages[2]["content"][0]["content"]
    assert [block["type"] for block in blocks] == ["image", "document", "document", "text"]
    assert run.transcript[2].contents[0].contents[:3] == carried


def test_a_call_to_one_of_anthropics_client_tools_goes_to_the_caller():
    run, _ = ANTHROPIC.run([("bash", {"command": "ls"})], [{"type": "bash_20250124", "name": "bash"}])
    assert (run.finish_reason, run.calls[0].arguments) == ("tool_calls", {"command": "ls"})


def test_an_empty_reply_and_an_sdk_message_leave_a_history_that_can_be_sent():
    earlier = ANTHROPIC.scripted(["Hello."]).messages.create(**ANTHROPIC.params, messages=question())
    run, _ = ANTHROPIC.run([ANTHROPIC.message([])], [], [*question(), earlier, *question()])
    assert run.messages[1:] == [{"role": "assistant", "content": [{"type": "text", "text": "Hello."}]}, *question()]
    with pytest.raises(TypeError, match="is a list"):
        ANTHROPIC.run([], [], "Hello.")


class Tree(BaseModel):
    children: list["Tree"]


class Pair(BaseModel):
    a: int = 0
    b: int = 0


def test_strict_mode_keeps_optional_parameters_and_moves_bounds():
    def find(
        code: Annotated[str, Field(pattern="^[a-z]+$")], limit: Annotated[int, Field(le=9)] = 5, wait: int | None = 30
    ): ...

    (definition,) = definitions([find], strict=True)
    schema = definition["input_schema"]
    assert (definition["strict"], schema["required"]) == (True, ["code"])
    assert schema["properties"]["code"]["pattern"] == "^[a-z]+$"
    assert schema["properties"]["limit"] == {"type": "integer", "default": 5, "description": "(maximum: 9)"}


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"


def test_a_unions_tag_is_required_in_each_arm():
    def adopt(pet: Annotated[Cat | Dog, Field(discriminator="kind")]): ...

    arms = definitions([adopt], strict=True)[0]["input_schema"]["properties"]["pet"]["anyOf"]
    assert [arm["required"] for arm in arms] == [["kind"]] * 2


def test_a_definition_that_is_used_many_times_is_counted_once():
    def pair(of):
        return {"type": "object", "properties": {"a": of, "b": of}, "required": ["a", "b"]}

    chain = {f"d{n}": pair({"$ref": f"#/$defs/d{n + 1}"}) for n in range(40)} | {"d40": {"type": "string"}}
    assert definitions([AIFunctionDeclaration("f", "", chain["d0"] | {"$defs": chain})], strict=True)[0]["strict"]


def test_recursion_is_not_strict():
    def walk(tree: Tree): ...

    assert "strict" not in definitions([walk])[0]
    with pytest.raises(DefinitionError, match=r"tree.children\[\] is recursive"):
        definitions([walk], strict=True)


def required(x: int): ...
def optional(pairs: list[Pair], more: list[Pair]): ...
def union(x: int | str): ...


@pytest.mark.parametrize(("function", "fit"), [(required, 20), (optional, 6), (union, 16)])
def test_tools_are_strict_as_far_as_one_request_allows(function, fit):
    tools = [ai_function(function, name=f"f{n}") for n in range(25)]
    assert not any("strict" in each for each in definitions(tools))
    assert all(each["strict"] for each in definitions(tools[:fit], strict=True))
    with pytest.raises(DefinitionError, match="a request takes"):
        definitions([*tools[:fit], *definitions(tools[-1:], strict=True)], strict=True)
    with pytest.raises(DefinitionError, match=f"f{fit} can't be strict: a request takes"):
        definitions(tools, strict=True)


@pytest.mark.parametrize(("height", "sent_as"), [(8000, "image"), (8001, "text")])
@pytest.mark.parametrize(
    "header",
    [
        lambda height: b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", 9, height),
        lambda height: b"\xff\xd8\xff\xe0\0\4ab\xff\xc0\0\x11\x08" + struct.pack(">HH", height, 9),
        lambda height: b"GIF89a" + struct.pack("<HH", 9, height),
        lambda height: b"RIFF....WEBPVP8X" + bytes(11) + (height - 1).to_bytes(3, "little"),
        lambda height: b"RIFF....WEBPVP8L" + bytes(5) + struct.pack("<I", (height - 1) << 14),
        lambda height: b"RIFF....WEBPVP8 " + bytes(10) + struct.pack("<HH", 9, height),
    ],
)
def test_a_screenshot_too_tall_for_the_api_becomes_a_note(header, height, sent_as):
    def screenshot() -> DataContent:
        return DataContent(header(height), "image/png")

    reply = {"content": [{"type": "tool_use", "id": "t", "name": "screenshot", "input": {}}]}
    (message,) = toolbind_anthropic.answer([screenshot], reply)
    assert [block["type"] for block in message["content"][0]["content"]] == [sent_as]
