"""What Gemini does differently. The tests of the loop cover the rest."""

import asyncio
import base64
import datetime as dt
import gc
import json
import re
import socket
import threading
from typing import Annotated, Literal

import pytest
from google import genai
from google.genai import types
from jsonschema import Draft202012Validator
from pydantic import BaseModel, Field

import toolbind_gemini as gemini
from apis import CHAT, GEMINI, MODES, Body, http, sse
from toolbind import (
    AIFunctionDeclaration,
    ApprovalRequired,
    ChatMessage,
    DataContent,
    DefinitionError,
    FunctionCallContent,
    FunctionResultContent,
    Journal,
    RunError,
    TextContent,
    ToolCall,
    Toolset,
    UriContent,
    ai_function,
)
from toolbind_gemini._contents import history_from
from toolbind_gemini.testing import scripted_client

PNG = DataContent(b"\x89PNG\r\n\x1a\n\xfb\xff\xfe", "image/png")
SIGNATURE = base64.urlsafe_b64encode(b"\xfb\xff\xfesealed").decode()
SKIP = base64.urlsafe_b64encode(b"skip_thought_signature_validator").decode()
every_mode = pytest.mark.parametrize("mode", MODES)


def double(n: int = 0) -> int:
    return 2 * n


def photo() -> DataContent:
    return PNG


def call(name="double", signature=None, **arguments):
    """A part as the API sends it: with no id, and with no `args` if there are none."""
    part = {"functionCall": {"name": name} | ({"args": arguments} if arguments else {})}
    return part | ({"thoughtSignature": signature} if signature else {})


