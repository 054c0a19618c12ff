"""What a LangGraph run gives a tool. LangGraph is optional, and whoever runs a graph has imported it."""

import dataclasses
import sys
from collections.abc import Hashable, Mapping
from typing import Any, get_origin

from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.messages.tool import ToolOutputMixin
from langchain_core.runnables import RunnableConfig, ensure_config
from pydantic import BaseModel

from toolbind import Toolset

_REASON_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "status")  # each provider has its own
_CUT_OFF = {"length", "max_tokens", "incomplete", "content_filter", "model_context_window_exceeded"}


def passes_through(value: object) -> bool:
    """Whether `value` is LangChain's own: a `Command`, a `ToolMessage`, a list of them, or an interrupt."""
    if isinstance(value, Exception):
        errors = sys.modules.get("langgraph.errors")
        if errors is None:
            return False
        is_invalid_resume = getattr(errors, "is_invalid_resume", None)  # older versions don't mark these
        return isinstance(value, errors.GraphBubbleUp) or bool(is_invalid_resume and is_invalid_resume(value))
    if isinstance(value, list):
        return bool(value) and all(isinstance(item, ToolOutputMixin) for item in value)
    return isinstance(value, ToolOutputMixin)


def is_tool_runtime(value: object) -> bool:
    """Whether `value` was injected by `ToolNode`. Nothing that a model sends can be."""
    module = sys.modules.get("langgraph.prebuilt.tool_node")
    return module is not None and isinstance(value, module.ToolRuntime)


class Reply:
    """The model's reply that a `ToolNode` is answering, as far as the graph's state shows it."""

    def __init__(self, runtime: Any) -> None:
        state = runtime.state
        found = state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", state)
        self._messages = messages = found if isinstance(found, list) else []
        self._at = next((at for at in reversed(range(len(messages))) if isinstance(messages[at], AIMessage)), None)
        self._calls = [] if self._at is None else messages[self._at].tool_calls
        info = getattr(runtime, "execution_info", None)
        step = info.checkpoint_id if info else id(state)
        self.key: Hashable = step, self._calls[0]["id"] if self._calls else None
        """The same for all its calls, though `create_agent` gives each one a task of its own."""

    def cuts_off(self, call_id: str | None) -> bool:
        """Whether the call is one of this reply's, and the reply was cut off."""
        is_short = self._at is not None and is_cut_off(self._messages[self._at])
        return is_short and any(call["id"] == call_id for call in self._calls)

    def unanswered(self, names: set[str]) -> list[str | None]:
        """The ids of its calls to these tools that have no result yet, in order."""
        done = {each.tool_call_id for each in self._messages[self._at :] if isinstance(each, ToolMessage)}
        return [call["id"] for call in self._calls if call["name"] in names and call["id"] not in done]


def is_cut_off(reply: AIMessage) -> bool:
    """When it streams, LangChain completes cut-off JSON, so that half a path looks like a whole one."""
    return any(str(reply.response_metadata.get(key)).lower() in _CUT_OFF for key in _REASON_KEYS)


def in_run(toolset: Toolset, tool_runtime: Any) -> Toolset:
    """`toolset` with the current run's context and services laid over its own."""
    runtime = tool_runtime
    if runtime is None and (module := sys.modules.get("langgraph.runtime")):
        runtime = module.get_runtime()  # a graph's own node may invoke a tool, with no ToolNode
    context = None if runtime is None else _as_mapping(runtime.context)
    return toolset.scoped(services=_RunServices(tool_runtime), context=context)


class _RunServices:
    __slots__ = ("_runtime",)

    def __init__(self, runtime: Any) -> None:
        self._runtime = runtime

    def get_service(self, service_type: Any, /) -> Any:
        if service_type is RunnableConfig:
            return ensure_config()  # the tool's own, so that whatever it is passed to runs as the tool's child
        return self._runtime if (get_origin(service_type) or service_type) is type(self._runtime) else None


def _as_mapping(context: Any) -> Mapping[str, Any]:
    """The fields as they are, since a context may hold connections and other things that can't be copied."""
    if isinstance(context, Mapping):
        return context
    if isinstance(context, BaseModel):
        return dict(iter(context))
    if dataclasses.is_dataclass(context):
        names = [field.name for field in dataclasses.fields(context)]
    else:
        names = [name for name in getattr(context, "_fields", None) or _attributes(context) if name[0] != "_"]
    return {name: getattr(context, name) for name in names if hasattr(context, name)}


def _attributes(context: object) -> list[str]:
    return [*getattr(context, "__dict__", ()), *getattr(context, "__slots__", ())]
