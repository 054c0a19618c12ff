"""Middleware, and the `ToolCall` that it sees."""

import asyncio
import contextlib
import contextvars
import json
import threading
import time
import uuid
from typing import Annotated

import anyio
import pytest
from pydantic import AfterValidator, Field

from core.support import SECRET, call, python
from toolbind import (
    ApprovalRequired,
    ArgumentError,
    CancellationToken,
    DefinitionError,
    DelegatingAIFunction,
    FunctionCallContent,
    FunctionResultContent,
    OperationCancelled,
    ToolCall,
    ToolError,
    ToolProgress,
    Toolset,
    ai_function,
)
from toolbind_openai import chat
from toolbind_openai.testing import async_scripted_client, scripted_client

ASK = [{"role": "user", "content": "Go on."}]


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(paid):
    @ai_function(requires_approval=lambda arguments: arguments["cents"] > 1000)
    def pay(cents: Annotated[int, Field(alias="euros"), AfterValidator(lambda euros: euros * 100)], note: str = ""):
        paid.append((cents, note))
        return "paid"

    return pay


def as_async(middleware):
    async def twin(call):
        flow, result = middleware(call), None
        while True:
            await asyncio.sleep(0)
            try:
                result = yield flow.send(result)
            except StopIteration:
                return

    return twin


@pytest.fixture(params=["sync", "async"])
def run(request, answer):
    """Answers calls through one middleware, which is sync or async."""

    def run(middleware, tools, *calls, approvals=None, **options):
        layer = middleware if request.param == "sync" else as_async(middleware)
        return answer(Toolset(tools, middleware=[layer], **options), calls, approvals=approvals)

    return run


def test_it_sees_every_call_and_can_make_no_refused_one_run(run, pay, paid):
    seen = []

    def pushy(call):
        seen.append((call.name, call.tool is pay, dict(call.arguments), call.context["user"], bool(call.refusal)))
        result = yield call.with_arguments({"cents": 1})
        assert result.text == (call.refusal or "paid")

    calls = call("pay", euros=2), call("pay", euros="x"), call("pay", euros=20), call("other")
    results = run(pushy, [pay], *calls, approve=lambda request: False, context={"user": "ann"})
    assert [result.is_error for result in results] == [False, True, True, True]
    assert seen == [
        ("pay", True, {"cents": 200, "note": ""}, "ann", False),
        ("pay", True, {}, "ann", True),
        ("pay", True, {"cents": 2000, "note": ""}, "ann", True),
        ("other", False, {}, "ann", True),
    ]
    assert paid == [(100, "")]


def test_it_answers_in_the_calls_place_or_replaces_its_result(run, pay, paid):
    def cached(call):
        yield FunctionResultContent("another id", {"cached": True})
        yield call  # too late

    def replacing(call):
        yield call
        yield FunctionResultContent(call.call_id, "replaced")

    (result,) = run(cached, [pay], call("pay", euros=1))
    assert (result.call_id, result.text, paid) == ("c1", '{"cached":true}', [])
    assert (run(replacing, [pay], call("pay", euros=1))[0].text, len(paid)) == ("replaced", 1)


def test_a_retry_gets_fresh_values_with_the_same_defaults_and_key(run):
    tries = []

    def flaky(items: list[int], call: ToolCall, reference: str = Field(default_factory=lambda: uuid.uuid4().hex)):
        tries.append((items.pop(), reference, call.key))
        if len(tries) < 3:
            raise ConnectionError

    def retry(call):
        while isinstance((yield call).exception, ConnectionError):
            assert call.arguments["items"] == [1]

    assert not run(retry, [flaky], call("flaky", items=[1]))[0].is_error
    assert len(tries) == 3 and len(set(tries)) == 1


