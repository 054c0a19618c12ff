"""A call in a graph: it waits for the reply's earlier calls, and isn't repeated when the graph resumes."""

import asyncio
import contextlib
import contextvars
import dataclasses
import sys
from collections.abc import Generator, Hashable, Iterator
from concurrent.futures import Future
from typing import Any

from langchain_core.messages import ToolCall
from langchain_core.runnables.config import var_child_runnable_config

from toolbind import FunctionResultContent
from toolbind.kit import CUT_OFF, Batch, adapt, has_journal, outlast_cancellation

from ._call import LangChainCall, ToolRoute, cancellation_in
from ._call_locator import CallLocator, send_index
from ._graph import passes_through, require_field
from ._ordering import Admission, ExpectedCall
from ._pregel_loop import checkpoint_write, is_plain_tool_node, keep_run_open, store_answers
from ._reply import ReplyInState
from ._scratchpad import CallScratchpad
from ._shown_requests import kept_requests
from ._step_cache import CallRecord, step_cache
from ._stored_results import StoredResult

OUT_OF_ORDER = "An earlier call of this reply has not run yet, so this one did not run."
_RUN_STOPPED = "The run has stopped, so this call did not run."

_enclosing_step: contextvars.ContextVar[Hashable] = contextvars.ContextVar("toolbind_step", default=None)


class GraphCall(LangChainCall):
    """A call in a graph, whose approver may pause the run."""

    _scratchpad: CallScratchpad

    @property
    def _is_journalled(self) -> bool:
        route = self._route
        return route.has_journal and has_journal(route.toolset, route.names.route([self._content])[0])

    def _allow_for_journal(self, owner: str, position: int) -> None:
        """Keep the node's other interrupts and subgraphs in step, although a journal may skip this call's."""
        self._scratchpad.prepare_for_journal(owner, position)
        self._route = self._route._replace(toolset=adapt(self._route.toolset, middleware=[self._after_approval]))

    def _after_approval(self, call: object) -> Generator[Any, Any, None]:
        """Middleware that marks the answers which an approver asked for."""
        self._scratchpad.mark_answers_used()
        yield call

    @contextlib.contextmanager
    def _keeping_shown_requests(self) -> Iterator[None]:
        execution = self._runtime.execution_info
        if execution is None or execution.thread_id is None:
            yield
            return
        owner = f"{execution.task_id} {self._occurrence}"
        with kept_requests(var_child_runnable_config.get() or {}, owner) as self._shown_requests:
            yield


class NodeCall(GraphCall):
    """A call that a node's own code makes. The node may hold a whole conversation, in which ids repeat."""

    def __init__(self, route: ToolRoute, arguments: Any, call_id: str | None, runtime: Any) -> None:
        super().__init__(route, arguments, call_id, runtime)
        require_field(runtime, "execution_info")
        config = var_child_runnable_config.get() or {}
        self._scratchpad = CallScratchpad(config)
        if execution := runtime.execution_info:
            step = step_cache.acquire(execution.task_id)
            attempt = (execution.node_first_attempt_time, execution.node_attempt)
            self._occurrence = step.count((attempt, call_id, route.name))
            earlier_calls = step.count(attempt)
            step_cache.release(execution.task_id)
            if call_id and self._is_journalled:  # a journal doesn't know a call with no id when it comes again
                position = earlier_calls - 1  # so the first keeps LangGraph's numbers, under which it may be stored
                self._allow_for_journal(f"{call_id} {route.name} {self._occurrence}", position)
                var_child_runnable_config.set(self._scratchpad.installed_in(config))

    def run(self) -> Any:
        with self._keeping_shown_requests():
            output = super().run()
        self._scratchpad.mark_answers_used()
        return output

    async def arun(self) -> Any:
        with self._keeping_shown_requests():
            output = await super().arun()
        self._scratchpad.mark_answers_used()
        return output


