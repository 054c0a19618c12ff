"""The calls of one reply: all are validated and approved before any of them runs."""

from __future__ import annotations

import functools
from collections.abc import AsyncGenerator, Callable, Container, Coroutine, Generator, Iterable, Mapping
from itertools import takewhile
from typing import Any, TypedDict

from .._concurrency.coroutines import run_inline
from .._data.cancellation import CancellationToken
from .._data.content import FunctionCallContent, FunctionResultContent
from .._data.errors import ApprovalRequired, BindingError, JournalError, OperationCancelled
from .._data.run import ApprovalRequest, Decision, ToolProgress
from .._functions.call import ToolCall
from .._functions.function import AIFunction
from . import failures, tracing
from .batch_approval import BatchApproval
from .batch_context import BatchContext
from .journalling import run_once
from .middleware import MiddlewareChain
from .pipeline import CallPipeline
from .policy import DEFAULT_CONCURRENCY, Policy, Routes
from .validated import ValidatedArguments


class BatchOptions(TypedDict, total=False):
    """What an adapter may say about a batch."""

    on_progress: Callable[[ToolProgress], object] | None
    """Gets what calls report, on the thread that reports it."""
    scope: str | Callable[[], str]
    """Tells this reply from any other whose calls have the same ids and arguments. It goes into `ToolCall.key`."""
    reply_id: str | None
    """The reply's own id, if known. A journal takes equal calls under another id for new work."""
    is_replayed: bool
    """The replies are in the journal too, so every worker must go on from the same results."""
    after: Batch | None
    """An earlier batch of the same run. No call starts while one of its writes still runs after a timeout."""
    refusal: str | None
    """Refuse every call with this text, as when the reply was cut off. Middleware still sees them."""
    skip: Container[int]
    """The positions of the calls that have been answered already, or will be by someone else."""
    offered: Iterable[str]
    """The tools' names as the model knows them, for the answer to an unknown call."""
    shown_requests: dict[str, str] | None
    """For approvers that pause a framework. The batch notes here what it shows them. Keep it, and give it to the batch
    that resumes the calls, which then runs those very values."""
    id_suffix: Callable[[], str]
    """Tells this batch's approval ids from those of an identical batch earlier in the conversation."""


