"""A toolbind toolset as one of pydantic-ai's."""

import asyncio
import copy
import dataclasses
from typing import Any

from pydantic_ai import ApprovalRequired, RunContext, ToolFailed
from pydantic_ai.messages import ToolCallPart, ToolReturnPart
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool

from toolbind import AIFunction, AIFunctionDeclaration, FunctionCallContent, FunctionResultContent, Toolset, kit

from ._pauses import METADATA_KEY
from ._progress import ProgressEmitter
from ._reply import CurrentReply
from ._results import passes_through, return_value

_DEFAULT_RETRIES = 1


def as_toolset(
    tools: kit.Tools, *, id: str | None = None, max_result_chars: int | None = kit.FrameworkCall.MAX_RESULT_CHARS
) -> AbstractToolset[Any]:
    """A toolset, or a list of functions, for an agent's `toolsets`.

    Args:
        tools: The tools. `FromContext` reads the run's `deps`, and `FromServices[RunContext]` gives its context.
        id: pydantic-ai's id for the toolset.
        max_result_chars: How much of a result's text the model gets. None is all of it.
    """
    return ToolbindToolset(kit.as_toolset(tools), id, max_result_chars)


class _ArgumentParser:
    """Stands in for a tool's validator, and refuses nothing, since an error here would use up the run's retries."""

    def __init__(self, toolset: "ToolbindToolset", name: str) -> None:
        # A wrapper may rename a tool, and a dynamic toolset is replaced at each step, but both keep its validator.
        self.toolset, self.name = toolset, name

    def validate_json(self, input: str | bytes | bytearray, **options: Any) -> dict[str, Any]:
        if not isinstance(input, str):
            input = input.decode()
        return kit.argument_object(input)

    def validate_python(self, input: Any, **options: Any) -> Any:
        return input