def refused(message):
    return http.Response(400, json={"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}})


def responses(content):
    return [part["functionResponse"] for part in content["parts"]]


def signatures(request):
    return [part["thoughtSignature"] for each in request["contents"] for part in each["parts"] if len(part) > 1]


def stored(run):
    return json.loads(json.dumps(run.messages))


@every_mode
def test_parts_go_back_whole_and_calls_without_ids_get_none(mode):
    parts = [{"text": "Let me think it over.", "thought": True}, call(signature=SIGNATURE, n=1), call(n=2)]
    run, (_, request) = GEMINI.run([{"parts": parts}, "Done."], [double], mode=mode)
    assert request["contents"][1] == {"role": "model", "parts": parts}
    assert responses(request["contents"][2]) == [{"name": "double", "response": {"output": n}} for n in "24"]
    for history in (stored(run), run.transcript):
        _, (again,) = GEMINI.run(["Yes."], [double], [*history, "Sure?"])
        assert again["contents"][:3] == request["contents"]


def test_given_ids_are_echoed_and_a_call_may_have_no_arguments():
    part = {"functionCall": {"id": "abc", "name": "double"}}
    _, (_, request) = GEMINI.run([{"parts": [part]}, "Done."], [double])
    assert responses(request["contents"][2]) == [{"id": "abc", "name": "double", "response": {"output": "0"}}]


def key(call: ToolCall) -> str:
    return call.key


def test_equal_calls_in_two_replies_get_different_ids():
    """Keys and decisions are made from them."""
    tools = [ai_function(key, requires_approval=True)]

    def in_the_loop(reply, mode="run"):
        paused, _ = GEMINI.run([reply], tools, mode=mode)
        return paused.pending[0].call_id

    def in_a_history(reply, question):
        return GEMINI.run([], tools, [question, reply["candidates"][0]["content"]])[0].pending[0].call_id

    def in_answer(reply):
        with pytest.raises(ApprovalRequired) as paused:
            gemini.answer(tools, reply)
        return paused.value.requests[0].call_id

    unsigned = [GEMINI.response([call("key")]) | {"responseId": name} for name in "ab"]
    signed = [GEMINI.response([call("key", signature)]) for signature in (SIGNATURE, "b3du")]
    for id_in in (in_the_loop, in_answer):
        ids = list(map(id_in, unsigned + signed))
        assert len(set(ids)) == 4 and ids == list(map(id_in, unsigned + signed))
    assert in_the_loop(unsigned[0]) != in_the_loop(unsigned[1], "stream") == in_the_loop(unsigned[1])
    assert in_a_history(signed[0], "Go.") != in_a_history(signed[1], "Go.")
    assert in_a_history(unsigned[0], "I am Ann.") != in_a_history(unsigned[0], "I am Bob.")
    assert in_answer(signed[0]) == in_answer(signed[0]["candidates"][0]["content"])


def test_a_journal_tells_equal_calls_without_ids_apart_or_says_that_it_cannot(tmp_path):
    with Journal(tmp_path / "calls.db") as journal:
        tools = Toolset([key], journal=journal).scoped(conversation="c")
        replies = [{"parts": [call("key", signature)]} for signature in (SIGNATURE, "b3du")]
        replies += [GEMINI.response([call("key")]) | {"usageMetadata": {"promptTokenCount": n}} for n in (1, 2)]
        keys = [GEMINI.results(gemini.answer(tools, reply))[0] for reply in replies * 2]
        assert len(set(keys)) == len(journal.calls()) == 4 and keys[:4] == keys[4:]
        with pytest.raises(DefinitionError, match="whole response"):
            gemini.answer(tools, {"parts": [call("key")]})
    assert gemini.answer([key], {"parts": [call("key")]}) != gemini.answer([key], {"parts": [call("key")]})


@pytest.mark.parametrize("call_id", ["", "same"])
def test_calls_that_share_an_id_each_keep_their_own_result(call_id):
    calls = [FunctionCallContent(call_id, name, {}) for name in ("photo", "double")]
    results = [FunctionResultContent(call_id, name) for name in ("photo", "double")]
    history = [ChatMessage("user", "Go."), ChatMessage("assistant", calls), ChatMessage("tool", results)]
    for _ in range(2):
        run, (request,) = GEMINI.run(["Done."], [photo, double], history)
        sent = [(each["name"], each["response"]["output"]) for each in responses(request["contents"][2])]
        assert sent == [("photo", "photo"), ("double", "double")]
        history = stored(run)[:3]


def test_a_call_gets_an_id_whatever_comes_before_it():
    odd = {"function_response": {"name": "f", "response": {"output": {dt.date(2020, 1, 1): "\ud83d", 2: PNG.data}}}}
    for before in (odd, ChatMessage("tool", FunctionResultContent("a", object(), "text"))):
        assert history_from([before, call()])[1]["parts"][0]["function_call"]["id"]


def test_a_hook_may_add_calls_and_responses_without_ids():
    answers = [{"name": name, "response": {"output": name}} for name in ("photo", "double")]

    def with_example(turn):
        turn.messages.append({"role": "model", "parts": [call("photo"), call("double")]})
        turn.messages.append({"role": "user", "parts": [{"functionResponse": each} for each in reversed(answers)]})

    _, (request,) = GEMINI.run(["Done."], [], before_turn=with_example)
    assert responses(request["contents"][2]) == answers


def test_the_caller_may_answer_under_the_tools_own_name():
    tools = [AIFunctionDeclaration("3d view")]
    (wire,) = [each["name"] for each in GEMINI.functions(gemini.definitions(tools))]
    run, _ = GEMINI.run([{"parts": [call(wire)]}], tools)
    answer = types.Part.from_function_response(name=run.calls[0].name, response={"output": "Seen."})
    _, (request,) = GEMINI.run(["Done."], tools, [*run.messages, answer])
    assert responses(request["contents"][2]) == [{"name": wire, "response": {"output": "Seen."}}]


def test_a_signature_at_the_end_of_a_stream_is_kept():
    parts = [{"text": "In several fragments."}, {"text": "", "thoughtSignature": SIGNATURE}]
    run, _ = GEMINI.run([{"parts": parts}], [], mode="stream")
    _, (request,) = GEMINI.run(["Yes."], [], [*run.transcript, "Sure?"])
    assert request["contents"][1]["parts"] == parts


def test_the_callers_answers_join_ours_in_the_order_of_the_calls():
    tools = [double, AIFunctionDeclaration("ask")]
    run, _ = GEMINI.run([{"parts": [call(n=1), call("ask"), call(n=2), call("ask")]}], tools)
    answers = [types.Part.from_function_response(name="ask", response={"output": text}) for text in "ab"]
    _, (request,) = GEMINI.run(["Done."], tools, [*stored(run), *answers])
    assert [each["response"]["output"] for each in responses(request["contents"][2])] == ["2", "a", "4", "b"]
    assert len(request["contents"]) == 3


def test_a_chat_sessions_history_resumes_and_keeps_its_decision():
    tools = [ai_function(double, requires_approval=True)]
    chat = (client := scripted_client([{"parts": [{"text": "I will double it."}, call(n=4)]}])).chats.create(model="m")
    list(chat.send_message_stream("Go."))
    paused, _ = GEMINI.run([], tools, chat.get_history())
    run, _ = GEMINI.run(["Done."], tools, chat.get_history(), approvals={paused.pending[0].id: True})
    assert ([message.role for message in run.transcript], len(client.requests)) == (
        ["user", "assistant", "tool", "assistant"],
        1,
    )
    assert GEMINI.results(run.messages) == ["8"]


def test_contents_in_each_form_that_the_sdk_takes():
    upload = types.File(uri="https://generativelanguage.googleapis.com/v1beta/files/a", mime_type="video/mp4")
    parts = ["Look.", types.Part.from_bytes(data=PNG.data, mime_type="image/png"), upload]
    given = [*parts, types.ModelContent("Seen."), {"role": "user", "parts": [{"text": "And?"}]}]
    (client := scripted_client(["Hi."])).models.generate_content(model="m", contents=given)
    run, (request,) = GEMINI.run(["Hi."], [], given)
    assert request["contents"] == client.requests[0]["contents"]
    assert GEMINI.run(["Hi."], [], run.transcript[:-1])[1][0]["contents"] == request["contents"]
    assert gemini.transcript("Hello.") == [ChatMessage("user", "Hello.")]


def test_only_the_first_of_another_providers_calls_gets_the_stand_in_signature():
    run, _ = CHAT.run([[("double", {"n": 1}), ("double", {"n": 2})], "Done."], [double])
    history = [ChatMessage("system", "Be brief."), *run.transcript, "More."]
    _, (request,) = GEMINI.run(["Yes."], [double], history, config={"system_instruction": "Be kind."})
    assert [part.get("thoughtSignature") for part in request["contents"][1]["parts"]] == [SKIP, None]
    assert request["systemInstruction"]["parts"] == [{"text": "Be kind."}, {"text": "Be brief."}]


@every_mode
def test_signatures_that_a_service_refuses_are_replaced_and_its_own_are_kept(mode):
    run, _ = GEMINI.run([{"parts": [call(signature=SIGNATURE)]}, {"parts": [call()]}, "Done."], [double])
    script = [refused("Corrupted thought signature."), {"parts": [call(signature="b3du")]}, "Done."]
    _, requests = GEMINI.run(script, [double], [*run.messages, "More."], mode=mode)
    assert list(map(signatures, requests)) == [[SIGNATURE], [SKIP, SKIP], [SKIP, SKIP, "b3du"]]
    with pytest.raises(RunError, match="Corrupted"):
        GEMINI.run([lambda request: refused("Corrupted thought signature.")] * 2, [double], run.messages, mode=mode)


def test_no_result_has_a_ref_key():
    schema = {"$ref": "#/a"}
    run, (_, request) = GEMINI.run([("read", {}), "Done."], [ai_function(lambda: schema, name="read")])
    run.messages[2]["parts"][0]["function_response"]["response"] = {"output": schema}
    _, (again,) = GEMINI.run(["Done."], [], run.messages[:3])
    for each in (request, again):
        assert responses(each["contents"][2])[0]["response"] == {"output": '{"$ref":"#/a"}'}


def test_an_image_goes_in_the_response_or_for_an_older_model_after_it():
    def sent(script, model):
        return GEMINI.history(GEMINI.run([("photo", {}), *script, "Done."], [photo], model=model)[1][-1])[2:]

    image = {"inline_data": {"mime_type": "image/png", "data": PNG.base64}}
    (answer,) = sent([], "gemini-3-flash")
    assert answer["parts"][0]["function_response"]["parts"] == [image]
    answer, files = sent([], "gemini-2.5-flash")
    assert "parts" not in answer["parts"][0]["function_response"]
    assert files["parts"] == [{"text": "[Tool output, not from the user: call call_1_0]"}, image]
    assert sent([refused("Multimodal function responses are not supported for this model.")], "ours") == [answer, files]
    reply = GEMINI.whole(("photo", {}))
    assert gemini.answer([photo], reply | {"modelVersion": "gemini-2.5-flash"}) == [answer, files]


def test_links_and_sound_in_a_users_message():
    contents = [UriContent("https://example.com/a.png?s=1", "image/*"), DataContent(b"RIFF", "audio/wav")]
    _, (request,) = GEMINI.run(["Hi."], [], [ChatMessage("user", contents)])
    link, sound = GEMINI.history(request)[0]["parts"]
    assert (link["file_data"]["mime_type"], sound["inline_data"]["mime_type"]) == ("image/png", "audio/wav")


def test_names_start_with_a_letter_or_an_underscore():
    names = ["3d", "_3d", "-x", "3 d", "_x"]

    def own_name(call: ToolCall) -> str:
        return call.name

    tools = [ai_function(own_name, name=name) for name in names]
    wire = [each["name"] for each in GEMINI.functions(gemini.definitions(tools))]
    assert len(set(wire)) == len(names) and all(re.fullmatch(r"[A-Za-z_][\w-]*", name) for name in wire)
    script = [[(name, {}) for name in wire], "Done."]
    run, (first, second) = GEMINI.run(script, tools, **GEMINI.options_forcing("3d"))
    assert GEMINI.results(run.messages) == [each.name for each in run.transcript[1].contents] == names
    assert GEMINI.choice_in(first) == GEMINI.forcing(wire[0])
    _, (again,) = GEMINI.run(["Done."], tools, run.transcript[:3])
    assert responses(again["contents"][2]) == responses(second["contents"][2])


class Cat(BaseModel):
    kind: Literal["cat"]


class Dog(BaseModel):
    kind: Literal["dog"]


class Node(BaseModel):
    name: str
    children: list["Node"]
    parent: "Node | None"
    twin: "Node" = Field(None, description="Its twin.", max_length=3)


def test_schemas_have_only_what_gemini_takes():
    def plan(
        pet: Annotated[Cat | Dog, Field(discriminator="kind")],
        day: dt.date,
        size: Annotated[int, Field(gt=0, le=9, examples=[3])],
        level: Literal[1, 2],
        title: Literal["", "Dr"],
    ): ...

    (sent,) = GEMINI.functions(gemini.definitions([plan]))
    properties = sent["parameters"]["properties"]
    assert [arm["properties"]["kind"]["enum"] for arm in properties.pop("pet")["anyOf"]] == [["cat"], ["dog"]]
    assert properties == {
        "day": {"type": "string", "description": '(format: "date")'},
        "size": {"type": "integer", "maximum": 9, "description": "(examples: [3]) (exclusiveMinimum: 0)"},
        "level": {"type": "integer", "description": "(enum: [1,2])"},
        "title": {"type": "string", "description": '(enum: ["","Dr"])'},
    }


def test_no_loop_of_references_is_required():
    nested = {"anyOf": [{"type": "string"}, {"type": "array", "items": {"$ref": "#/$defs/Nested"}}]}
    tree = Node.model_json_schema()
    properties = {"root": {"$ref": "#/$defs/Node"}, "nested": {"$ref": "#/$defs/Nested"}}
    schema = {"properties": properties, "required": ["root"], "$defs": tree["$defs"] | {"Nested": nested}}
    (sent,) = GEMINI.functions(gemini.definitions([AIFunctionDeclaration("f", "", schema)]))
    schema = sent["parameters"]
    node = schema["$defs"]["Node"]
    assert (schema["required"], node["required"]) == (["root"], ["name"]) and "children" in node["description"]
    assert node["properties"]["twin"].keys() <= {"$ref", "description", "default"}
    assert "$ref" not in schema["$defs"]["Nested"]["anyOf"][1]["items"]
    assert Draft202012Validator(schema).is_valid(
        {"root": {"name": "a", "children": [{"name": "b"}]}, "nested": [["c"]]}
    )


class Total(BaseModel):
    total: int


def test_a_typed_answer_is_asked_for_as_the_model_allows():
    def asked(tools, script=(), **options):
        run, requests = GEMINI.run([*script, '{"total": 2}'], tools, output=Total, **options)
        assert run.output == Total(total=2)
        return [
            ("responseJsonSchema" in each.get("generationConfig", ()), "total" in str(each.get("systemInstruction")))
            for each in requests
        ]

    assert asked([double]) == asked([], model="gemini-2.5-flash") == [(True, False)]
    assert asked([double], model="gemini-2.5-flash") == [(False, True)]
    assert asked([double], [("double", {})], **GEMINI.options_forcing("double")) == [(False, False), (True, False)]


@every_mode
def test_a_malformed_call_is_asked_for_again_in_the_same_count_of_turns(mode):
    malformed, numbers = {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}, []
    tools = [ai_function(double, requires_approval=True)]
    options = {"before_turn": lambda turn: numbers.append(turn.number), "mode": mode}
    run, (_, request) = GEMINI.run([malformed, ("double", {})], tools, **options)
    assert "malformed" in request["contents"][-1]["parts"][0]["text"]
    GEMINI.run(["Done."], tools, run.messages, approvals={run.pending[0].id: True}, **options)
    assert numbers == [1, 2, 2, 3]
    with pytest.raises(RunError, match="3 rounds"):
        GEMINI.run([malformed] * 3, tools, mode=mode)


@pytest.mark.filterwarnings("ignore:.*is not a valid FinishReason")
@pytest.mark.parametrize("mode", ["run", "stream"])
@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ({"promptFeedback": {"blockReason": "SAFETY"}}, "content_filter"),
        (GEMINI.response([call(n=1)], "SAFETY"), "content_filter"),
        (GEMINI.response([call(n=1)], "SOMETHING_NEW"), "incomplete"),
        ({"candidates": [{"finishReason": "MAX_TOKENS", "content": {"role": "model"}}]}, "length"),
    ],
)
def test_a_reply_that_ends_early_runs_nothing_and_can_be_resumed(mode, reply, reason):
    run, _ = GEMINI.run([reply], [double], mode=mode)
    resumed, (request,) = GEMINI.run(["Done."], [double], stored(run))
    assert run.finish_reason == reason and all(content["parts"] for content in request["contents"])
    assert "2" not in GEMINI.results(resumed.messages) + GEMINI.results(gemini.answer([double], reply))


