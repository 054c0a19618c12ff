"""Calls that a framework hands over one at a time, and pauses for in its own way.

Such a framework knows a decision by the call's id alone, and goes on to a reply's later calls when one pauses. So each
pause gets a record, which the adapter stores with the run. The record binds the decision to the values that were
shown, and makes it good once. The calls behind a pause are held: they pause too, so that they keep their order.
"""

import contextlib
import math
import os
from collections.abc import Callable, Mapping
from typing import Any, TypedDict

from .._calls import failures
from .._calls.approval import used_decisions
from .._calls.batch import Batch
from .._calls.policy import DEFAULT_CONCURRENCY, Policy
from .._data.content import FunctionCallContent, FunctionResultContent
from .._data.run import ToolProgress
from .._loop.decisions import decided_calls
from .._loop.observer import observed
from .._toolset.toolset import Toolset
from .._wire.call_arguments import argument_object
from .._wire.names import wire_names
from .._wire.truncation import MAX_RESULT_CHARS, all_truncated, check_result_limit
from ._json_values import arguments_as_json

_BEHIND_PAUSE = "An earlier call of this reply waits for approval, so this one did not run. Call it again if needed."


class Pause(TypedDict):
    """The record of a call that waits for a decision, as plain JSON.

    Attributes:
        id: Binds a decision to this pause, and to the values that were shown.
        name: The tool's own name, also for a call through `call_tool`.
        call_id: The model's id for the call.
        arguments: The validated values that will run, with defaults. For a held call, the arguments as they were sent.
        is_held: The call needs no approval itself, and only waits behind one that does.
    """

    id: str
    name: str
    call_id: str
    arguments: dict[str, Any]
    is_held: bool


class _CallOrder:
    """When the calls of one reply may start: none before an earlier one that has paused, and few reads at once."""

    def __init__(self) -> None:
        self._first_paused_call = self._first_paused_write = math.inf
        self._read_limiters: dict[int, contextlib.AbstractAsyncContextManager[None]] = {}

    def note_pause(self, position: int, read_only: bool) -> None:
        self._first_paused_call = min(self._first_paused_call, position)
        if not read_only:
            self._first_paused_write = min(self._first_paused_write, position)

    def is_behind_pause(self, position: int, read_only: bool) -> bool:
        if read_only:  # only a read may overtake a read
            return position > self._first_paused_write
        return position > self._first_paused_call

    def read_limiter(self, limit: int) -> contextlib.AbstractAsyncContextManager[None]:
        """The semaphore of the reply's reads whose toolsets have this `max_concurrency`."""
        import asyncio

        if limit not in self._read_limiters:
            self._read_limiters[limit] = asyncio.Semaphore(limit)
        return self._read_limiters[limit]


class FrameworkReply:
    """The state that the calls of one reply share, while a framework hands them over one at a time.

    Args:
        scope: Tells this reply from others with the same call ids, in any process. It goes into `ToolCall.key`.
        is_cut_off: The model stopped early, so no call runs.
    """

    def __init__(self, scope: str | Callable[[], str] = "", *, is_cut_off: bool = False) -> None:
        self._scope = scope
        self._refusal = failures.CUT_OFF if is_cut_off else None
        self._first_batch: Batch | None = None
        self._order = _CallOrder()

    def prepare(
        self,
        toolset: Toolset,
        content: FunctionCallContent,
        position: int = 0,
        *,
        reply_id: str | None = None,
        approved: Mapping[str, Any] | None = None,
        on_progress: Callable[[ToolProgress], object] | None = None,
    ) -> "FrameworkCall":
        """Route and validate one call. Nothing runs.

        Args:
            toolset: The tools, with the run's context.
            content: The call, under its wire name.
            position: Its place among the reply's calls.
            reply_id: The provider's id for the reply, or for the call's item in it. A journal takes an equal call
                under another id for new work.
            approved: The `Pause` that the call has been approved in, of which `id` and `is_held` are enough. If the
                call has changed since, or was only held, any need for approval stays.
            on_progress: Gets what the call reports, on the thread that reports it.
        """
        calls = wire_names(toolset).route([content])
        approvals = {}
        hold_id = None
        if approved and approved["is_held"]:
            hold_id = approved["id"]
        elif approved:
            approvals = {approved["id"]: True}
            calls = decided_calls(approvals, calls, calls) or calls  # a store may have parsed the arguments' text
        batch = toolset.prepare(
            calls,
            approvals=approvals,
            on_progress=on_progress,
            scope=self._scope,
            reply_id=reply_id,
            after=self._first_batch,
            refusal=self._refusal,
        )
        self._first_batch = self._first_batch or batch
        _, policy = toolset.registry.route(calls[0].name)
        return FrameworkCall(self._order, observed(batch), position, policy, hold_id)

    def note_pause(self, position: int, read_only: bool) -> None:
        """Hold the calls after `position`, where a call has paused for a reason of the framework's own."""
        self._order.note_pause(position, read_only)


