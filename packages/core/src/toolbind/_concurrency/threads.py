"""Running sync code off the event loop, and async code from a thread."""

from __future__ import annotations

import contextlib
import contextvars
import functools
import queue
import threading
from collections.abc import Awaitable, Callable, Iterator
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from .forks import notice_fork, reset_in_child
from .waiting import outlast_cancellation, wake

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from concurrent.futures import ThreadPoolExecutor
    from contextlib import AbstractAsyncContextManager

T = TypeVar("T")
_Jobs = queue.SimpleQueue[Callable[[], None] | None]


class _ThreadState(threading.local):
    """What the current thread is doing for async code."""

    caller_loop: AbstractEventLoop | None = None  # on a worker: the loop that sent the current job
    is_worker = False
    depth = 0  # on a background loop's thread: its place in the chain of such loops


_thread = _ThreadState()
_loops: dict[int, AbstractEventLoop] = {}
_nesting = contextvars.ContextVar("nesting", default=0)  # how many worker threads wait for the current code
_lent_thread: contextvars.ContextVar[list[_Jobs] | None] = contextvars.ContextVar("lent_thread", default=None)


@functools.cache
def _workers(depth: int) -> ThreadPoolExecutor:
    """A pool for each depth of nesting, so that jobs which wait for other jobs can't take those jobs' threads."""
    from concurrent.futures import ThreadPoolExecutor

    # asyncio's own pool is as small as five threads, which a few slow tools would fill. These start on demand.
    return ThreadPoolExecutor(512, "toolbind", setattr, (_thread, "is_worker", True))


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
    _thread.caller_loop, _thread.is_worker = None, False


reset_in_child(_forget_threads)


def is_worker_thread() -> bool:
    """Whether this is a thread of the pools, which run jobs for async code. A sync caller's lent thread is not."""
    return _thread.is_worker


class ThreadJob(Generic[T]):
    """A sync function that runs off the event loop, with the caller's context variables. It starts at once."""

    def __init__(self, function: Callable[..., T], /, *args: Any) -> None:
        import asyncio
        from concurrent.futures import Future

        notice_fork()
        self._loop = asyncio.get_running_loop()
        context, depth = contextvars.copy_context(), _nesting.get()
        self._ended: asyncio.Future[None] = self._loop.create_future()
        self.outcome: Future[tuple[Any, BaseException | None]] = Future()
        """Done when the function has ended. It can be cancelled until the function starts."""
        job = functools.partial(context.run, self._run, depth, function, args)
        if lent := _lent_thread.get():
            lent[0].put(job)
        else:
            _workers(depth).submit(job)

    def _run(self, depth: int, function: Callable[..., T], args: tuple[Any, ...]) -> None:
        if not self.outcome.set_running_or_notify_cancel():
            return
        _nesting.set(depth + 1)
        previous, _thread.caller_loop = _thread.caller_loop, self._loop
        try:
            self.outcome.set_result((function(*args), None))
        except BaseException as error:
            self.outcome.set_result((None, error))
        _thread.caller_loop = previous
        wake(self._ended)

    async def wait(self) -> T:
        """The function's result. If the wait is cancelled before the function starts, it never does."""
        try:
            await self._ended
        finally:
            self.outcome.cancel()
        return self.result()

    async def ended(self) -> None:
        """Wait for the function, which runs even if the wait is cancelled."""
        await self._ended

    def result(self) -> T:
        """The function's result, once it has ended. Raises what it raised."""
        value, error = self.outcome.result()
        if error is not None:
            raise error
        return value  # type: ignore[no-any-return]


async def run_in_thread(function: Callable[..., T], /, *args: Any) -> T:
    """Call a sync function off the event loop, with the caller's context variables."""
    return await ThreadJob(function, *args).wait()


def _loop_for_this_thread() -> AbstractEventLoop:
    """The loop that sent this thread its job, to which the caller's clients are bound, or else a background one."""
    notice_fork()
    loop = _thread.caller_loop
    if loop is not None and loop.is_running():
        return loop
    return _background_loop(_thread.depth)


@contextlib.contextmanager
def as_sync_manager(manager: AbstractAsyncContextManager[T]) -> Iterator[T]:
    """Use an async context manager from sync code. One task enters and leaves it, as many of them need."""
    import asyncio
    from concurrent.futures import Future

    entered: Future[T] = Future()
    left: Future[BaseException | None] = Future()

    async def hold() -> BaseException | None:
        try:
            async with manager as value:
                entered.set_result(value)
                await outlast_cancellation(left)
                if error := left.result():
                    raise error
        except BaseException as error:
            if not entered.done():
                entered.set_exception(error)
            return error
        return None

    held = asyncio.run_coroutine_threadsafe(hold(), _loop_for_this_thread())
    failure = None
    try:
        yield entered.result()
    except BaseException as error:
        failure = error
    left.set_result(failure)
    if failure := held.result() or failure:
        raise failure


def run_sync(awaitable: Awaitable[T], *, lend_thread: bool = False) -> T:
    """Wait for async work from sync code, also under a running event loop.

    With `lend_thread`, whatever the work gives to `run_in_thread` runs on the calling thread, one job at a time.
    """
    import asyncio

    loop = _loop_for_this_thread()
    jobs: _Jobs = queue.SimpleQueue()
    lent = [jobs] if lend_thread else []
    is_running = False

    async def outcome() -> tuple[Any, BaseException | None]:
        nonlocal is_running
        is_running = True
        _lent_thread.set(lent)
        try:
            return await awaitable, None
        except BaseException as error:  # SystemExit too, which would otherwise stop the loop
            return None, error
        finally:
            lent.clear()  # a task that outlives the wait must not send jobs to a thread that has moved on
            is_running = False
            jobs.put(None)

    future = asyncio.run_coroutine_threadsafe(outcome(), loop)
    future.add_done_callback(lambda _: jobs.put(None))
    try:
        while job := jobs.get():
            job()
    except BaseException:
        future.cancel()
        while is_running:  # as in `asyncio.run`, the work cleans up first, unless it is interrupted again
            if job := jobs.get():
                job()
        raise
    result, error = future.result()
    if error is not None:
        raise error
    return result  # type: ignore[no-any-return]
