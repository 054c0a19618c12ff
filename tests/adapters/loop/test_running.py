import copy
import inspect
import json
import pickle
import re

import pytest

from apis import ANTHROPIC, CHAT, GEMINI, RESPONSES, Body, Refusal, http, sse
from toolbind import (
    AIFunctionDeclaration,
    DefinitionError,
    FunctionCallContent,
    FunctionResultContent,
    Run,
    RunError,
    TextContent,
    ai_function,
)

A, B = ("note", {"text": "a"}), ("note", {"text": "b"})
all_but_gemini = pytest.mark.parametrize("api", [CHAT, RESPONSES, ANTHROPIC], ids=repr)


def test_a_run_answers_every_call_until_the_model_is_done(api, mode, tools, ran):
    messages = api.question()
    run, requests = api.run([["Let me see.", A, B], A, "All noted."], tools, messages, mode=mode)
    assert (run.text, run.finish_reason, run.pending, run.model) == ("All noted.", "stop", [], "m")
    assert ran == ["a", "b", "a"]
    assert api.results(run.messages) == ["noted a", "noted b", "noted a"]
    assert api.history(requests[-1]) == run.messages[:-1] == json.loads(json.dumps(run.messages))[:-1]
    assert messages == api.question()
    assert run.usage.total_tokens == run.usage.input_tokens + run.usage.output_tokens > 0
    assert run.response.text == "Let me see.\nAll noted."
    assert run.transcript[0].role == "user" != run.response.messages[0].role


def test_usage_adds_up_over_turns(api, mode, tools):
    one, _ = api.run([A, "x"], tools, mode=mode)
    two, _ = api.run([A, A, "x"], tools, mode=mode)
    assert two.usage.output_tokens > one.usage.output_tokens > 0


def test_a_finished_run_can_be_continued_and_pickled(api, tools, ran):
    first, _ = api.run([A, "Noted."], tools)
    before = copy.deepcopy(first.messages)
    second, _ = api.run(["You're welcome."], tools, [*first.messages, *api.question("Thanks.")])
    assert (second.text, ran, first.messages) == ("You're welcome.", ["a"], before)
    assert pickle.loads(pickle.dumps(first)).transcript == first.transcript


def test_with_no_tools_none_are_sent(api):
    _, (request,) = api.run(["Hello."], [])
    assert "tools" not in request


def test_a_stream_gives_text_calls_and_results_and_then_the_run(api, tools):
    events = list(api.start("stream", api.scripted([A, "That is all noted now."]), tools))
    assert [type(event) for event in events] == [FunctionCallContent, FunctionResultContent, *[TextContent] * 3, Run]
    assert "".join(event.text for event in events[2:-1]) == events[-1].text == "That is all noted now."


@all_but_gemini
async def test_text_comes_before_the_reply_ends_and_abandoning_closes_the_connection(api, tools):
    def body():
        return Body(api.events(api.whole("A long reply, in many pieces.")), AssertionError("read"), api.named_events)

    stream = api.start("stream", api.scripted([sse(sent := body())]), tools)
    assert (next(stream), sent.closed) == (TextContent("A long r"), False)
    del stream
    assert sent.closed
    stream = api.start("astream", api.scripted([sse(sent := body())], "astream"), tools)
    assert (await anext(stream), sent.closed) == (TextContent("A long r"), False)
    await stream.aclose()
    assert sent.closed


def test_a_forced_choice_lasts_one_turn_and_uses_the_wire_name(api):
    tool = ai_function(lambda: 1, name="math.one")
    wire = api.functions(api.module.definitions([tool]))[0]["name"]
    run, (first, second) = api.run([(wire, {}), "One."], [tool], **api.options_forcing("math.one"))
    assert api.choice_in(first) == api.forcing(wire)
    assert api.choice_in(second) in ("auto", {"type": "auto"}, {"mode": "AUTO"})
    assert run.transcript[1].contents[0].name == "math.one"
    assert api.module.transcript(run.messages, [tool]) == run.transcript
    assert api.contents(run.messages, FunctionCallContent)[0].name == wire


def test_an_unknown_tool_is_answered_with_the_names_that_were_offered(api):
    tool = ai_function(lambda: 1, name="math.one")
    run, requests = api.run([("nope", {}), "Sorry."], [tool])
    assert api.functions(requests[0]["tools"])[0]["name"] in api.results(run.messages)[0]
    assert run.transcript[2].contents[0].is_error


@pytest.mark.parametrize("name", ["", "multi_tool_use.parallel", "x" * 300], ids=lambda name: name[:30])
def test_a_made_up_name_leaves_a_history_that_can_be_sent(api, mode, tools, name):
    run, _ = api.run([(name, {}), "Sorry."], tools, mode=mode)
    assert re.fullmatch("[A-Za-z0-9_-]{1,64}", api.contents(run.messages, FunctionCallContent)[0].name)
    assert "no tool named" in api.results(run.messages)[0]