def test_only_changed_arguments_are_validated_anew(run, pay, paid):
    def noting(call):
        yield call.with_arguments({**call.arguments, "note": "checked"})

    def spoiling(call):
        yield call.with_arguments({"cents": SECRET})

    run(noting, [pay], call("pay", euros=2))
    (result,) = run(spoiling, [pay], call("pay", euros=2))
    assert paid == [(200, "checked")]
    assert isinstance(result.exception, ArgumentError) and "euros" in result.text and SECRET not in result.text


def test_changed_arguments_cannot_ride_on_an_approval(run, pay, paid):
    def raising(call):
        yield call.with_arguments({"cents": 99})

    with pytest.raises(ApprovalRequired) as paused:
        Toolset([pay]).call([call("pay", euros=20)])
    (result,) = run(raising, [pay], call("pay", euros=20), approvals={paused.value.requests[0].id: True})
    assert "not approved" in result.text
    assert run(raising, [pay], call("pay", euros=1))[0].is_error and paid == []
    asked = []
    run(raising, [pay], call("pay", euros=20), approve=lambda request: asked.append(request.arguments["cents"]) or True)
    assert (asked, paid) == ([2000, 9900], [(9900, "")])


def test_changing_the_arguments_in_place_changes_nothing_that_runs(run):
    def meddling(call):
        call.arguments["ids"].append(2)
        with pytest.raises(TypeError, match="with_arguments"):
            call.arguments["ids"] = [3]
        yield call

    assert run(meddling, [lambda ids: ids], call("lambda", ids=[1]))[0].result == [1]


@pytest.mark.parametrize("error", [RuntimeError(SECRET), ToolError("Slow down.")])
def test_if_it_raises_the_model_learns_whether_the_tool_ran(run, pay, paid, error):
    def before(call):
        raise error
        yield

    def after(call):
        yield call
        raise error

    (result,) = run(before, [pay], call("pay", euros=1))
    assert result.is_error and paid == [] and "did run" not in result.text and SECRET not in result.text
    (result,) = run(after, [pay], call("pay", euros=1))
    assert result.is_error and len(paid) == 1 and "did run" in result.text and SECRET not in result.text
    assert "did run" not in run(after, [pay], call("pay", euros="x"))[0].text


@pytest.mark.parametrize(
    ("outcome", "expected"),
    [
        (ConnectionError(SECRET), "The tool did run, but it failed."),
        (ToolError("The card was declined."), "The tool did run, but it failed. The card was declined."),
        (object(), "The tool did run, but its result can't be shown."),
    ],
)
def test_if_it_raises_after_a_failure_the_model_is_not_led_to_think_that_the_call_worked(run, outcome, expected):
    def charge():
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def give_up(call):
        raise (yield call).exception

    assert run(give_up, [charge], call("charge"))[0].text == expected


@pytest.mark.parametrize("call_id", [None, "of an earlier call"])
def test_a_result_with_no_json_form_fails_only_its_own_call(run, pay, paid, call_id):
    def opaque(call):
        if call.arguments["cents"] == 100:
            yield call
        yield FunctionResultContent(call_id or call.call_id, {"row": object()})

    results = run(opaque, [pay], call("pay", "1", euros=1), call("pay", "2", euros=2))
    assert [(result.is_error, result.text) for result in results] == [
        (True, "The tool did run, but its result can't be shown."),
        (True, "The tool did not run, because of an internal error."),
    ]
    assert paid == [(100, "")]


@pytest.mark.parametrize("steps", [[], [None], ["text"]])
def test_if_it_never_yields_the_call_the_call_does_not_run(run, pay, paid, steps):
    def idle(call):
        for step in steps:  # noqa: UP028
            yield step

    assert "did not run" in run(idle, [pay], call("pay", euros=1))[0].text
    assert paid == []


@pytest.mark.parametrize("middleware", [[lambda call: call], lambda call: (yield call)])
def test_what_is_no_list_of_generator_functions_is_refused(middleware):
    with pytest.raises(DefinitionError, match="yield call|brackets"):
        Toolset([], middleware=middleware)


