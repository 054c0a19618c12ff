"""An MCP server that hands each call to a toolset."""

import contextlib
import functools
import inspect
import json
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.caching import CacheHint
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from opentelemetry import trace

from toolbind import FunctionCallContent, Toolset
from toolbind.kit import Tools, as_toolset

from ._calls import Call, WaitingCalls
from ._content import text_block
from ._definitions import ServedTool, served_tools
from ._elicitation import approves, can_ask, question

_Context = ServerRequestContext[Any]
_ContextOf = Callable[[_Context], Mapping[str, Any] | Awaitable[Mapping[str, Any]]]
_Reply = types.CallToolResult | types.InputRequiredResult

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode

_QUESTION = "approval"
_CANNOT_ASK = "It needs approval, and the server can't ask for that through this client."


def server(tools: Tools, name: str = "toolbind", *, context: _ContextOf | None = None, **options: Any) -> Server[Any]:
    """An SDK server for the tools. Give it to `mcp.Client`, `run` it on a transport, or use `streamable_http_app()`.

    Args:
        context: Gives the `FromContext` values of one request, which are laid over the toolset's. It may be async.
        options: For the SDK's `Server`, such as `version`, `instructions` and `lifespan`.
    """
    handlers = _Handlers(as_toolset(tools), context)
    options.setdefault("get_tool_input_schema", handlers.input_schema)
    options["cache_hints"] = {"tools/list": CacheHint(), **(options.get("cache_hints") or {})}  # a dict has no defaults
    return Server(name, on_list_tools=handlers.list_tools, on_call_tool=handlers.call_tool, **options)


class _Handlers:
    def __init__(self, toolset: Toolset, context: _ContextOf | None) -> None:
        self._toolset, self._context = toolset, context
        self._tools = served_tools(toolset)
        self._waiting = WaitingCalls()

    def input_schema(self, name: str) -> Mapping[str, Any] | None:
        """Without this, the SDK lists every tool for each call over HTTP."""
        return self._tools[name].definition.input_schema if name in self._tools else None

    async def list_tools(self, ctx: _Context, params: types.PaginatedRequestParams | None) -> Any:
        return self._listing

    @functools.cached_property
    def _listing(self) -> dict[str, Any]:
        """As a dict, which saves the SDK from dumping the same models for each request."""
        listed = types.ListToolsResult(tools=[tool.definition for tool in self._tools.values()])
        return listed.model_dump(mode="json", by_alias=True, exclude_none=True, include={"tools", "result_type"})

    async def call_tool(self, ctx: _Context, params: types.CallToolRequestParams) -> _Reply:
        tool = self._tools.get(params.name)
        if tool is None:
            raise MCPError(types.INVALID_PARAMS, f"There is no tool named {params.name[:128]!r}.")
        # The toolset's span is the execution. Left as it is, the SDK's span for the request would count as another.
        trace.get_current_span().set_attribute("gen_ai.operation.name", ctx.method)

        # As text, the arguments meet the same checks as a model's do elsewhere: NaN, size, depth.
        content = FunctionCallContent(str(ctx.request_id), tool.name, _encode(params.arguments or {}))
        answer = (params.input_responses or {}).get(_QUESTION)
        resumed = self._waiting.resume(params.request_state, content, has_answer=answer is not None)
        call = resumed or Call(await self._scoped(self._context(ctx)) if self._context else self._toolset, content)
        try:
            if resumed:
                call.decide(approves(answer))
            elif request := await call.request():
                return await self._ask(ctx, tool, call, question(request))
            return tool.reply(await call.result(), ctx.protocol_version)
        except BaseException:
            call.cancel()
            raise

    async def _scoped(self, context: Mapping[str, Any] | Awaitable[Mapping[str, Any]]) -> Toolset:
        return self._toolset.scoped(context=await context if inspect.isawaitable(context) else context)

    async def _ask(self, ctx: _Context, tool: ServedTool, call: Call, form: types.ElicitRequestFormParams) -> _Reply:
        answer = None
        if can_ask(ctx):
            if ctx.protocol_version in MODERN_PROTOCOL_VERSIONS:
                asking = types.ElicitRequest(params=form)
                ticket = self._waiting.hold(call)
                return types.InputRequiredResult(input_requests={_QUESTION: asking}, request_state=ticket)
            with contextlib.suppress(MCPError):  # the client failed to ask, or the transport has no way back to it
                answer = await ctx.session.elicit_form(form.message, form.requested_schema, ctx.request_id)
        call.decide(approves(answer))
        reply = tool.reply(await call.result(), ctx.protocol_version)
        if answer is None:
            reply.content.append(text_block(_CANNOT_ASK))
        return reply