class Batch:
    """Calls that have been routed and validated, and have opened nothing. `Toolset.prepare` makes one. It runs once."""

    _approval: BatchApproval | None = None
    _is_ready = True
    """It waits for no decision, and has all its services."""
    _has_started = False
    _has_final_keys = False

    def __init__(
        self,
        routes: Routes,
        contents: Iterable[FunctionCallContent],
        approvals: Mapping[str, Decision] | None,
        cancellation: CancellationToken | None,
        options: BatchOptions,
    ) -> None:
        contents = routes.unwrap_all(contents)
        self.context = context = BatchContext(contents, cancellation, options)
        self._calls: list[CallPipeline] = []
        for position, content in enumerate(contents):
            if position in options.get("skip", ()):
                continue
            tool, policy = routes.route(content.name)
            if options.get("is_replayed") and policy.journal is None:
                policy = _with_journal(policy, routes)
            refusal = options.get("refusal")
            if not refusal and not isinstance(tool, AIFunction):
                refusal = routes.not_runnable(content.name, options.get("offered"))
            call = CallPipeline(context, position, content, tool, policy, refusal)
            self._calls.append(call)
            if not call.is_ready():
                self._is_ready = False
        if not self._is_ready and any(call.rules for call in self._calls):
            self._approval = BatchApproval(self._calls, context, approvals or {})

    def pending(self) -> list[ApprovalRequest]:
        """The requests that wait for a decision, as no approver covers them. It asks predicates, and runs nothing."""
        return run_inline(self._pending(is_async=False))

    async def apending(self) -> list[ApprovalRequest]:
        """`pending`, from async code."""
        return await self._pending(is_async=True)

    def decide(self, approvals: Mapping[str, Decision]) -> None:
        """Give decisions on pending requests, by their ids."""
        if self._approval:
            self._approval.add(approvals)

    def refuse(self, message: str) -> None:
        """Answer every valid call with this text, and run none. Middleware sees them with their validated arguments."""
        for call in self._calls:
            if call.will_run:
                call.refuse(message)
        self._approval = None

    @property
    def calls(self) -> list[ToolCall]:
        """The calls as middleware would see them now."""
        return [call.tool_call(call.attempt) for call in self._calls]

    def run(self) -> list[FunctionResultContent]:
        """Run the calls one after another, and give their results. Raises `ApprovalRequired` if any is pending."""
        for _ in self.run_each():
            pass
        return self.results

    def run_each(self) -> Generator[FunctionResultContent, None, None]:
        """`run`, giving each result as it comes."""
        if not self._start():
            run_inline(self._get_ready(is_async=False))
        try:
            for call in self._calls:
                run_inline(self._run(call, is_async=False))
                assert call.result
                yield call.result
            self.context.raise_if_cancelled()
        except BaseException as error:
            self._stopped_by(error)
            raise

    async def arun(self) -> list[FunctionResultContent]:
        """`run`, from async code. Neighbouring calls to `read_only` functions run at the same time."""
        if not self._start():
            await self._get_ready(is_async=True)
        try:
            if len(self._calls) == 1:
                await self._run(self._calls[0], is_async=True)
            else:
                for group in self._groups():
                    await self._run_group(group)
            self.context.raise_if_cancelled()
        except BaseException as error:
            self._stopped_by(error)
            raise
        return self.results

    async def arun_groups(
        self, on_result: Callable[[FunctionResultContent], object] | None = None
    ) -> AsyncGenerator[None, None]:
        """`arun`, a group of calls at each step: one that writes, or neighbours that only read."""
        if not self._start():
            await self._get_ready(is_async=True)
        try:
            for group in self._groups():
                await self._run_group(group, on_result)
                yield
            self.context.raise_if_cancelled()
        except BaseException as error:
            self._stopped_by(error)
            raise

    @property
    def results(self) -> list[FunctionResultContent]:
        """The results so far, in the calls' order. After an interruption, a call that it cut short says so."""
        calls: Iterable[CallPipeline] = self._calls
        if self._calls and self._is_replayed(self._calls[0]):
            # A gap would be filled later, in another order than a replay's. The journal has the results beyond it.
            calls = takewhile(lambda call: call.result, calls)
        return [call.result for call in calls if call.result]

    def _is_replayed(self, call: CallPipeline) -> bool:
        """Whether a loop's journal has the call, so that every worker must go on from the same result."""
        return bool(call.journal and self.context.options.get("is_replayed"))

    async def _pending(self, is_async: bool) -> list[ApprovalRequest]:
        reply_id = self.context.options.get("reply_id")
        if reply_id and not self._has_final_keys:
            await self._distinguish_from_earlier_replies(reply_id, is_async)
        if self._approval is None:
            return []
        return await self._approval.pending(is_async)

    async def _distinguish_from_earlier_replies(self, reply_id: str, is_async: bool) -> None:
        """Put the reply's id into the key of each call that equals one of an earlier reply.

        Some servers use the same call ids in every reply. The id isn't in every key, since a stored message lacks it.
        """
        for call in self._calls:
            if call.journal and await call.journal.put(f"first:{call.key()}", reply_id, is_async) != reply_id:
                self.context.set_apart(call.position, reply_id)
        self._has_final_keys = True

    async def _get_ready(self, is_async: bool) -> None:
        """Approve, and find the services. Nothing runs unless all of this passes."""
        if requests := await self._pending(is_async):
            raise ApprovalRequired(requests)
        if self._approval:
            await self._approval.ask_approvers(is_async)
        for call in self._calls:
            if type(call.attempt) is ValidatedArguments:
                try:
                    call.attempt.invocation.find_services()
                except BindingError:
                    raise
                except Exception as error:
                    call.attempt = call.failure(error)
        self._is_ready = True
        if self._approval:
            self._approval.use_decisions()

    def _start(self) -> bool:
        """Mark the batch as started, and say whether it is ready to run."""
        if self._has_started and self._is_ready:
            raise RuntimeError("A batch runs once. Prepare another.")
        self._has_started = True
        return self._is_ready

    async def _run(self, call: CallPipeline, is_async: bool) -> None:
        """Give `call` its result, through its journal and its middleware."""
        context = self.context
        context.raise_if_cancelled()
        if call.journal is None:
            call.result = await _through_middleware(call, is_async)
        else:
            await run_once(call, functools.partial(_through_middleware, call, is_async), is_async)
        if context.writes.cancellation:  # it was put off until the result was safe
            cancellation, context.writes.cancellation = context.writes.cancellation, None
            raise cancellation

    def _groups(self) -> list[list[CallPipeline]]:
        """The calls in order, with neighbours that may run at the same time together."""
        groups: list[list[CallPipeline]] = []
        can_join = False
        for call in self._calls:
            can_overlap = not call.will_run or call.tool.read_only
            if can_join and can_overlap:
                groups[-1].append(call)
            else:
                groups.append([call])
            can_join = can_overlap
        return groups

    async def _run_group(self, group: list[CallPipeline], on_result: Callable[[Any], object] | None = None) -> None:
        queue = iter(group)

        async def work() -> None:
            for call in queue:
                await self._run(call, is_async=True)
                if on_result:
                    on_result(call.result)

        width = min(len(group), *(call.policy.max_concurrency or DEFAULT_CONCURRENCY for call in group))
        if width == 1:
            return await work()
        import asyncio

        for outcome in await asyncio.gather(*(work() for _ in range(width)), return_exceptions=True):
            if outcome is not None:
                raise outcome

    def _stopped_by(self, error: BaseException) -> None:
        """Answer the calls that were cut short, so that they never run again, and leave the others to be resumed."""
        self.context.writes.cancellation = None
        for call in self._calls:
            if call.result is not None or not call.has_run or call.is_suspended:
                continue
            # A replay runs such a call again, so resuming must too, or the two would go on from different histories.
            if not (self._is_replayed(call) and (call.tool.read_only or call.tool.idempotent)):
                call.result = call.error_result(failures.INTERRUPTED)
        if self._approval:
            self._approval.release_unused()
        if isinstance(error, OperationCancelled | BindingError | JournalError) or not isinstance(error, Exception):
            error.results = self.results  # type: ignore[attr-defined]


def _through_middleware(call: CallPipeline, is_async: bool) -> Coroutine[Any, Any, FunctionResultContent]:
    middleware = call.policy.middleware
    if trace := tracing.configured():
        middleware = (trace, *middleware)
    if middleware:
        return MiddlewareChain(call, middleware, is_async).run()
    return call.execute(call.attempt, is_async)


def _with_journal(policy: Policy, routes: Routes) -> Policy:
    """`policy` in the journal of the loop's replies. A result that changed on a replay would make new work."""
    journalled = routes.journalled()
    if journalled is None:
        return policy
    return journalled.only_journal().over(policy)