def test_layers_nest_and_pass_context_variables_to_a_function_on_its_own_thread():
    variable, order = contextvars.ContextVar("variable"), []

    def layer(name):
        def middleware(call):
            order.append(name)
            yield call
            order.append(name)

        return middleware

    async def setting(call):
        variable.set("set")
        yield call

    tools = Toolset([lambda: [variable.get(), threading.get_ident()]], middleware=[layer("a"), setting, layer("b")])
    assert tools.call([call("lambda")])[0].result == ["set", threading.get_ident()]
    assert order == ["a", "b", "b", "a"]


def test_it_sees_a_cancellation_and_cannot_swallow_it(answer):
    token, seen = CancellationToken(), []

    def stop(cancellation: CancellationToken):
        token.cancel()
        cancellation.raise_if_cancelled()

    def swallowing(call):
        try:
            yield call
        except OperationCancelled as error:
            seen.append(error)

    with pytest.raises(OperationCancelled) as caught:
        answer(Toolset([stop], middleware=[swallowing]), [call("stop")], cancellation=token)
    assert seen == [caught.value]


def key_of(call: ToolCall, note: str = "") -> str:
    return call.key


def test_the_key_is_the_same_in_any_process_and_only_for_the_same_call():
    code = """
        from toolbind import *
        def key_of(call: ToolCall, note: str): return call.key
        print(Toolset([key_of]).call([FunctionCallContent("c1", "key_of", {"note": "a"})])[0].text)
    """
    calls = [call("key_of", note="a"), call("key_of", note="a"), call("key_of", "c2", note="a"), call("key_of")]
    keys = [result.text for result in Toolset([key_of]).call(calls)]
    assert keys[0] == python(code) == Toolset([DelegatingAIFunction(ai_function(key_of))]).call(calls)[0].text
    keys.append(Toolset([key_of]).scoped(conversation="other").call(calls)[0].text)
    keys += [ai_function(key_of).invoke() for _ in range(2)]
    assert len(set(keys)) == 7
    assert list(ai_function(key_of).json_schema["properties"]) == ["note"]


def test_in_the_loop_the_key_tells_turns_and_histories_apart():
    same = FunctionCallContent("call_0", "key_of", "{}")
    keys = []
    for question in "a", "b", "a":
        messages = [{"role": "user", "content": question}]
        run = chat.run(scripted_client([same, same, "Done."]), [key_of], model="m", messages=messages)
        keys += [message["content"] for message in run.messages if message["role"] == "tool"]
    assert len(set(keys)) == 4 and keys[:2] == keys[4:]


def test_it_sees_the_calls_of_a_reply_that_was_cut_off(pay):
    seen = []

    def audit(call):
        seen.append((yield call).text)

    cut = {"id": "1", "type": "function", "function": {"name": "pay", "arguments": json.dumps({"euros": 1})}}
    reply = {
        "choices": [{"index": 0, "finish_reason": "length", "message": {"role": "assistant", "tool_calls": [cut]}}]
    }
    chat.run(scripted_client([reply]), Toolset([pay], middleware=[audit]), model="m", messages=ASK)
    assert seen == ["The reply was cut off, so this call did not run."]


async def test_progress_is_streamed_while_the_call_runs():
    seen = threading.Event()

    def export(call: ToolCall) -> bool:
        call.report("Half way", 1, 2)
        return seen.wait(10)

    events, script = [], [("export", {}), "Done."]
    async for event in chat.astream(async_scripted_client(script), [export], model="m", messages=ASK):
        events.append(event)
        if isinstance(event, ToolProgress):
            seen.set()
    for stream in events, list(chat.stream(scripted_client(script), [export], model="m", messages=ASK)):
        assert stream[1] == ToolProgress(stream[0].call_id, "export", "Half way", 1, 2)
        assert stream[2].result is True