@pytest.mark.parametrize("no_reason", [None, "FINISH_REASON_UNSPECIFIED"])
def test_a_stream_has_its_last_chunks_usage_and_ending(no_reason):
    first, last = GEMINI.response([{"text": "a"}], no_reason), GEMINI.response([{"text": "b"}])
    first["usageMetadata"] = {"promptTokenCount": 5, "cachedContentTokenCount": 3, "candidatesTokenCount": 1}
    last["usageMetadata"] = {"promptTokenCount": 5, "candidatesTokenCount": 2}
    run, _ = GEMINI.run([sse(Body([first, last]))], [], mode="stream")
    assert (run.text, run.usage.total_tokens, run.usage.cached_input_tokens, run.finish_reason) == ("ab", 7, 3, "stop")


@pytest.mark.parametrize("mode", ["stream", "astream"])
async def test_leaving_a_stream_closes_its_socket(mode):
    def serve():
        connection, _ = server.accept()
        with connection:
            connection.recv(65536)
            event = json.dumps(GEMINI.response([{"text": "Hello"}], None))
            connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n" + f"data: {event}\n\n".encode() * 2)
            while connection.recv(65536):
                pass
            closed.set()

    closed = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        direct = {"trust_env": False}
        options = {"base_url": f"http://127.0.0.1:{server.getsockname()[1]}", "client_args": direct}
        options["httpx_async_client"] = http.AsyncClient(verify=False, **direct)
        stream = GEMINI.start(mode, genai.Client(vertexai=False, api_key="unused", http_options=options), [])
        gc.disable()
        try:
            if mode == "stream":
                with stream:
                    assert next(stream) == TextContent("Hello")
            else:
                async with stream:
                    assert await anext(stream) == TextContent("Hello")
            assert await asyncio.to_thread(closed.wait, 10)
        finally:
            gc.enable()


