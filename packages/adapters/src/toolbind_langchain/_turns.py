"""`ToolNode` starts all the calls of a reply at once. Here they take turns, so that writes never race."""

import contextlib
import contextvars
import threading
from collections import deque
from collections.abc import Hashable, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import AIMessage


@dataclass
class _Queue:
    waiting: deque[tuple[Future[None], bool]] = field(default_factory=deque)
    running: int = 0
    is_reading: bool = False

    def admit(self) -> None:
        while self.waiting and (not self.running or (self.is_reading and self.waiting[0][1])):
            ready, self.is_reading = self.waiting.popleft()
            self.running += 1
            ready.set_result(None)


_lock = threading.Lock()
_queues: dict[Hashable, _Queue] = {}
_inside: contextvars.ContextVar[Hashable] = contextvars.ContextVar("toolbind_batch", default=None)


@contextlib.contextmanager
def turn(runtime: Any, read_only: bool) -> Iterator[Future[None]]:
    """Gives a future that is done when the call may run: alone, or beside others if they all only read."""
    batch = _batch(runtime)
    ready: Future[None] = Future()
    ready.set_running_or_notify_cancel()  # from now on, only the queue can finish it
    key = object() if _inside.get() == batch else batch  # a tool that runs a ToolNode must not wait for itself
    with _lock:
        queue = _queues.setdefault(key, _Queue())
        queue.waiting.append((ready, read_only))
        queue.admit()
    mark = _inside.set(batch)
    try:
        yield ready
    finally:
        with _lock:
            if ready.done():
                queue.running -= 1
            else:
                queue.waiting.remove((ready, read_only))
            queue.admit()
            if not queue.running:
                del _queues[key]
        _inside.reset(mark)


def _batch(runtime: Any) -> Hashable:
    """What the calls of one reply share: the graph's step, and within it the reply."""
    state = runtime.state
    messages = state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", state)
    replies = (each for each in reversed(messages if isinstance(messages, list) else []) if isinstance(each, AIMessage))
    reply = next((each.tool_calls[0]["id"] for each in replies if each.tool_calls), None)
    info = getattr(runtime, "execution_info", None)
    return info.checkpoint_id if info else id(state), reply
