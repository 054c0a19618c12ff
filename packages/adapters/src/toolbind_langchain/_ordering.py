"""Runs the calls of a reply in the model's order, as a toolset does, although LangGraph starts them all at once."""

import bisect
import enum
import threading
import time
from collections import OrderedDict
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import NamedTuple

from ._call_locator import CallLocator, CallStatus

_POLL_SECONDS = 0.25
"""The time between two looks for an earlier call that has not arrived."""
_MAX_WAIT_SECONDS = 5.0
"""How long such a call is waited for. The middleware that holds it may be waiting for a later call to end."""


class Admission(enum.Enum):
    """What the queue tells a call to do."""

    RUN = enum.auto()
    REFUSE = enum.auto()
    """An earlier call has not run, and the model is told so."""
    POSTPONE = enum.auto()
    """An earlier call has paused the graph. This one ends with no result, so that it is sent again on resuming."""
    SKIP = enum.auto()
    """An earlier call has paused this very task, whose results are dropped. A second exception could hide the first."""


class ExpectedCall(NamedTuple):
    """A call of the reply that should come to the queue."""

    call_id: str | None
    read_only: bool
    is_certain: bool
    """Its tool is known to be toolbind's. Any other may be running without the queue, so nothing is refused for it."""


@dataclass(eq=False)
class QueuedCall:
    """A call that has come to the queue. One that wasn't expected has the position -1."""

    position: int
    read_only: bool
    task_id: str | None
    locator: CallLocator
    admission: Future[Admission] = field(default_factory=Future)
    ended: Future[None] = field(default_factory=Future)


class _UnfinishedCall(NamedTuple):
    """A call that has not finished and won't in this run, so that the calls after it must not start."""

    position: int
    read_only: bool
    pauses: bool
    task_id: str | None = None


class CallQueue:
    """The calls of one reply in one run. A write runs alone, and neighbouring reads run together."""

    def __init__(self, expected: Sequence[ExpectedCall]) -> None:
        self._expected = expected
        self._lock = threading.Lock()
        self._positions: dict[str | None, list[int]] = {}
        for position, call in enumerate(expected):
            self._positions.setdefault(call.call_id, []).append(position)
        self._waiting: list[QueuedCall] = []
        self._running: set[QueuedCall] = set()
        self._is_reading = False
        self._timer: threading.Timer | None = None
        self._expect_all()

    def _expect_all(self) -> None:
        self._absent = OrderedDict.fromkeys(range(len(self._expected)))
        self._absent_writes = OrderedDict.fromkeys(at for at in self._absent if not self._expected[at].read_only)
        self._unfinished: list[_UnfinishedCall] = []
        self._awaited_since: dict[int, float] = {}

    def positions_of(self, call_id: str | None) -> list[int]:
        """Where the calls with that id stand. Some servers give all of a reply's calls the same."""
        return self._positions.get(call_id, [])

    def join(self, positions: Sequence[int], read_only: bool, task_id: str | None, locator: CallLocator) -> QueuedCall:
        """Queue a call, at the first of `positions` that is free. Equal calls may stand at several."""
        with self._lock:
            is_over = not (self._absent or self._waiting or self._running)
            if is_over and (self._unfinished or task_id is None):  # the caller is trying the whole reply again
                self._expect_all()
            call = QueuedCall(self._free_position(positions), read_only, task_id, locator)
            call.admission.set_running_or_notify_cancel()  # from now on, only the queue can finish it
            self._stop_expecting(call.position)
            # It has come after all, or again. Any write that was refused behind it is listed as unfinished itself.
            self._unfinished = [each for each in self._unfinished if each.position != call.position]
            bisect.insort(self._waiting, call, key=lambda each: each.position)
            self._admit()
        return call

    def leave(self, call: QueuedCall, *, is_unfinished: bool = False, pauses: bool = False) -> None:
        """End a call's run or its wait. If it is unfinished, the calls after it don't run."""
        with self._lock:
            if call in self._running:
                self._running.remove(call)
                if is_unfinished:
                    self._unfinished.append(_UnfinishedCall(call.position, call.read_only, pauses, call.task_id))
            elif not call.admission.done():
                self._waiting.remove(call)
            self._admit()
        call.ended.set_result(None)

    def running_writes(self, task_id: str | None) -> list[Future[None]]:
        """A future for the end of each write of that task that has started."""
        with self._lock:
            return [each.ended for each in self._running if each.task_id == task_id and not each.read_only]

    def _free_position(self, positions: Sequence[int]) -> int:
        if not positions:
            return -1
        return next((at for at in positions if at in self._absent), positions[0])

    def _stop_expecting(self, position: int) -> None:
        self._absent.pop(position, None)
        self._absent_writes.pop(position, None)

    def _admit(self) -> None:
        """Give an admission to each waiting call that needs to wait no longer."""
        while self._waiting and self._has_room_for(self._waiting[0]):
            call = self._waiting[0]
            admission = self._admission_for(call)
            if admission is Admission.RUN and self._first_absent_before(call) is not None:
                self._start_timer()
                return
            self._stop_timer()
            self._waiting.pop(0)
            if admission is Admission.RUN:
                self._running.add(call)
                self._is_reading = call.read_only
            elif not call.read_only:  # the reads after it must not run either
                pauses = admission is not Admission.REFUSE
                self._unfinished.append(_UnfinishedCall(call.position, False, pauses, call.task_id))
            call.admission.set_result(admission)
        self._stop_timer()

    def _has_room_for(self, call: QueuedCall) -> bool:
        return not self._running or (self._is_reading and call.read_only)

    def _admission_for(self, call: QueuedCall) -> Admission:
        for other in self._unfinished:
            if other.position >= call.position or (other.read_only and call.read_only):
                continue
            if not other.pauses:
                return Admission.REFUSE
            if other.task_id == call.task_id:
                return Admission.SKIP
            return Admission.POSTPONE
        return Admission.RUN

    def _first_absent_before(self, call: QueuedCall) -> int | None:
        """The position of the first call that has not arrived and must come before `call`."""
        absent = self._absent_writes if call.read_only else self._absent
        first = next(iter(absent), call.position)
        if first < call.position:
            return first
        return None

    def _start_timer(self) -> None:
        if self._timer is None:
            self._timer = threading.Timer(_POLL_SECONDS, self._look_for_absent_calls)
            self._timer.start()

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _look_for_absent_calls(self) -> None:
        """Stop expecting the calls that hold up the first waiting one, unless they are still in flight."""
        with self._lock:
            if self._timer is not threading.current_thread():  # it was stopped while it waited for the lock
                return
            self._timer = None
            call = self._waiting[0]
            while (position := self._first_absent_before(call)) is not None:
                absent = self._expected[position]
                status = call.locator.status(absent.call_id)
                since = self._awaited_since.setdefault(position, time.monotonic())
                if status is CallStatus.IN_FLIGHT and time.monotonic() - since < _MAX_WAIT_SECONDS:
                    break
                if status is CallStatus.INTERRUPTED:
                    self._unfinished.append(_UnfinishedCall(position, absent.read_only, True, call.task_id))
                elif status is CallStatus.POSTPONED:
                    self._unfinished.append(_UnfinishedCall(position, absent.read_only, pauses=True))
                elif status is CallStatus.IN_FLIGHT and absent.is_certain:
                    self._unfinished.append(_UnfinishedCall(position, absent.read_only, pauses=False))
                self._stop_expecting(position)
            self._admit()
