"""Crossing between sync and async code. asyncio is imported on first use, because it is slow to import."""

from __future__ import annotations

import contextlib
import contextvars
import functools
import os
import queue
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from ._data.cancellation import CancellationToken
from ._data.errors import OperationCancelled, ToolTimeout

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from concurrent.futures import ThreadPoolExecutor

T = TypeVar("T")
_Jobs = queue.SimpleQueue[Callable[[], None] | None]


class _Thread(threading.local):
    caller_loop: AbstractEventLoop | None = None  # on a worker: the loop that sent the current job
    depth = 0  # on a background loop's thread: its place in the chain of such loops


_thread = _Thread()
_loops: dict[int, AbstractEventLoop] = {}
_lent_thread: contextvars.ContextVar[list[_Jobs] | None] = contextvars.ContextVar("lent_thread", default=None)


@functools.cache
def _workers() -> ThreadPoolExecutor:
    from concurrent.futures import ThreadPoolExecutor

    # asyncio's own pool is as small as five threads, which a few slow tools would fill. These start on demand.
    return ThreadPoolExecutor(512, "toolbind")


def _background_loop(depth: int) -> AbstractEventLoop:
    """A loop that lives as long as the process, so that clients which are bound to it keep working."""
    if depth not in _loops:
        import asyncio

        def serve() -> None:
            _thread.depth = depth + 1
            loop.run_forever()

        loop = asyncio.new_event_loop()
        if _loops.setdefault(depth, loop) is loop:
            threading.Thread(target=serve, name="toolbind-loop", daemon=True).start()
        else:
            loop.close()
    return _loops[depth]


def _forget_threads() -> None:
    _loops.clear()
    _workers.cache_clear()
    _thread.caller_loop = None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)


def serves_a_loop() -> bool:
    """Whether this thread is doing a job for async code."""
    return _thread.caller_loop is not None


async def run_in_thread(function: Callable[..., T], /, *args: Any) -> T:
    """Call a sync function off the event loop, with the caller's context variables."""
    import asyncio

    loop, context = asyncio.get_running_loop(), contextvars.copy_context()
    done: asyncio.Future[tuple[Any, BaseException | None]] = loop.create_future()

    def deliver(outcome: tuple[Any, BaseException | None]) -> None:
        if not done.cancelled():
            done.set_result(outcome)

    def job() -> None:
        if done.cancelled():
            return
        previous, _thread.caller_loop = _thread.caller_loop, loop
        outcome: tuple[Any, BaseException | None]
        try:
            outcome = context.run(function, *args), None
        except BaseException as error:
            outcome = None, error
        _thread.caller_loop = previous
        if not loop.is_closed():
            loop.call_soon_threadsafe(deliver, outcome)

    if lent := _lent_thread.get():
        lent[0].put(job)
    else:
        _workers().submit(job)
    result, error = await done
    if error is not None:
        raise error
    return result  # type: ignore[no-any-return]


def run_sync(awaitable: Awaitable[T], *, lend_thread: bool = False) -> T:
    """Wait for async work from sync code, also under a running event loop.

    With `lend_thread`, whatever the work gives to `run_in_thread` runs on the calling thread, one job at a time.
    """
    import asyncio

    loop = _thread.caller_loop
    if loop is None or not loop.is_running():
        loop = _background_loop(_thread.depth)
    jobs: _Jobs = queue.SimpleQueue()
    lent = [jobs] if lend_thread else []

    async def outcome() -> tuple[Any, BaseException | None]:
        _lent_thread.set(lent)
        try:
            return await awaitable, None
        except BaseException as error:  # SystemExit too, which would otherwise stop the loop
            return None, error
        finally:
            lent.clear()  # a task that outlives the wait must not send jobs to a thread that has moved on

    future = asyncio.run_coroutine_threadsafe(outcome(), loop)
    future.add_done_callback(lambda _: jobs.put(None))
    try:
        while job := jobs.get():
            job()
    except BaseException:
        future.cancel()
        raise
    result, error = future.result()
    if error is not None:
        raise error
    return result  # type: ignore[no-any-return]


async def guarded(awaitable: Awaitable[T], cancellation: CancellationToken | None, timeout: float | None = None) -> T:
    """Await, but stop with `OperationCancelled` when the token is cancelled, and `ToolTimeout` after `timeout`."""
    if cancellation is None and timeout is None:
        return await awaitable
    import asyncio

    loop, active = asyncio.get_running_loop(), True

    def expire() -> None:
        if active and not scope.expired():
            scope.reschedule(0)

    unregister = cancellation and cancellation.register(lambda: loop.call_soon_threadsafe(expire))
    try:
        async with asyncio.timeout(timeout) as scope:
            return await awaitable
    except TimeoutError:
        if not scope.expired():
            raise
        if cancellation is not None and cancellation.is_cancelled:
            raise OperationCancelled("The operation was cancelled.") from None
        raise _timed_out(timeout) from None
    finally:
        active = False
        if unregister:
            unregister()


@contextlib.contextmanager
def linked(cancellation: CancellationToken | None, timeout: float | None = None) -> Iterator[CancellationToken]:
    """A token that fires with `cancellation`, after `timeout`, or when the block is abandoned."""
    token, expired = CancellationToken(), False

    def expire() -> None:
        nonlocal expired
        expired = not token.is_cancelled
        token.cancel()

    unlink = cancellation and cancellation.register(token.cancel)
    if timer := None if timeout is None else threading.Timer(timeout, expire):
        timer.start()
    try:
        yield token
    except OperationCancelled:
        if not expired:
            raise
    except BaseException as error:
        if isinstance(error, ToolTimeout) or not isinstance(error, Exception):
            token.cancel()
        raise
    finally:
        if timer:
            timer.cancel()
        if unlink:
            unlink()
    if expired:  # also when the function returned, since it may have stopped early with part of a result
        raise _timed_out(timeout)


def finish_now(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never has to wait, so that sync code can share it."""
    try:
        coroutine.send(None)
    except StopIteration as finished:
        return finished.value  # type: ignore[no-any-return]
    raise AssertionError("the coroutine waited")


def _timed_out(timeout: float | None) -> ToolTimeout:
    return ToolTimeout(f"The tool timed out after {timeout:g} seconds.")
