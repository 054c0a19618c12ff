"""Keeps the results of a stopped task's calls in the checkpoint, so that no process repeats them on resuming.

LangGraph stores nothing of a task that pauses or fails, although a `ToolNode` may have finished some calls by then.
Each such result becomes a pending write of the step's checkpoint, under an id that no task has, so LangGraph ignores
it. A step that ends normally stores nothing. Nor is a result stored that middleware might have redacted or blocked:
the checkpoint then says only that the call was made.
"""

import contextlib
import json
import sys
import time
import uuid
from collections import Counter
from collections.abc import Hashable
from concurrent.futures import Future
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig

from toolbind import FunctionResultContent

from ._graph import passes_through
from ._pregel_loop import (
    SCRATCHPAD,
    has_untracked_channels,
    is_plain_tool_node,
    pending_writes,
    pregel_loop,
    when_run_ends,
)
from ._step_cache import CallRecord

_CHANNEL = "toolbind_result"
_MAX_REMEMBERED_CHARS = 10_000
_RAN = "The tool did run, but its result was not kept."
_FAILED = "The call failed, and its error was not kept. It may have taken effect, so check before you repeat it."


class StoredResult:
    """The place of one call's record in the checkpoint. `key` tells the call from the step's others."""

    def __init__(self, config: RunnableConfig, task_id: str | None, key: Hashable, record: CallRecord) -> None:
        self._config = config
        self._loop = pregel_loop(config)
        self._answers = getattr(config.get("configurable", {}).get(SCRATCHPAD), "resume", [])
        self._task_id = task_id
        self._key = key
        self._record = record
        self._started = time.time_ns()

    def restore(self) -> bool:
        """Finish the record with the result that an earlier run has stored, and say whether there was one."""
        stored = pending_writes(self._loop, _CHANNEL)
        if not stored:
            return False
        digest = self._digest()
        attempts = [each for each in stored if each["call"] == digest]  # middleware may have sent it twice
        last = max(attempts, key=lambda each: each["started"], default=None)
        # Without the answers that the call had, skipping it would put the task's later interrupts out of step.
        if last is None or last["answers"] > len(self._answers):
            return False
        self._record.increments = Counter(last["increments"])
        if "passthrough" in last:
            self._record.result.set_result(FunctionResultContent(self._record.content.call_id, last["passthrough"]))
        else:
            self._record.result.set_result(FunctionResultContent.from_json(last["result"]))
        return True

    def store_if_stopped(self, is_repeatable: bool) -> None:
        """Have the record stored when the run ends, unless its task has finished.

        Args:
            is_repeatable: Making the call again does no harm, since it only reads or a journal answers it.
        """
        self._is_repeatable = is_repeatable
        with contextlib.suppress(AttributeError):  # there is no loop, or a release has moved these
            self._checkpoint_id = self._loop.checkpoint["id"]
            self._record.store_now = when_run_ends(self._config, self._on_end)

    def _on_end(self, error: BaseException | None) -> None:
        is_handoff = isinstance(error, sys.modules["langgraph.errors"].ParentCommand)
        if self._loop.checkpoint["id"] == self._checkpoint_id and not is_handoff:
            self._record.result.add_done_callback(self._store)  # a write may still be running
        else:
            self._record.result.add_done_callback(self._forget_if_large)

    def _forget_if_large(self, _: object) -> None:
        """The step has finished, so its record is kept only for a run that raced it, and must not fill the memory."""
        result = self._record.result.result()
        if result is not None and (result.contents is not None or len(result.text) > _MAX_REMEMBERED_CHARS):
            shorter: Future[FunctionResultContent | None] = Future()
            shorter.set_result(self._stand_in(result))
            self._record.result = shorter

    def _stand_in(self, result: FunctionResultContent) -> FunctionResultContent | None:
        """What another run gets for a result that isn't kept. None if it may make the call again."""
        if self._is_repeatable:
            return None
        return FunctionResultContent(result.call_id, _FAILED if result.is_error else _RAN, is_error=result.is_error)

    def _store(self, _: object) -> None:
        result = self._record.result.result()
        if result is not None and not self._may_store(result):
            result = self._stand_in(result)
        if result is None or self._has_task_finished():
            return
        stored: dict[str, Any] = {
            "call": self._digest(),
            "started": self._started,
            "increments": dict(self._record.increments),
            "answers": len(self._answers) if self._record.increments else 0,
        }
        if passes_through(result.result):
            stored["passthrough"] = result.result
        else:
            stored["result"] = result.to_json()
        with contextlib.suppress(RuntimeError):  # the write has outlived the run's executor
            self._loop.put_writes(str(uuid.uuid4()), [(_CHANNEL, stored)])

    def _may_store(self, result: FunctionResultContent) -> bool:
        """Whether the result is only a refusal, or LangGraph would have stored it as it is had the task finished."""
        if self._record.is_refused:
            return True
        is_command = passes_through(result.result) and not isinstance(result.result, ToolMessage)
        if is_command and has_untracked_channels(self._loop):  # it may hold a value that must never be stored
            return False
        return is_plain_tool_node(self._config)

    def _has_task_finished(self) -> bool:
        """Whether the task has written to the state. The channels for interrupts and errors start with `__`."""
        writes = self._loop.checkpoint_pending_writes
        return any(task_id == self._task_id and not channel.startswith("__") for task_id, channel, _ in writes)

    def _digest(self) -> str:
        content = self._record.content
        try:
            text = json.dumps([self._key, content.name, content.arguments], default=repr)
        except (TypeError, ValueError, RecursionError):  # validation refuses these, so the call has done nothing
            return str(uuid.uuid4())
        return str(uuid.uuid5(uuid.NAMESPACE_OID, text))
