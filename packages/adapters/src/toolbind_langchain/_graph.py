"""What a LangGraph run gives a tool. LangGraph is optional, and whoever runs a graph has imported it."""

import dataclasses
import sys
from collections.abc import Mapping
from typing import Any, get_origin

from langchain_core.messages.tool import ToolOutputMixin
from langchain_core.runnables import RunnableConfig, ensure_config
from pydantic import BaseModel

from toolbind import Toolset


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