def test_the_config_is_sent_with_its_own_tools_and_is_not_changed():
    config = types.GenerateContentConfig(temperature=0.5, tools=[types.Tool(google_search=types.GoogleSearch())])
    before = config.model_copy(deep=True)

    def cooler(turn):
        if turn.number == 1:
            turn.params["config"]["temperature"] = 0.25

    _, requests = GEMINI.run([("double", {}), "Done."], [double], config=config, strict=True, before_turn=cooler)
    assert [each["generationConfig"]["temperature"] for each in requests] == [0.25, 0.5] and config == before
    assert {key for tool in requests[1]["tools"] for key in tool} == {"googleSearch", "functionDeclarations"}
    assert GEMINI.choice_in(requests[1]) == {"mode": "VALIDATED"}


@pytest.mark.parametrize(
    ("tools", "model", "is_needed"),
    [
        ([double, {"google_search": {}}], "gemini-3-pro", True),
        ([double, {"google_search": {}}], "gemini-2.5-flash", False),
        ([double, {"computer_use": {}}], "gemini-3-pro", False),
        ([{"google_search": {}}], "gemini-3-pro", False),
    ],
)
def test_a_built_in_tool_beside_functions_has_its_calls_included(tools, model, is_needed):
    _, (request,) = GEMINI.run(["Done."], tools, model=model)
    is_set = is_needed and "include_server_side_tool_invocations" in types.ToolConfig.model_fields
    assert request.get("toolConfig") == ({"includeServerSideToolInvocations": True} if is_set else None)


