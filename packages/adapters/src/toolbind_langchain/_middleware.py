"""Middleware for `create_agent`. It needs the langchain package."""

import logging
from collections.abc import Awaitable, Callable, Iterator, Mapping
from itertools import groupby
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import ExtendedModelResponse, PrivateStateAttr
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage
from langchain_core.runnables import ensure_config
from langgraph.prebuilt import ToolRuntime
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import Runtime
from langgraph.types import Command, interrupt

from toolbind.kit import output_label, run_in_thread

from ._graph import is_cut_off
from ._shown import restored, shown
from ._tool import LangChainTools, ToolbindTool, as_tools

_Request = ModelRequest[Any]
_Response = ModelResponse[Any]


class _State(AgentState[Any]):
    toolbind_requests: NotRequired[Annotated[list[dict[str, Any]], PrivateStateAttr]]
    toolbind_approvals: NotRequired[Annotated[dict[str, bool], PrivateStateAttr]]
    toolbind_approved: NotRequired[Annotated[list[dict[str, Any]], PrivateStateAttr]]


class ApprovalMiddleware(AgentMiddleware[_State, Any, Any]):
    """Pauses the agent with an interrupt when a call needs approval, before any call of that reply has run.

    The interrupt's value is `{"requests": [{"id", "name", "arguments", "call_id"}]}`. Resume with
    `Command(resume={id: True or False})`, or with one bool for all of them.

    Args:
        tools: Tools to add to the agent. Those that it has already are covered without being named here.
    """

    state_schema = _State

    def __init__(self, tools: LangChainTools = ()) -> None:
        self.tools = as_tools(tools)

    # The requests are stored along with the model's reply. The node that pauses runs again on resuming, and working
    # them out there would let a predicate that has changed its mind drop a refusal.

    def wrap_model_call(
        self, request: _Request, handler: Callable[[_Request], _Response]
    ) -> ExtendedModelResponse[Any]:
        return _with_requests(request, handler(request))

    async def awrap_model_call(
        self, request: _Request, handler: Callable[[_Request], Awaitable[_Response]]
    ) -> ExtendedModelResponse[Any]:
        return await run_in_thread(_with_requests, request, await handler(request))  # a predicate may block

    def after_model(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        approvals: dict[str, bool] = {}
        requests = state.get("toolbind_requests", ())
        while waiting := [each for each in requests if each["id"] not in approvals]:
            answer, ids = interrupt({"requests": waiting}), [each["id"] for each in waiting]
            decisions = answer if isinstance(answer, Mapping) else dict.fromkeys(ids, answer)
            approvals |= {key: decisions[key] is True for key in ids if key in decisions}
        approved = [each for each in requests if approvals[each["id"]]]
        # Always written, since an outer middleware may have answered in the model's place.
        return {"toolbind_requests": [], "toolbind_approvals": approvals, "toolbind_approved": approved}

    async def aafter_model(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        return self.after_model(state, runtime)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        return handler(_with_approvals(request))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        may_block = request.state.get("toolbind_approved")  # predicates are asked again
        return await handler(await run_in_thread(_with_approvals, request) if may_block else _with_approvals(request))


def _with_requests(request: _Request, response: _Response) -> ExtendedModelResponse[Any]:
    tools = {tool.name: tool for tool in request.tools if isinstance(tool, ToolbindTool)}
    replies = [message for message in response.result if isinstance(message, AIMessage) and not is_cut_off(message)]
    requests = [
        {"id": each.id, "name": each.name, "arguments": shown(each), "call_id": each.call_id}
        for reply in replies
        for call in reply.tool_calls
        if call["name"] in tools
        for each in tools[call["name"]].pending(call, _tool_runtime(request, call["id"]))
    ]
    # Decisions are cleared with every reply, so that they hold for one batch alone.
    return ExtendedModelResponse(response, Command(update={"toolbind_requests": requests, "toolbind_approvals": {}}))


def _tool_runtime(request: _Request, call_id: str | None) -> ToolRuntime[Any, Any]:
    """Stands in for the one that `ToolNode` will make, so that the call's parameters can be bound."""
    runtime = request.runtime
    return ToolRuntime(request.state, runtime.context, ensure_config(), runtime.stream_writer, call_id, runtime.store)


def _with_approvals(request: ToolCallRequest) -> ToolCallRequest:
    """The request with its decision, and with arguments that give the very values that were approved."""
    tool, call, approvals = request.tool, request.tool_call, request.state.get("toolbind_approvals")
    if not (isinstance(tool, ToolbindTool) and approvals):
        return request
    approved = request.state.get("toolbind_approved", ())
    seen = {each["id"]: each["arguments"] for each in approved if each["call_id"] == (call["id"] or "")}
    for now in tool.pending(call, request.runtime) if seen else ():
        if now.id in seen and shown(now) != (wanted := seen[now.id]):
            keys = _aliases(now.arguments, tool.function.json_schema.get("properties", {}))
            call = {**call, "args": restored(call["args"], wanted, now.arguments, keys)}
            approvals = {each.id: shown(each) == wanted for each in tool.pending(call, request.runtime)}
            if not all(approvals.values()):
                logging.getLogger("toolbind").warning(
                    "The tool %r did not run, since its arguments no longer give the approved values.", now.name
                )
    return request.override(tool=tool.model_copy(update={"approvals": approvals}), tool_call=call)


def _aliases(names: Mapping[str, Any], keys: Mapping[str, Any]) -> dict[str, str]:
    """An approver sees parameters under their names, and the schema has them in the same order under their aliases."""
    renamed = (name for name in names if name not in keys)
    return dict(zip(renamed, (key for key in keys if key not in names), strict=False))


class MediaMiddleware(AgentMiddleware[AgentState[Any], Any, Any]):
    """For models whose tool messages are text only, such as OpenAI's on Chat Completions.

    Images and files follow in one user message after the tool messages. The agent's state stays as it is.
    """

    def wrap_model_call(self, request: _Request, handler: Callable[[_Request], Any]) -> Any:
        return handler(request.override(messages=list(_media_moved(request.messages))))

    async def awrap_model_call(self, request: _Request, handler: Callable[[_Request], Any]) -> Any:
        return await handler(request.override(messages=list(_media_moved(request.messages))))


def _media_moved(messages: list[AnyMessage]) -> Iterator[AnyMessage]:
    for _, group in groupby(messages, lambda message: isinstance(message, ToolMessage)):
        moved: list[Any] = []
        for message in group:
            yield _text_only(message, moved) if isinstance(message, ToolMessage) else message
        if moved:
            yield HumanMessage(moved)


def _text_only(message: ToolMessage, moved: list[Any]) -> ToolMessage:
    if isinstance(message.content, str):
        return message
    kept: list[Any] = []
    for block in message.content:
        if isinstance(block, str) or block.get("type") not in ("image", "image_url", "file"):
            kept.append(block)
        elif block["type"] == "file" and "url" in block:  # Chat Completions takes no link to a file
            kept.append({"type": "text", "text": f"[file at {block['url']}]"})
        else:
            kept.append({"type": "text", "text": "[An attachment follows in the next user message.]"})
            moved += [
                {"type": "text", "text": output_label(message.tool_call_id)},
                block,
            ]
    return message.model_copy(update={"content": kept})
