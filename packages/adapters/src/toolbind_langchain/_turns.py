"""LangGraph starts all the calls of a reply at once. Here they take turns, in the model's order, as in a toolset."""

import bisect
import contextlib
import contextvars
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import Future
from typing import NamedTuple

# Middleware may answer or hold back a call, which then never arrives. The later ones wait this many seconds for it.
_PATIENCE = 0.5
_REMEMBERED = 1024  # batches with no call under way, since one may yet arrive


class _Ticket(NamedTuple):
    position: int
    read_only: bool
    ready: Future[None]


class _Queue:
    """The calls of one reply. It is used under `_lock`."""

    def __init__(self, call_ids: Iterable[str | None]) -> None:
        self._positions = {call_id: position for position, call_id in enumerate(dict.fromkeys(call_ids))}
        self._absent = OrderedDict.fromkeys(self._positions.values())
        self._waiting: list[_Ticket] = []
        self._is_reading = False
        self._timer: threading.Timer | None = None
        self._running = 0

    @property
    def is_idle(self) -> bool:
        return not (self._running or self._waiting)

    def join(self, call_id: str | None, read_only: bool) -> _Ticket:
        ticket = _Ticket(self._positions.get(call_id, -1), read_only, Future())
        ticket.ready.set_running_or_notify_cancel()  # from now on, only the queue can finish it
        self._absent.pop(ticket.position, None)
        bisect.insort(self._waiting, ticket, key=lambda each: each.position)
        self._admit()
        return ticket

    def leave(self, ticket: _Ticket) -> None:
        if ticket.ready.done():
            self._running -= 1
        else:
            self._waiting.remove(ticket)
        self._admit()

    def _admit(self) -> None:
        while self._waiting and (not self._running or (self._is_reading and self._waiting[0].read_only)):
            if self._is_early():
                if self._timer is None:
                    self._timer = threading.Timer(_PATIENCE, self._give_up)
                    self._timer.start()
                return
            self._stop_timer()
            _, self._is_reading, ready = self._waiting.pop(0)
            self._running += 1
            ready.set_result(None)
        self._stop_timer()

    def _is_early(self) -> bool:
        return bool(self._waiting and self._absent) and next(iter(self._absent)) < self._waiting[0].position

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _give_up(self) -> None:
        with _lock:
            if self._timer is threading.current_thread():  # else it was stopped while it waited for the lock
                while self._is_early():
                    self._absent.popitem(last=False)
                self._admit()


_lock = threading.Lock()
_busy: dict[Hashable, _Queue] = {}
_idle: OrderedDict[Hashable, _Queue] = OrderedDict()
_inside: contextvars.ContextVar[Hashable] = contextvars.ContextVar("toolbind_batch", default=None)


@contextlib.contextmanager
def turn(
    batch: Hashable, call_ids: Callable[[], list[str | None]], call_id: str | None, read_only: bool
) -> Iterator[Future[None] | None]:
    """Gives a future that is done when the call may run: alone, or beside its neighbours if they all only read."""
    if _inside.get() == batch:  # a tool that runs a ToolNode must not wait for itself
        yield None
        return
    with _lock:
        queue = _busy[batch] = _busy.get(batch) or _idle.pop(batch, None) or _Queue(call_ids())
        ticket = queue.join(call_id, read_only)
    mark = _inside.set(batch)
    try:
        yield ticket.ready
    finally:
        with _lock:
            queue.leave(ticket)
            if queue.is_idle:
                _idle[batch] = _busy.pop(batch)
                if len(_idle) > _REMEMBERED:
                    _idle.popitem(last=False)
        _inside.reset(mark)