class ToolNodeCall(GraphCall):
    """A call that a `ToolNode` makes, by itself or for `create_agent`."""

    _reply: ReplyInState
    _result: FunctionResultContent | None = None
    """A result that the call gets without running."""
    _refusal: str | None = None
    _record: CallRecord | None = None
    """Where the result is to be kept, if the step can run again."""
    _batch: Batch | None = None

    def __init__(self, route: ToolRoute, arguments: Any, call_id: str | None, runtime: Any) -> None:
        super().__init__(route, arguments, call_id, runtime)
        require_field(runtime, "tools")
        self._execution = runtime.execution_info
        self._scratchpad = CallScratchpad(runtime.config)
        if self._execution is None:  # the `ToolNode` was invoked outside a graph
            self._task_id = None
            self._attempt = 0
            self._step_key: Hashable = (id(runtime.state), self._reply.identity())
        else:
            self._task_id = self._execution.task_id
            self._attempt = self._execution.node_attempt
            # A copy of a thread has the same checkpoint ids, and may be another user's.
            self._step_key = (self._execution.thread_id, self._execution.checkpoint_id, self._reply.identity())

    def run(self) -> Any:
        with self._in_queue(), self._keeping_shown_requests():
            for future in self._prerequisites(is_async=False):
                future.result()
            return self.output(self._result or self._prepare_batch().run()[0])

    async def arun(self) -> Any:
        try:
            with self._in_queue(), self._keeping_shown_requests():
                for future in self._prerequisites(is_async=True):
                    if not future.done():
                        await asyncio.wrap_future(future)
                    future.result()
                return self.output(self._result or (await self._prepare_batch().arun())[0])
        except asyncio.CancelledError:
            self._step.store_results()
            # A `ToolNode` ends with the first of its calls that does, and must not while a write goes on.
            for write in self._queue.running_writes(self._task_id):
                await outlast_cancellation(write)
            raise

    @contextlib.contextmanager
    def _in_queue(self) -> Iterator[None]:
        """Join the reply's queue, and at the end leave it, with the call's result recorded."""
        if _enclosing_step.get() == self._step_key:  # a tool that runs a ToolNode must not wait for itself
            self._step_key = (self._step_key, id(self))
        _enclosing_step.set(self._step_key)
        self._step = step_cache.acquire(self._step_key)
        self._join_queue()
        error = None
        try:
            yield
        except BaseException as raised:
            error = raised
            raise
        finally:
            self._record_result(error)
            # A cancelled call is over, and the later ones are cancelled too unless only this one was meant.
            is_unfinished = error is not None and not isinstance(error, asyncio.CancelledError)
            self._queue.leave(self._queued, is_unfinished=is_unfinished, pauses=passes_through(error))
            step_cache.release(self._step_key)

    def _join_queue(self) -> None:
        locator = CallLocator(self._runtime)
        self._queue = self._step.queue(locator.run_identity, self._attempt, self._expected_calls)
        positions = self._queue.positions_of(self._id)
        if len(positions) > 1:
            calls = [call for call, _ in self._calls_to_order()]
            positions = [at for at in positions if self._is_equal_to(calls[at])] or positions
        self._queued = self._queue.join(positions, self._route.read_only, self._task_id, locator)
        if not self._reply.calls:
            self._occurrence = self._step.count((id(self._queue), self._task_id, self._id, self._route.name))
        elif len(positions) > 1:
            index = send_index(self._runtime.config)
            self._occurrence = self._queued.position if index is None else index

    def _is_equal_to(self, call: ToolCall) -> bool:
        return call["name"] == self._route.wire_name and call["args"] == self._content.arguments

    def _calls_to_order(self) -> Iterator[tuple[ToolCall, ToolRoute | None]]:
        """The reply's calls that may come to the queue, with their routes.

        Those to LangChain's own tools don't. One to a tool that the node lacks may, if middleware supplies that tool.
        """
        tools = {tool.name: tool for tool in self._runtime.tools}
        for call in self._reply.unanswered():
            route = getattr(tools.get(call["name"]), "route", None)
            if isinstance(route, ToolRoute):
                yield call, route
            elif call["name"] not in tools and not is_plain_tool_node(self._runtime.config):
                yield call, None

    def _expected_calls(self) -> list[ExpectedCall]:
        return [
            ExpectedCall(call["id"], read_only=route is not None and route.read_only, is_certain=route is not None)
            for call, route in self._calls_to_order()
        ]

    def _prerequisites(self, is_async: bool) -> Iterator[Future[Any]]:
        """What the call must wait for. After the last of them, it may have a `_result` or a `_refusal`."""
        if self._reply.is_cut_off:
            self._refusal = CUT_OFF
            return
        if is_async and self._can_resume and not keep_run_open(self._runtime.config, self._task_id, self._queued.ended):
            self._result = FunctionResultContent(self._content.call_id, _RUN_STOPPED, is_error=True)
            return
        yield self._queued.admission
        if token := cancellation_in(self._runtime.config.get("configurable", {})):
            token.raise_if_cancelled()
        match self._queued.admission.result():
            case Admission.POSTPONE:
                store_answers(self._runtime.config, self._task_id)
                raise sys.modules["langgraph.errors"].GraphInterrupt()  # with no question of its own
            case Admission.SKIP:
                self._result = FunctionResultContent(self._content.call_id, OUT_OF_ORDER, is_error=True)
            case Admission.REFUSE:
                self._refusal = OUT_OF_ORDER
                # Under a key of its own, so that a journal won't give the refusal if the step runs again.
                self._occurrence = f"refused {self._occurrence}"
            case Admission.RUN if self._can_resume:
                if self._route.has_journal and not self._route.read_only:
                    write = checkpoint_write(self._runtime.config, is_async)
                    if write is not None:
                        yield write
                yield from self._claim()

    def _claim(self) -> Iterator[Future[Any]]:
        """Take the result that the call had in another run of this step, or else the right to run it."""
        while self._result is None:
            key = (self._task_id, self._id, self._queued.position, self._occurrence)
            is_first_here = not self._step.has_record(key)
            record, is_new = self._step.claim(key, self._content, self._queue)
            stored = StoredResult(self._runtime.config, self._task_id, key, record)
            if is_new and not (is_first_here and stored.restore()):
                record.increments = self._scratchpad.increments
                stored.store_if_stopped(self._is_plain_read or self._is_journalled)
                self._record = record
                return
            yield record.result
            self._result = record.result.result()
            if self._result is not None:
                self.may_be_passthrough = True
                self._scratchpad.advance(record.increments)

    @property
    def _can_resume(self) -> bool:
        return self._execution is not None and self._execution.thread_id is not None

    @property
    def _is_plain_read(self) -> bool:
        """Whether the call can simply be made again: it only reads, and uses up no decision."""
        return self._route.read_only and not self._route.approvals

    def _prepare_batch(self) -> Batch:
        if self._record:
            if self._is_journalled:
                self._allow_for_journal(f"{self._id} {self._occurrence}", self._queued.position)
            var_child_runnable_config.set(self._scratchpad.installed_in(var_child_runnable_config.get() or {}))
            config = self._scratchpad.installed_in(self._runtime.config)
            self._runtime = dataclasses.replace(self._runtime, config=config)
        self._batch = self.prepare(self._step.first_batch, self._refusal)
        return self._batch

    def _record_result(self, error: BaseException | None) -> None:
        if self._record is None:
            return
        result = None
        is_retried = error is not None and self._is_plain_read
        if self._batch and self._batch.results and not is_retried:
            result = self._batch.results[0]
            self._record.is_refused = result.is_error and result.text == self._batch.calls[0].refusal
            if error is None:
                self._scratchpad.mark_answers_used()
            if result.exception:  # its traceback holds the whole run
                result = FunctionResultContent(result.call_id, result.text, is_error=result.is_error)
        self._record.result.set_result(result)