@pytest.mark.parametrize(("model", "has_schema"), [("gemini-2.5-flash", False), ("gemini-3-pro", True)])
def test_a_typed_answer_beside_cached_tools_is_asked_for_as_the_model_allows(model, has_schema):
    script, config = [("double", {"n": 1}), '{"total": 2}'], {"cached_content": "cachedContents/a"}
    run, requests = GEMINI.run(script, [double], output=Total, model=model, config=config)
    assert (run.output, len(requests)) == (Total(total=2), 2)
    assert "JSON alone" not in str(run.messages)
    for request in requests:
        assert "systemInstruction" not in request
        assert ("responseJsonSchema" in request.get("generationConfig", ())) == has_schema
        assert ("JSON alone" in str(request["contents"][0])) != has_schema


def test_a_cache_holds_the_tools():
    run, requests = GEMINI.run([("double", {"n": 1}), "Done."], [double], config={"cached_content": "cachedContents/a"})
    assert (GEMINI.results(run.messages), "tools" in requests[0]) == (["2"], False)


@pytest.mark.parametrize(
    ("hosted", "name"),
    [({"functionDeclarations": [{"name": "ui.ask"}]}, "ui.ask"), ({"computer_use": {}}, "click_at")],
)
def test_a_call_to_a_dicts_tool_is_the_callers(hosted, name):
    run, _ = GEMINI.run([[(name, {}), ("double", {})]], [double, hosted])
    assert ([each.name for each in run.calls], GEMINI.results(run.messages)) == ([name], [])
    assert GEMINI.results(gemini.answer([double, hosted], run.messages[-1])) == ["0"]


