"""Middleware for `create_agent`. It needs the langchain package."""

import dataclasses
from collections.abc import Awaitable, Callable, Iterator, Mapping
from itertools import groupby
from typing import Annotated, Any, NotRequired

import pydantic_core
from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import ExtendedModelResponse, PrivateStateAttr
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage
from langchain_core.runnables import ensure_config
from langgraph.prebuilt import ToolRuntime
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import Runtime
from langgraph.types import Command, interrupt
from pydantic import BaseModel, RootModel

from toolbind import ApprovalRequest
from toolbind.kit import run_in_thread

from ._graph import is_cut_off
from ._tool import LangChainTools, ToolbindTool, as_tools

_Request = ModelRequest[Any]
_Response = ModelResponse[Any]


class _State(AgentState[Any]):
    toolbind_requests: NotRequired[Annotated[list[dict[str, Any]], PrivateStateAttr]]
    toolbind_approvals: NotRequired[Annotated[dict[str, bool], PrivateStateAttr]]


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
        while waiting := [each for each in state.get("toolbind_requests", ()) if each["id"] not in approvals]:
            answer, ids = interrupt({"requests": waiting}), [each["id"] for each in waiting]
            decisions = answer if isinstance(answer, Mapping) else dict.fromkeys(ids, answer)
            approvals |= {key: decisions[key] is True for key in ids if key in decisions}
        # Always written, since an outer middleware may have answered in the model's place.
        return {"toolbind_requests": [], "toolbind_approvals": approvals}

    async def aafter_model(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        return self.after_model(state, runtime)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        return handler(_with_approvals(request))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        return await handler(_with_approvals(request))


def _with_requests(request: _Request, response: _Response) -> ExtendedModelResponse[Any]:
    tools = {tool.name: tool for tool in request.tools if isinstance(tool, ToolbindTool)}
    replies = [message for message in response.result if isinstance(message, AIMessage) and not is_cut_off(message)]
    requests = [
        {"id": each.id, "name": each.name, "arguments": _shown(each), "call_id": each.call_id}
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
    if isinstance(request.tool, ToolbindTool) and (approvals := request.state.get("toolbind_approvals")):
        return request.override(tool=request.tool.model_copy(update={"approvals": approvals}))
    return request


def _shown(request: ApprovalRequest) -> dict[str, Any]:
    """The validated arguments as plain JSON, which any checkpointer stores. One with no such form is shown as sent."""
    shown, sent = {}, request.call.arguments
    for name, value in request.arguments.items():
        try:
            shown[name] = pydantic_core.to_jsonable_python(_opened(value), bytes_mode="base64", inf_nan_mode="strings")
        except ValueError:
            shown[name] = sent[name] if isinstance(sent, Mapping) and name in sent else repr(value)
    return shown


def _opened(value: Any) -> Any:
    """Models as dicts of all their fields, since their own serializers may leave out or alter what will run."""
    if isinstance(value, RootModel):
        return _opened(value.root)
    if isinstance(value, BaseModel | Mapping):
        return {key: _opened(item) for key, item in (value.items() if isinstance(value, Mapping) else value)}
    if dataclasses.is_dataclass(value):
        return {field.name: _opened(getattr(value, field.name)) for field in dataclasses.fields(value)}
    return list(map(_opened, value)) if isinstance(value, list | tuple | set | frozenset | Iterator) else value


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
                {"type": "text", "text": f"[Tool output, not from the user: call {message.tool_call_id}]"},
                block,
            ]
    return message.model_copy(update={"content": kept})
