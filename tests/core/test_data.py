"""Content, messages and evaluation contexts."""

import dataclasses
import json
import pickle

import pytest

from toolbind import (
    AIContent,
    ChatMessage,
    ChatResponse,
    DataContent,
    ErrorContent,
    EvaluationContext,
    FunctionCallContent,
    FunctionResultContent,
    TextContent,
    UriContent,
    Usage,
)

IMAGE = DataContent(b"\x89PNG", "image/png", "dot.png")


def test_data_from_a_path_or_a_data_uri(tmp_path):
    (path := tmp_path / "dot.png").write_bytes(IMAGE.data)
    assert DataContent(path) == DataContent.from_path(str(path)) == DataContent(IMAGE.uri, name="dot.png") == IMAGE
    assert DataContent("data:,a%20b") == DataContent(b"a b", "text/plain")
    assert "4 bytes" in repr(IMAGE)


@pytest.mark.parametrize("given", [("dot.png",), (b"x",), (b"x", "png"), ("data:image/png;base64,!",)])
def test_bad_data_is_refused(given):
    with pytest.raises(ValueError):
        DataContent(*given)


def test_a_result_has_both_data_and_text():
    assert FunctionResultContent("c", {"é": 1}).text == '{"é":1}'
    assert FunctionResultContent("c", text="[1]").result == [1]
    assert FunctionResultContent("c", text="plain").result == "plain"
    contents = [TextContent("a"), IMAGE, DataContent(b"b", "text/csv"), DataContent(b"\xff", "text/csv")]
    assert FunctionResultContent("c", [*contents, ErrorContent("c"), UriContent("u", "a/b")]).text.splitlines() == [
        "a",
        "[image/png file dot.png, 4 bytes, not shown]",
        "b",
        "[text/csv file, 1 bytes, not shown]",
        "Error: c",
        "[a/b at u]",
    ]


def test_a_results_exception_is_never_serialized():
    result = FunctionResultContent("c", "failed", is_error=True, exception=KeyError("private"))
    for copy in AIContent.from_json(result.to_json()), pickle.loads(pickle.dumps(result)):
        assert (copy, copy.exception) == (result, None)


def test_an_unknown_kind_survives():
    @dataclasses.dataclass
    class Thought(AIContent):
        depth: int

    text = ChatMessage("assistant", [Thought(2)]).to_json()
    assert json.loads(text)["contents"] == [{"kind": "Thought", "depth": 2}]
    assert ChatMessage.from_json(text).to_json() == text
    assert Thought.from_json(Thought(2).to_json()) == Thought(2)


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"kind": "text"}', '{"kind": "error", "message": ""}'])
def test_other_json_is_a_value_error(text):
    with pytest.raises(ValueError):
        TextContent.from_json(text)


def test_messages_and_responses():
    asked = ChatMessage("assistant", ["Let me ", TextContent("look."), FunctionCallContent("c", "f")])
    messages = [asked, ChatMessage("tool", "ignored"), ChatMessage("assistant", "Done.")]
    response = ChatResponse(messages, Usage(1, 2) + Usage(3, 4), "small")
    assert (response.text, response.usage.total_tokens) == ("Let me look.\nDone.", 10)
    assert ChatResponse.from_json(response.to_json()) == response
    assert ChatResponse("Hi").messages == [ChatMessage("assistant", [TextContent("Hi")])]
    with pytest.raises(TypeError, match="dict"):
        ChatMessage("user", [{"type": "text"}])


class Facts(EvaluationContext):
    def __init__(self, *contents):
        super().__init__("facts", *contents)
        self.note = "not stored"


def test_a_context_is_abstract_and_its_data_can_be_set():
    with pytest.raises(TypeError, match="abstract"):
        EvaluationContext("name", "text")
    facts = Facts("a")
    facts.name, facts.contents = "other", [IMAGE]
    assert (facts.name, facts.contents) == ("other", [IMAGE])


def test_a_context_takes_a_string_several_contents_or_an_iterable_that_it_copies():
    given = [TextContent("a"), IMAGE]
    assert Facts("ab").contents == [TextContent("ab")]
    assert Facts(*given).contents == Facts(iter(given)).contents == Facts(given).contents == given
    assert Facts(given).contents is not given


def test_a_context_stores_only_its_name_and_contents():
    text = Facts("a").to_json()
    assert json.loads(text) == {"name": "facts", "contents": [{"kind": "text", "text": "a"}]}
    generic, own = EvaluationContext.from_json(text), Facts.from_json(text)
    assert generic == own == Facts("a") != "a"
    assert (isinstance(generic, Facts), type(own), hasattr(own, "note")) == (False, Facts, False)
    assert repr(own) == "Facts(name='facts', contents=[TextContent(text='a')])"