class FrameworkCall:
    """A validated call, which `FrameworkReply.prepare` makes. Ask for its `pause`, and if it has none, `run` it.

    Attributes:
        read_only: Whether it may overlap with its neighbours. For `call_tool`, the real tool decides.
    """

    MAX_RESULT_CHARS = MAX_RESULT_CHARS

    def __init__(self, order: _CallOrder, batch: Batch, position: int, policy: Policy, hold_id: str | None) -> None:
        self._order = order
        self._batch = batch
        self._position = position
        self._policy = policy
        self._hold_id = hold_id
        (self._call,) = batch.calls
        self.read_only: bool = getattr(self._call.tool, "read_only", True)  # a declaration runs nothing

    async def approve(self) -> None:
        """Approve the call without a pause, on a standing decision such as "always allow this tool"."""
        self._batch.decide({request.id: True for request in await self._batch.apending()})

    async def pause(self) -> Pause | None:
        """The record to store if the call must wait for a decision, or None if it can be run."""
        requests = await self._batch.apending()
        if not requests and not self._is_held():
            return None
        self._order.note_pause(self._position, self.read_only)
        arguments = argument_object(self._call.content.arguments)
        if requests:
            pause_id = requests[0].id
            arguments = arguments_as_json(requests[0].arguments, arguments)
        else:
            pause_id = f"held_{os.urandom(12).hex()}"
        call = self._call
        return Pause(id=pause_id, name=call.name, call_id=call.call_id, arguments=arguments, is_held=not requests)

    async def run(self, max_result_chars: int | None = MAX_RESULT_CHARS) -> FunctionResultContent:
        """Run the call through its journal and middleware. One that should have paused is refused.

        Args:
            max_result_chars: How much of the result's text to keep for the model. None is all of it.
        """
        check_result_limit(max_result_chars)
        claimed = []
        if await self._batch.apending():
            self._batch.refuse(failures.NOT_APPROVED)
        elif self._is_held():
            self._batch.refuse(_BEHIND_PAUSE)
        elif self._hold_id and self._policy.journal is None:  # a journal gives the first result again
            if used_decisions.claim({self._hold_id: None}):
                claimed.append(self._hold_id)
            else:
                self._batch.refuse(failures.DECISION_USED)
        try:
            async with self._limiter():
                (result,) = await self._batch.arun()
        finally:
            if self.result is None:
                used_decisions.release(claimed)
        return self._truncated(result, max_result_chars)

    async def deny(self, pause: Mapping[str, Any] | None, message: str) -> FunctionResultContent:
        """Take a call that the framework has denied with `message` through its middleware and into the journal."""
        if pause and self._policy.journal is None:
            used_decisions.claim({pause["id"]: None})
        self._batch.refuse(message)
        await self._batch.apending()  # this fixes the call's key in the journal
        return (await self._batch.arun())[0]

    @property
    def result(self) -> FunctionResultContent | None:
        """The result so far. A call that had started has one after a cancellation too."""
        return next(iter(self._batch.results), None)

    def _is_held(self) -> bool:
        """Whether the call would run, and must not do so before an earlier one that has paused."""
        return self._order.is_behind_pause(self._position, self.read_only) and self._batch.calls[0].refusal is None

    def _limiter(self) -> contextlib.AbstractAsyncContextManager[None]:
        if not self.read_only:
            return contextlib.nullcontext()
        return self._order.read_limiter(self._policy.max_concurrency or DEFAULT_CONCURRENCY)

    def _truncated(self, result: FunctionResultContent, limit: int | None) -> FunctionResultContent:
        (truncated,) = all_truncated([result], limit)
        is_frameworks_own = self._policy.passthrough
        if not result.is_unparsed and is_frameworks_own and is_frameworks_own(result.result):
            return result
        return truncated