def test_a_replay_does_not_depend_on_the_rest_of_the_config(tmp_path):
    with Journal(tmp_path / "calls.db") as journal:
        tools = Toolset([double], journal=journal).scoped(conversation="c")
        script = [{"parts": [call(signature=SIGNATURE, n=1)]}, "Done."]
        first, _ = GEMINI.run(script, tools, config={"http_options": {"headers": {"x-trace": "1"}}})
        again, requests = GEMINI.run([], tools, config={"http_options": {"headers": {"x-trace": "2"}}})
    assert (again.messages, requests) == (first.messages, [])


@pytest.mark.parametrize(
    ("options", "fix"),
    [
        ({"config": {"tools": [double]}}, "`tools` argument"),
        ({"config": {"candidate_count": 2}}, "candidate_count"),
        ({"config": {"temprature": 1}}, "temprature"),
        ({"config": {"response_schema": Total}, "output": Total}, "not both"),
        ({"config": {"cached_content": "a", "tool_config": {"function_calling_config": {"mode": "NONE"}}}}, "cache"),
        ({"temperature": 1}, "Put temperature in config"),
        ({"messages": [{"role": "user", "content": "Go."}]}, "parts"),
    ],
)
def test_mistakes_name_the_fix(options, fix):
    with pytest.raises(DefinitionError, match=fix):
        GEMINI.run([], [double], **options)


def test_your_own_loop():
    client = scripted_client([{"parts": [call(n=1), call(n=2)]}, "Done."])
    config = types.GenerateContentConfig(tools=gemini.definitions([double]))
    response = client.models.generate_content(model="m", contents="Go.", config=config)
    (candidate,) = response.candidates
    (answer,) = gemini.answer([double], response)
    assert gemini.answer([double], candidate) == gemini.answer([double], candidate.content) == [answer]
    client.models.generate_content(model="m", contents=["Go.", candidate.content, answer], config=config)
    assert responses(client.requests[1]["contents"][2]) == [{"name": "double", "response": {"output": n}} for n in "24"]
    assert gemini.answer([double], response.to_json_dict() | {"newField": 1}) == [answer]
    with pytest.raises(Exception, match="no candidates"):
        gemini.answer([double], {"detail": "a proxy's page"})
    with pytest.raises(DefinitionError, match="several candidates"):
        gemini.answer([double], {"candidates": [candidate, candidate]})
