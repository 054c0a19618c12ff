"""What this process remembers of a graph's steps, so that running a step again repeats none of its calls.

LangGraph drops all that a task has done when the task is cancelled or interrupted, and runs it again on resuming.
A call may then still be running. Other processes learn of the results from the checkpoint: see `_stored_results`.
"""

import os
import threading
from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

from toolbind import FunctionCallContent, FunctionResultContent, Toolset

from ._ordering import CallQueue, ExpectedCall

_MAX_RECENT = 1024


@dataclass(eq=False)
class CallRecord:
    """How one call ended. Its `result` is None if the call is to run again."""

    content: FunctionCallContent
    queue: CallQueue
    """The queue of the last run that met the call."""
    increments: Counter[str] = field(default_factory=Counter)
    """How far the call moved the counters of LangGraph's scratchpad."""
    result: Future[FunctionResultContent | None] = field(default_factory=Future)
    is_refused: bool = False
    """The call was invalid or denied, so its result holds nothing from the tool."""
    store_now: Callable[[], object] = lambda: None
    """Stores the result in the checkpoint once there is one, without waiting for the run to end."""

    @property
    def must_run_again(self) -> bool:
        return self.result.done() and self.result.result() is None


class StepRecord:
    """The calls of one reply at one checkpoint, through all the runs that try to answer it."""

    def __init__(self) -> None:
        self.first_batch = Toolset([]).prepare([])
        """Each call's batch comes `after` this one, and so after any write that has timed out and still runs."""
        self._lock = threading.Lock()
        self._queues: dict[tuple[int, int], tuple[object, CallQueue]] = {}
        self._calls: dict[Hashable, CallRecord] = {}
        self._counts: Counter[Hashable] = Counter()

    def queue(self, run_identity: object, attempt: int, expected: Callable[[], Sequence[ExpectedCall]]) -> CallQueue:
        """The queue of that attempt in that run. `expected` is called only if the queue is new."""
        key = (id(run_identity), attempt)
        with self._lock:
            if key not in self._queues:
                self._queues[key] = (run_identity, CallQueue(expected()))  # while it is held, its id isn't reused
            return self._queues[key][1]

    def count(self, key: Hashable) -> int:
        """Count `key`, and say how many times it has been counted before."""
        with self._lock:
            self._counts[key] += 1
            return self._counts[key] - 1

    def has_record(self, key: Hashable) -> bool:
        """Whether this process has met the call before."""
        return key in self._calls

    def store_results(self) -> None:
        """Have every call's result stored, since a cancelled run may not get to that."""
        for record in list(self._calls.values()):
            record.store_now()

    def claim(self, key: Hashable, content: FunctionCallContent, queue: CallQueue) -> tuple[CallRecord, bool]:
        """The call's record from another run, or else a new one, which the caller must finish. True if it is new."""
        with self._lock:
            earlier = self._calls.get(key)
            # Within one run, only middleware sends a call twice, and it means to.
            if earlier and not earlier.must_run_again and earlier.queue is not queue and earlier.content == content:
                earlier.queue = queue
                return earlier, False
            record = self._calls[key] = CallRecord(content, queue)
            record.result.set_running_or_notify_cancel()
            return record, True


class StepCache:
    """The records of the steps that are running, and of the latest that have run."""

    def __init__(self) -> None:
        self._recent: OrderedDict[Hashable, StepRecord] = OrderedDict()
        self._in_use: dict[Hashable, tuple[StepRecord, int]] = {}
        self._lock = threading.Lock()

    def reset_lock(self) -> None:
        """Replace the lock, which another thread may have held when the process forked."""
        self._lock = threading.Lock()

    def acquire(self, key: Hashable) -> StepRecord:
        """The step's record, which is not evicted until each `acquire` has had its `release`."""
        with self._lock:
            if key in self._in_use:
                step, users = self._in_use[key]
            elif key in self._recent:
                step = self._recent.pop(key)
                users = 0
            else:
                step = StepRecord()
                users = 0
            self._in_use[key] = (step, users + 1)
            return step

    def release(self, key: Hashable) -> None:
        """End an `acquire`."""
        with self._lock:
            step, users = self._in_use.pop(key)
            if users > 1:
                self._in_use[key] = (step, users - 1)
                return
            self._recent[key] = step
            if len(self._recent) > _MAX_RECENT:
                self._recent.popitem(last=False)


step_cache = StepCache()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=step_cache.reset_lock)
