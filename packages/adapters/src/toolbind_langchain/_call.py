"""One call from LangChain, as a batch of one."""

import contextvars
import json
import logging
from collections.abc import Mapping
from typing import Any, NamedTuple

from langchain_core.messages import ToolMessage
from langchain_core.runnables.config import var_child_runnable_config

from toolbind import (
    ApprovalRequest,
    CancellationToken,
    Deny,
    FunctionCallContent,
    FunctionResultContent,
    Toolset,
)
from toolbind.kit import Batch, WireNames, adapt

from ._content import to_blocks
from ._graph import RunServices, is_tool_runtime, passes_through, progress_writer
from ._reply import ReplyInState


class ToolRoute(NamedTuple):
    """Where the calls to one LangChain tool go."""

    toolset: Toolset
    names: WireNames
    name: str
    wire_name: str
    read_only: bool
    has_journal: bool
    approvals: Mapping[str, bool | Deny] | None = None


def for_langchain(toolset: Toolset) -> Toolset:
    """A copy of `toolset` that has the `RunnableConfig` service, and lets LangChain's own values through."""
    return adapt(toolset.scoped(services=RunServices()), passthrough=_note_passthrough)


def deny_without_approver(toolset: Toolset) -> Toolset:
    """A copy of `toolset` that denies a call where it would pause, since a tool alone can't pause its whole reply."""
    return adapt(toolset, approve=_deny_and_warn)


def _deny_and_warn(request: ApprovalRequest) -> bool:
    logging.getLogger("toolbind").warning(
        "The tool %r needs approval and nobody was asked, so it did not run. "
        "Give the toolset an approver, or the agent an ApprovalMiddleware, after any middleware that adds tools.",
        request.name,
    )
    return False


_current_call: contextvars.ContextVar["LangChainCall | None"] = contextvars.ContextVar("toolbind_call", default=None)


def _note_passthrough(value: object) -> bool:
    """`passes_through`, noted on the running call. That spares `output` from parsing every other result to find out."""
    if not passes_through(value):
        return False
    if call := _current_call.get():
        call.may_be_passthrough = True
    return True


class LangChainCall:
    """A call that waits for no other. `runtime` is LangGraph's `ToolRuntime` or `Runtime`, or None outside a graph."""

    may_be_passthrough = False
    _reply: ReplyInState | None = None
    _occurrence: int | str = 0
    """Tells the call from equal ones that have the same id, in the same reply."""
    _shown_requests: dict[str, str] | None = None

    def __init__(self, route: ToolRoute, arguments: Any, call_id: str | None, runtime: Any = None) -> None:
        self._route = route
        self._id = call_id
        self._runtime = runtime
        if runtime is not None:
            self._reply = ReplyInState(getattr(runtime, "state", None), call_id)
        self._content = FunctionCallContent(call_id or "", route.name, arguments)

    def run(self) -> Any:
        return self.output(self.prepare().run()[0])

    async def arun(self) -> Any:
        return self.output((await self.prepare().arun())[0])

    def prepare(self, after: Batch | None = None, refusal: str | None = None) -> Batch:
        """The call as a batch, with the run's context, services, stream and conversation."""
        _current_call.set(self)  # LangChain gives each call a context of its own
        toolset = self._route.toolset
        on_progress = None
        if self._runtime is not None:
            services = RunServices(self._runtime) if is_tool_runtime(self._runtime) else None
            toolset = adapt(toolset.scoped(services=services), context=self._runtime.context)
            on_progress = progress_writer(self._runtime)
        self._configurable = (var_child_runnable_config.get() or {}).get("configurable", {})
        if self._route.has_journal:
            toolset = adapt(toolset, conversation=self._thread_id())
        return toolset.prepare(
            self._route.names.route([self._content]),
            approvals=self._route.approvals,
            cancellation=cancellation_in(self._configurable),
            on_progress=on_progress,
            scope=self.scope,
            after=after,
            refusal=refusal,
            shown_requests=self._shown_requests,
        )

    def _thread_id(self) -> str | None:
        thread_id = self._configurable.get("thread_id")
        if thread_id is None:
            return None
        return str(thread_id)

    def scope(self) -> str:
        """Text that is the same whenever and wherever this call is resumed, and differs in any other turn or thread."""
        return json.dumps([self._thread_id(), *self._place_in_graph(), self._occurrence], default=str)

    def _place_in_graph(self) -> list[Any]:
        if self._reply is None:
            return []
        execution = self._runtime.execution_info
        if execution is None:
            return [self._reply.identity()]
        if self._reply.has_id and execution.thread_id is not None:
            # Not the checkpoint's id, which changes if the state is edited, or if a crash lost the checkpoint.
            return [execution.checkpoint_ns.rpartition("|")[0], self._reply.identity()]
        return [execution.task_id, self._reply.identity()]

    def output(self, result: FunctionResultContent) -> Any:
        """The result as a `ToolMessage`, or bare for a call with no id, as LangChain expects."""
        contents = result.contents
        if contents is not None:
            blocks, left_out = to_blocks(contents)
            if self._id is None:
                return blocks
            return ToolMessage(blocks, tool_call_id=self._id, name=self._route.wire_name, artifact=left_out or None)
        if self._id is None or (self.may_be_passthrough and passes_through(result.result)):
            return result.result
        status = "error" if result.is_error else "success"
        return ToolMessage(result.text, tool_call_id=self._id, name=self._route.wire_name, status=status)


def cancellation_in(configurable: Mapping[str, Any]) -> CancellationToken | None:
    """The token that the caller has put in the run's config, if any."""
    token = configurable.get("cancellation")
    if isinstance(token, CancellationToken):
        return token
    return None