@contextlib.asynccontextmanager
async def anyio_timeout(seconds):
    with anyio.fail_after(seconds):
        yield


def retry(call):
    if (yield call).is_error:
        yield call


def slow_write(runs, fails_first):
    def write():
        runs.append("run")
        if len(runs) == 1:
            time.sleep(0.4)
            if fails_first:
                raise ConnectionError
        return f"run {len(runs)}"

    return write


@pytest.mark.parametrize("timeout", [asyncio.timeout, anyio_timeout])
@pytest.mark.parametrize(("fails_first", "expected"), [(False, "run 1"), (True, "run 2")])
def test_a_write_that_outlasts_its_timeout_is_retried_only_if_it_failed(answer, timeout, fails_first, expected):
    async def deadline(call):
        async with timeout(0.2):
            yield call

    tools = Toolset([slow_write([], fails_first)], middleware=[retry, deadline])
    assert [result.text for result in answer(tools, [call("write")])] == [expected]


@pytest.mark.parametrize("timeout", [asyncio.timeout, anyio_timeout])
def test_no_retry_starts_within_a_timeout_that_has_expired(answer, timeout):
    async def retry_for_a_while(call):
        async with timeout(0.2):
            while (yield call).is_error:
                pass

    runs = []
    (result,) = answer(Toolset([slow_write(runs, fails_first=True)], middleware=[retry_for_a_while]), [call("write")])
    assert isinstance(result.exception, TimeoutError) and runs == ["run"]


async def test_no_retry_starts_once_the_task_is_cancelled():
    async def cancelled_while_it_backs_off(call):
        yield call
        task.cancel()
        await asyncio.sleep(0.01)
        yield call

    runs = []
    tools = Toolset([ai_function(lambda: runs.append("run"), name="write")], middleware=[cancelled_while_it_backs_off])
    task = asyncio.create_task(tools.acall([call("write")]))
    await asyncio.wait([task])
    assert task.cancelled() and runs == ["run"]


@pytest.mark.parametrize("is_async", [False, True])
async def test_the_callers_anyio_timeout_stays_a_timeout_under_async_middleware(is_async):
    async def audit(call):
        yield call

    async def write():
        await asyncio.sleep(20)

    tools = Toolset([write if is_async else slow_write([], fails_first=False)], middleware=[audit])
    with pytest.raises(TimeoutError), anyio.fail_after(0.1):
        await tools.acall([call("write")])


def customers() -> list[dict]:
    return [{"name": "ann", "card": SECRET, "pin": SECRET}]


def without(key):
    def redact(call):
        result = yield call
        assert key in result.text
        del result.result[0][key]

    return redact


def test_an_edit_of_the_data_reaches_outer_middleware_and_the_model():
    logged = []

    async def audit(call):
        logged.append((yield call).text)

    tools = Toolset([customers], middleware=[audit, without("card"), without("pin")])
    client = scripted_client([("customers", {}), "Done."])
    chat.run(client, tools, model="m", messages=ASK)
    assert logged == [client.requests[-1]["messages"][-1]["content"]] == ['[{"name":"ann"}]']


def test_reading_the_data_keeps_the_text_as_it_was_written():
    def answer(call):
        yield FunctionResultContent(call.call_id, text='{"total": 1.10}')

    def read(call):
        assert (yield call).result == {"total": 1.1}

    (result,) = Toolset([customers], middleware=[read, answer]).call([FunctionCallContent("1", "customers", "{}")])
    assert (result.text, result.is_error) == ('{"total": 1.10}', False)


def test_an_edit_that_has_no_json_form_shows_none_of_the_result():
    def spoil(call):
        (yield call).result[0]["card"] = object()

    (result,) = Toolset([customers], middleware=[spoil]).call([FunctionCallContent("1", "customers", "{}")])
    assert (result.text, result.is_error) == ("The tool did run, but its result can't be shown.", True)
