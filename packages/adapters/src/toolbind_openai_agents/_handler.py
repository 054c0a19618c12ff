"""Answering the SDK's two questions about a call: whether it needs approval, and what its result is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from agents import RunContextWrapper
from agents.tool_context import ToolContext

from toolbind import BindingError, FunctionCallContent, FunctionResultContent, ToolProgress, Toolset, kit

from . import _internals
from ._errors import as_sdk_errors
from ._ordering import in_order_of_arrival
from ._pauses import EarlierPause, follows_undecided, is_always_approved, is_approved, store_pause, stored_pause
from ._reply import CurrentReply, reply_id, scope
from ._results import tool_output


@dataclass(eq=False)
class CallHandler:
    """Takes the calls to the tool with the wire name `name` to a toolset."""

    toolset: Toolset
    name: str
    on_progress: Callable[[ToolProgress], object] | None
    max_result_chars: int | None

    async def needs_approval(self, context: RunContextWrapper[Any], parsed: dict[str, Any], call_id: str) -> bool:
        """Whether the call must pause, for its own sake or behind an earlier call."""
        with as_sdk_errors():
            if running := _internals.running_call():
                return await self._pause_if_needed(_reply_of(running), running.context)
            content = FunctionCallContent(call_id, self.name, parsed)
            return await kit.FrameworkReply().prepare(self._toolset_for(context), content).pause() is not None

    async def _pause_if_needed(self, reply: CurrentReply, context: ToolContext[Any]) -> bool:
        call_id = context.tool_call_id
        position = reply.positions[call_id]
        await reply.order.wait(position)  # an earlier write may change the context, or whether approval is needed
        async with reply.approval_lock:
            call = self._prepare(reply.calls, position, context, context.tool_arguments)
            pause = await call.pause()
        if pause is None:
            reply.prepared[call_id] = call
            return False
        store_pause(context.tool_call, pause, reply.paused)
        reply.paused.append(EarlierPause(context.qualified_tool_name, call_id, call.read_only))
        return True

    async def invoke(self, context: ToolContext[Any], arguments: str) -> Any:
        """Run a call once the earlier ones allow it, and give the output for the model."""
        running = _internals.running_call()
        with as_sdk_errors():
            if running and running.context.tool_call_id == context.tool_call_id:
                result = await self._run_in_reply(_reply_of(running), context, arguments)
            else:
                result = await self._run_alone(context, arguments)
        return tool_output(result, context)

    async def _run_in_reply(
        self, reply: CurrentReply, context: ToolContext[Any], arguments: str
    ) -> FunctionResultContent:
        position = reply.positions[context.tool_call_id]
        await reply.order.wait(position)
        call = reply.prepared.pop(context.tool_call_id, None)
        if call is None or arguments != context.tool_arguments:  # a wrapper may have changed them
            call = await self._prepare_with_decision(reply.calls, position, context, arguments)
        return await call.run(self.max_result_chars)

    async def _run_alone(self, context: ToolContext[Any], arguments: str) -> FunctionResultContent:
        async with in_order_of_arrival(context):
            call = await self._prepare_with_decision(kit.FrameworkReply(lambda: scope(context)), 0, context, arguments)
            return await call.run(self.max_result_chars)

    async def _prepare_with_decision(
        self, calls: kit.FrameworkReply, position: int, context: ToolContext[Any], arguments: str
    ) -> kit.FrameworkCall:
        """Prepare a call that the SDK runs without having asked, as it does once the call or its tool is approved."""
        if not is_approved(context):
            return self._prepare(calls, position, context, arguments)
        is_call_tool = kit.wire_names(self.toolset).wire(self._own_name(arguments)) != self.name
        if is_call_tool and is_always_approved(context):
            raise BindingError(
                f"always_approve on {self.name} would approve every tool behind it. Approve each call by itself, "
                "or offer the tool under its own name with searchable(always=[...])."
            )
        pause = stored_pause(context.tool_call)
        call = self._prepare(calls, position, context, arguments, pause)
        if pause is None and not is_call_tool:
            await call.approve()
        elif follows_undecided(context, call.read_only):
            calls.note_pause(position - 1, read_only=False)
        return call

    def _prepare(
        self,
        calls: kit.FrameworkReply,
        position: int,
        context: ToolContext[Any],
        arguments: str,
        approved: kit.Pause | None = None,
    ) -> kit.FrameworkCall:
        group_id = context.run_config.group_id if context.run_config else None
        content = FunctionCallContent(context.tool_call_id, self.name, kit.sent_arguments(arguments))
        toolset = self._toolset_for(context, group_id)
        return calls.prepare(
            toolset,
            content,
            position,
            reply_id=reply_id(context.tool_call),
            approved=approved,
            on_progress=self.on_progress,
        )

    async def record_rejection(self, context: RunContextWrapper[Any], rejection: _internals.Rejection) -> None:
        """Take a rejected call through its middleware and into the journal, so that it can't be approved later."""
        call = rejection.call
        content = FunctionCallContent(call.call_id, self.name, kit.sent_arguments(call.arguments))
        with as_sdk_errors():
            toolset = self._toolset_for(context, rejection.group_id)
            rejected = kit.FrameworkReply(scope(context)).prepare(toolset, content, reply_id=reply_id(call))
            await rejected.deny(stored_pause(call), rejection.message)

    def _toolset_for(self, context: RunContextWrapper[Any], group_id: str | None = None) -> Toolset:
        """The toolset with the run's context, and with its `group_id` as the conversation."""
        return kit.adapt(self.toolset, context=context.context, service=context, conversation=group_id)

    def is_read_only(self, arguments: str) -> bool:
        """Whether a call may overlap with others. For `call_tool`, the tool that the arguments name decides."""
        name = self._own_name(arguments)
        return name not in self.toolset or getattr(self.toolset[name], "read_only", True)

    def _own_name(self, arguments: str) -> str:
        """The name of the tool that a call with these arguments runs."""
        (routed,) = kit.wire_names(self.toolset).route([FunctionCallContent("", self.name, arguments)])
        return routed.name


def handler_of(tool: object) -> CallHandler | None:
    """The handler of one of toolbind's tools, or None for any other."""
    for attribute in ("needs_approval", "on_invoke_tool"):  # the application may have replaced either function
        owner = getattr(getattr(tool, attribute, None), "__self__", None)
        if isinstance(owner, CallHandler):
            return owner
    return None


def _reply_of(running: _internals.RunningCall) -> CurrentReply:
    """The state of the reply that a call belongs to. The first call to ask makes it."""
    executor = running.executor
    if "reply" not in executor.state:
        read_only = {}
        for position, (tool, call) in enumerate(executor.tool_runs()):
            if handler := handler_of(tool):
                read_only[position] = handler.is_read_only(call.arguments)
        executor.state["reply"] = CurrentReply(executor, running.context, read_only)
    reply: CurrentReply = executor.state["reply"]
    return reply