class ToolbindToolset(AbstractToolset[Any]):
    """A pydantic-ai toolset that hands each call to a toolbind toolset."""

    _reply: CurrentReply | None = None
    """Keeps the run's reply alive from one call to the next."""
    _call_context: RunContext[Any] | None = None
    """The context of the run's latest call. Unlike that of a resumed run's `get_tools`, it knows the tools."""

    def __init__(self, toolset: Toolset, id: str | None, max_result_chars: int | None) -> None:
        self._toolset = kit.adapt(toolset, passthrough=passes_through)
        self._id = id
        self._max_result_chars = max_result_chars
        self._tools: dict[str, ToolsetTool[Any]] = {}
        names = kit.wire_names(toolset)
        for tool in toolset:
            name = names.wire(tool.name)
            self._tools[name] = ToolsetTool(
                toolset=self,
                tool_def=_definition(tool, name),
                max_retries=_DEFAULT_RETRIES,
                args_validator=_ArgumentParser(self, name),
            )

    @property
    def id(self) -> str | None:
        return self._id

    async def for_run(self, ctx: RunContext[Any]) -> AbstractToolset[Any]:
        return copy.copy(self)  # each run has its own `_reply` and `_call_context`

    async def __aexit__(self, *exc_info: Any) -> None:
        """Record the denials of the run's last step. No `get_tools` follows one that pauses again or fails."""
        ctx, self._call_context = self._call_context, None
        if ctx is not None:
            await _record_denials(ctx)

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        await _record_denials(ctx)  # here, since a toolset that is made anew for each step gets no other call
        _refund_unknown_tools(ctx)
        if ctx.max_retries == _DEFAULT_RETRIES:
            return dict(self._tools)
        # The agent's own limit is for the tools that raise `ModelRetry` themselves.
        return {name: dataclasses.replace(tool, max_retries=ctx.max_retries) for name, tool in self._tools.items()}

    async def call_tool(self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: Any) -> Any:
        self._reply = reply = CurrentReply.of_call(ctx)
        self._call_context = ctx
        call_id = ctx.tool_call_id or ""
        approved = None
        if ctx.tool_call_approved:
            reply.note_approval(call_id)
            approved = reply.pauses.get(call_id, ctx.tool_call_metadata)
        if approved and approved["is_held"]:  # releasing a hold doesn't answer a function that asks for approval itself
            ctx = dataclasses.replace(ctx, tool_call_approved=False)
        content = FunctionCallContent(call_id, name, kit.sent_arguments(reply.arguments(call_id, tool_args)))
        progress = ProgressEmitter(ctx)
        call = reply.calls.prepare(
            self._toolset_for(ctx),
            content,
            reply.position(call_id),
            reply_id=reply.id,
            approved=approved,
            on_progress=progress,
        )
        if pause := await call.pause():
            reply.pauses.add(pause)
            reply.note_pause(call_id, call.read_only)
            raise ApprovalRequired(dict(pause))
        result = await self._run(call, call_id, reply, progress)
        if result.is_error:
            raise ToolFailed(result.text)  # unlike `ModelRetry`, it uses up no retry
        return return_value(result)

    async def _run(
        self, call: kit.FrameworkCall, call_id: str, reply: CurrentReply, progress: ProgressEmitter
    ) -> FunctionResultContent:
        try:
            result = await call.run(self._max_result_chars)
            await progress.flush()
            return result
        except ApprovalRequired:  # the function's own
            reply.pauses.remove(call_id)
            reply.note_pause(call_id, call.read_only)
            raise
        except asyncio.CancelledError:
            # pydantic-ai keeps the results of the tasks that end despite a cancellation, and then raises it itself.
            if call.result is None or call.read_only or not _has_own_task(reply.part(call_id)):
                raise
            return call.result
        finally:
            progress.close()

    def _toolset_for(self, ctx: RunContext[Any]) -> Toolset:
        return kit.adapt(self._toolset, context=ctx.deps, service=ctx, conversation=ctx.conversation_id)

    async def record_denial(
        self, ctx: RunContext[Any], reply: CurrentReply, content: FunctionCallContent, denial: ToolReturnPart
    ) -> None:
        """Take a call that was denied in one of toolbind's pauses through its middleware and into the journal, once."""
        pause = reply.pauses.get(content.call_id)
        if pause is None or denial.metadata is not None:
            return
        denial.metadata = {METADATA_KEY: {"is_recorded": True}}
        message = denial.model_response_str()
        result = await reply.calls.prepare(self._toolset_for(ctx), content, reply_id=reply.id).deny(pause, message)
        if result.text != message:  # middleware has answered, or the journal knows that the call did run
            denial.content = return_value(result)
            denial.outcome = "denied" if result.is_error else "success"


async def _record_denials(ctx: RunContext[Any]) -> None:
    """Hand the last reply's denied calls to their toolsets, which pydantic-ai doesn't do."""
    if ctx.tool_manager is None or not ctx.tool_manager.tools:
        return
    reply = CurrentReply.of(ctx)
    for part, denial in reply.denials():
        parser = getattr(ctx.tool_manager.tools.get(part.tool_name), "args_validator", None)
        if isinstance(parser, _ArgumentParser):
            content = FunctionCallContent(part.tool_call_id, parser.name, part.args or {})
            await parser.toolset.record_denial(ctx, reply, content, denial)


def _refund_unknown_tools(ctx: RunContext[Any]) -> None:
    """Give back the retries that the last step's calls to unknown tools have used, so that a repeat ends no run."""
    last_step = ctx.tool_manager
    if last_step is not None and last_step.tools:
        for name in last_step.failed_tools.difference(last_step.tools):
            ctx.retries.pop(name, None)


def _definition(tool: AIFunctionDeclaration, name: str) -> ToolDefinition:
    definition = ToolDefinition(
        name=name,
        description=tool.description or None,
        parameters_json_schema=kit.loose_schema(tool),
        return_schema=tool.return_json_schema,
        strict=False,  # or pydantic-ai would rewrite some schemas for OpenAI's strict mode
    )
    if isinstance(tool, AIFunction):
        definition.sequential = not tool.read_only
        definition.metadata = dict(tool.additional_properties) or None
    else:
        definition.kind = "external"
    return definition


def _has_own_task(part: ToolCallPart | None) -> bool:
    """Whether the running task is this call's alone. Any other task must not lose its cancellation."""
    task = asyncio.current_task()
    return part is not None and task is not None and task.get_name() == part.tool_name
