"""Threads, event loops, cancellation and timeouts."""

import asyncio
import contextvars
import os
import threading

import pytest

from core.support import call, logged, python
from toolbind import CancellationToken, OperationCancelled, Toolset, ToolTimeout, ai_function

REQUEST = contextvars.ContextVar("request", default="unset")


def where() -> list:
    return [threading.get_ident(), REQUEST.get()]


async def test_a_sync_function_runs_on_a_worker_with_the_callers_context():
    REQUEST.set("mine")
    thread, request = await ai_function(where).ainvoke()
    assert thread != threading.get_ident() and request == "mine"
    assert await ai_function(where, run_in_thread=False).ainvoke() == where()


@pytest.mark.parametrize("timeout", [None, 60])
def test_from_sync_code_a_sync_function_runs_on_the_calling_thread(timeout):
    assert ai_function(where, timeout=timeout).invoke() == where()


async def test_an_async_function_runs_from_sync_code_under_a_loop_and_keeps_its_own_loop():
    loops = []

    @ai_function
    async def fetch() -> str:
        loops.append(asyncio.get_running_loop())
        return REQUEST.get()

    REQUEST.set("mine")
    assert fetch.invoke() == await asyncio.to_thread(fetch.invoke) == "mine"
    assert loops[0] is loops[1] and loops[0].is_running()


def test_tools_may_call_tools_without_deadlock():
    @ai_function
    async def down(n: int) -> int:
        return n and 1 + (down.invoke({"n": n - 1}) if n % 2 else await across.ainvoke({"n": n - 1}))

    across = ai_function(lambda n: down.invoke({"n": n}))
    assert down.invoke({"n": 7}) == 7


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_async_functions_run_in_a_forked_child():
    code = """
        import os, signal, toolbind
        async def f(): return 7
        tool = toolbind.ai_function(f)
        tool.invoke()
        if not (child := os.fork()):
            signal.alarm(20)
            os._exit(tool.invoke())
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert python(code) == "7"


def test_the_token(caplog):
    token, seen = CancellationToken(), []
    token.register(lambda: 1 / 0)
    token.register(lambda: seen.append("before"))
    token.register(lambda: seen.append("removed"))()
    token.raise_if_cancelled()
    assert not token.wait(0)
    token.cancel(), token.cancel()
    token.register(lambda: seen.append("after"))
    assert (token.is_cancelled, token.wait(), seen) == (True, True, ["before", "after"])
    assert "ZeroDivisionError" in caplog.text
    with pytest.raises(OperationCancelled):
        token.raise_if_cancelled()


async def test_a_cancelled_token_starts_nothing():
    token, tool = CancellationToken(), ai_function(lambda: pytest.fail("it ran"))
    token.cancel()
    with pytest.raises(OperationCancelled):
        tool.invoke(None, token)
    with pytest.raises(OperationCancelled):
        await tool.ainvoke(None, token)


@pytest.mark.parametrize("decorate", [lambda f: f, logged])
@pytest.mark.parametrize("is_async", [False, True])
async def test_cancelling_the_token_stops_an_async_function(is_async, decorate):
    token, ended = CancellationToken(), []

    async def wait():
        try:
            threading.Thread(target=token.cancel).start()
            await asyncio.sleep(60)
        finally:
            ended.append(True)

    tool = ai_function(decorate(wait))
    with pytest.raises(OperationCancelled):
        await tool.ainvoke(None, token) if is_async else tool.invoke(None, token)
    assert ended


async def test_cancelling_the_task_reaches_a_sync_function_but_not_the_callers_token():
    started, stopped, mine = threading.Event(), threading.Event(), CancellationToken()

    def work(token: CancellationToken):
        started.set()
        if token.wait(20):
            stopped.set()

    task = asyncio.create_task(Toolset([work]).acall([call("work")], cancellation=mine))
    await asyncio.to_thread(started.wait, 20)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert stopped.wait(20) and not mine.is_cancelled


def cooperative(token: CancellationToken):
    token.wait(20)
    token.raise_if_cancelled()


def partial_result(token: CancellationToken):
    token.wait(20)
    return "half"


async def sleeping():
    await asyncio.sleep(60)


async def sleeping_with_token(token: CancellationToken):
    await asyncio.sleep(60)


@pytest.mark.parametrize("function", [cooperative, partial_result, sleeping, sleeping_with_token, logged(sleeping)])
def test_a_timeout(enter, function):
    with pytest.raises(ToolTimeout, match="0.01 seconds"):
        enter(ai_function(function, timeout=0.01), {})


async def test_a_sync_function_without_a_token_is_left_behind_only_in_async_code():
    release = threading.Event()
    tool = ai_function(lambda seconds: release.wait(seconds), timeout=0.01)
    assert tool.invoke({"seconds": 0.03}) is False
    with pytest.raises(ToolTimeout):
        await tool.ainvoke({"seconds": 20})
    release.set()


async def test_a_functions_own_timeout_error_is_not_ours():
    async def fetch():
        raise TimeoutError("upstream")

    with pytest.raises(TimeoutError, match="upstream"):
        await ai_function(fetch, timeout=60).ainvoke()


@pytest.mark.parametrize("is_async", [False, True])
async def test_cancellation_goes_to_the_caller_with_what_had_finished(is_async):
    token = CancellationToken()

    def pay():
        token.cancel()
        return "paid"

    tools, calls = Toolset([pay]), [call("pay", "a"), call("pay", "b")]
    with pytest.raises(OperationCancelled) as caught:
        await tools.acall(calls, cancellation=token) if is_async else tools.call(calls, cancellation=token)
    assert [(result.call_id, result.text) for result in caught.value.results] == [("a", "paid")]


async def test_a_call_that_was_cut_short_says_so():
    token = CancellationToken()

    @ai_function(read_only=True)
    async def wait():
        asyncio.get_running_loop().call_soon(token.cancel)
        await asyncio.sleep(60)

    with pytest.raises(OperationCancelled) as caught:
        await Toolset([wait]).acall([call("wait"), call("wait")], cancellation=token)
    assert ["interrupted" in result.text for result in caught.value.results] == [True, True]