@pytest.mark.parametrize("value", ["a\ud800", float("nan")], ids=ascii)
def test_what_no_request_can_carry_is_refused_and_kept_out_of_the_history(api, tools, ran, value):
    whole = json.dumps(api.whole(["Half \ud800", ("note", "ARGUMENTS")]))
    body = re.sub(r'{"INVALID_JSON": "ARGUMENTS"}|"ARGUMENTS"', lambda _: json.dumps({"text": value}), whole)
    reply = http.Response(200, content=body, headers={"content-type": "application/json"})
    run, _ = api.run([reply, "Sorry."], tools)
    assert (run.text, ran) == ("Sorry.", [])
    assert "not valid JSON" in api.results(run.messages)[0]


def test_a_surrogate_pair_that_a_stream_splits_is_joined(api, tools):
    body = Body(api.events(api.whole("1234567\ud83d\ude00")), named=api.named_events)
    events = list(api.start("stream", api.scripted([sse(body)]), tools))
    assert "".join(event.text for event in events[:-1]) == events[-1].text == "1234567😀"


@all_but_gemini
def test_a_refusal_is_reported_as_one(api, mode, tools):
    run, _ = api.run([Refusal("I can't help.")], tools, mode=mode)
    assert (run.finish_reason, run.text) == ("refusal", "I can't help.")


def test_calls_to_a_declaration_go_to_the_caller_and_the_run_resumes(api, mode, tools, ran):
    schema = {"type": "object", "properties": {"text": {"type": "string"}, "hint": {"type": "string"}}}
    offered = [tools, AIFunctionDeclaration("ask", "Ask the user.", schema)]
    run, _ = api.run([[("ask", {"text": "Sure?", "hint": None}), A]], offered, mode=mode)
    (call,) = run.calls
    assert (run.finish_reason, ran) == ("tool_calls", [])
    assert call.arguments in ('{"text":"Sure?"}', {"text": "Sure?"})

    run, _ = api.run(["Done."], offered, [*run.messages, api.result_for(call.call_id, "Yes.")], mode=mode)
    assert (run.text, run.calls, ran) == ("Done.", [], ["a"])
    api.assert_all_answered(run.messages)


def test_too_many_turns(api, mode, tools, ran):
    with pytest.raises(RunError, match="after 2 turns") as caught:
        api.run([A, B], tools, max_turns=2, mode=mode)
    assert caught.value.run.finish_reason == "max_turns"
    run, _ = api.run(["Done."], tools, pickle.loads(pickle.dumps(caught.value)).run.messages, mode=mode)
    assert (run.text, ran) == ("Done.", ["a", "b"])


def test_three_rounds_in_a_row_of_nothing_but_failures(api, tools):
    def fail() -> None:
        raise KeyError("A bug.")

    bad = ("fail", {})
    with pytest.raises(RunError, match="3 rounds") as caught:
        api.run([bad, bad, [bad, A], bad, bad, bad], [tools, fail])
    assert isinstance(caught.value.__cause__, KeyError)
    assert len(api.results(caught.value.run.messages)) == 7


@pytest.mark.parametrize(
    ("mode", "client_mode", "options", "fix"),
    [
        ("run", "arun", {}, "use arun"),
        ("arun", "run", {}, "use run"),
        ("run", "run", {"stream": True}, "Leave `stream` out"),
        ("run", "run", {"max_turns": 0}, "at least 1"),
    ],
)
async def test_mistakes_name_the_fix(api, tools, mode, client_mode, options, fix):
    client = api.scripted(["x"], client_mode)
    if api is GEMINI and mode != client_mode:  # its one client serves both, so only its async half can be misused
        mode, client, fix = "run", client.aio, "use arun"
    with pytest.raises(DefinitionError, match=fix):
        await api.go(mode, client, tools, **options)


def test_entry_points_show_their_parameters(api, mode):
    function = getattr(api.module, mode)
    assert inspect.signature(function).parameters["max_turns"].default == 40
    assert function.__name__ == mode
    assert "approvals" in function.__doc__


@pytest.mark.parametrize("wrap", [lambda text: text, lambda text: [text, "b"]])
def test_content_with_half_a_surrogate_pair_can_be_sent(api, wrap):
    tool = ai_function(lambda: wrap(TextContent("a\udc80")), name="read")
    run, _ = api.run([("read", {}), "Done."], [tool])
    assert run.text == "Done." and api.results(run.messages)[0].startswith("a\\udc80")
