"""What toolbind needs from the loop that runs a graph. LangGraph has no public route to it."""

import asyncio
import contextlib
import inspect
import sys
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from langchain_core.runnables import RunnableConfig

SCRATCHPAD = "__pregel_scratchpad"
RESUME = "__resume__"


def runner_argument(config: RunnableConfig, name: str) -> Any:
    """One of the objects that LangGraph's runner has bound to the task's `call` function, or None."""
    call = config.get("configurable", {}).get("__pregel_call")
    return getattr(call, "keywords", {}).get(name)


def pregel_loop(config: RunnableConfig) -> Any:
    """The loop that runs the task, or None."""
    return getattr(runner_argument(config, "schedule_task"), "__self__", None)


def when_run_ends(config: RunnableConfig, callback: Callable[[BaseException | None], object]) -> Callable[[], object]:
    """Call `callback` once, with any exception, when the run is over. Raises `AttributeError` outside a graph.

    When a client leaves, Starlette cancels every later `await`, and so LangGraph's own clean-up too. The loop's exit
    stack is then never unwound, and tasks run on with nobody to commit them. The only sign is that the runner is freed.

    Returns:
        A function that calls `callback` now instead. It keeps nothing of the run alive.
    """
    stack = pregel_loop(config).stack
    try:
        runner = runner_argument(config, "futures")().callback().__self__
    except (AttributeError, TypeError):  # it has been freed already, or a release has moved these
        callback(None)
        return lambda: None
    finalizer = weakref.finalize(runner, callback, None)
    finalizer.atexit = False

    def on_exit(error_type: object, error: BaseException | None, traceback: object) -> None:
        if finalizer.detach():
            callback(error)

    stack.push(on_exit)
    return finalizer


def keep_run_open(config: RunnableConfig, task_id: str | None, ended: Future[None]) -> bool:
    """Have an async run wait for `ended` if the task pauses or fails first. False if such a run is over already.

    An async `ToolNode` ends with the first of its calls that raises, and leaves the others running. Their results could
    not be stored once the application has closed its checkpointer or its event loop.
    """
    loop = pregel_loop(config)
    stack = getattr(loop, "stack", None)
    if not isinstance(stack, contextlib.AsyncExitStack):
        return True

    def has_task_stopped() -> bool:
        writes = loop.checkpoint_pending_writes
        return any(task == task_id and channel in ("__interrupt__", "__error__") for task, channel, _ in writes)

    async def on_exit(error_type: object, error: BaseException | None, traceback: object) -> None:
        # LangGraph cancels the tasks of a run that is cancelled or closed, but only after this.
        if isinstance(error, Exception | None) and not ended.done() and has_task_stopped():
            await asyncio.wrap_future(_shielded(ended, ended.add_done_callback))

    if not getattr(stack, "_exit_callbacks", True):
        return not has_task_stopped()
    stack.push_async_exit(on_exit)
    return True


def pending_writes(loop: Any, channel: str) -> list[Any]:
    """The values that have been written to `channel` since the step's checkpoint."""
    return [value for _, name, value in getattr(loop, "checkpoint_pending_writes", ()) if name == channel]


def was_given_an_answer(config: RunnableConfig) -> bool:
    """Whether this graph or one around it was invoked with `Command(resume=...)`. True if that can't be told."""
    loop = pregel_loop(config)
    if not hasattr(loop, "input"):
        return True
    while loop is not None:
        if getattr(loop.input, "resume", None) is not None:
            return True
        loop = pregel_loop(loop.config)
    return False


def has_untracked_channels(loop: Any) -> bool:
    """Whether the graph, or one around it, has state that is kept out of checkpoints."""
    untracked = sys.modules["langgraph.channels"].UntrackedValue
    while loop is not None:
        if any(isinstance(channel, untracked) for channel in loop.specs.values()):
            return True
        loop = pregel_loop(loop.config)
    return False


def is_plain_tool_node(config: RunnableConfig) -> bool:
    """Whether the task's node is a `ToolNode` with no middleware but `ApprovalMiddleware`. False if that's unknown."""
    try:
        node = pregel_loop(config).nodes[config["metadata"]["langgraph_node"]].bound
        hooks = [inspect.unwrap(hook) for hook in (node._wrap_tool_call, node._awrap_tool_call) if hook]
        is_ours = all(hook.__module__ == "toolbind_langchain._approval" for hook in hooks)
    except (AttributeError, LookupError):
        return False
    return is_ours and type(node) is sys.modules["langgraph.prebuilt.tool_node"].ToolNode


def store_answers(config: RunnableConfig, task_id: str | None) -> None:
    """Store the answers to a task's interrupts. LangGraph does so only when the task ends or asks another question."""
    scratchpad = config.get("configurable", {}).get(SCRATCHPAD)
    answers = getattr(scratchpad, "resume", None)
    loop = pregel_loop(config)
    if answers and loop:
        loop.put_writes(task_id, [(RESUME, list(answers))])


def checkpoint_write(config: RunnableConfig, is_async: bool) -> Future[None] | None:
    """A future that ends, or fails, as the storing of the step's checkpoint does. None if there is none to wait for.

    By default LangGraph stores it in the background, while the tools run. If the process died first, the model would
    be asked again and give new call ids, and a journal would take a payment that it has for a new one.
    """
    write = getattr(pregel_loop(config), "_put_checkpoint_fut", None)
    if write is None:
        return None
    if not isinstance(write, asyncio.Future):
        return _shielded(write, write.add_done_callback)
    event_loop = write.get_loop()
    if not is_async and running_event_loop() is event_loop:  # a ToolNode with only a sync wrapper blocks that loop
        return None
    return _shielded(write, lambda callback: event_loop.call_soon_threadsafe(write.add_done_callback, callback))


def _shielded(write: Any, add_done_callback: Callable[[Any], object]) -> Future[None]:
    """A future that ends as `write` does, so that cancelling the wait leaves `write` alone."""
    stored: Future[None] = Future()
    stored.set_running_or_notify_cancel()

    def finish(_: object) -> None:
        try:
            write.result()
        except BaseException as error:
            stored.set_exception(error)
        else:
            stored.set_result(None)

    add_done_callback(finish)
    return stored


def running_event_loop() -> asyncio.AbstractEventLoop | None:
    """The event loop of this thread, if one is running."""
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
