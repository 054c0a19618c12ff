"""What adapters accept as `tools`, and what they may change about a toolset."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

from .._data.content import FunctionCallContent
from .._data.errors import DefinitionError
from .._data.run import ApprovalRequest
from .._toolset.batch import Batch
from .._toolset.toolset import Approver, Tool, Toolset

Tools: TypeAlias = Toolset | Iterable[Tool | Toolset | Mapping[str, Any]]
"""A toolset, or a list of functions. The list may also hold one toolset, and definitions of hosted tools."""


def split_tools(tools: Tools) -> tuple[Toolset, list[Mapping[str, Any]]]:
    """The tools that toolbind knows, and the definitions that go to the provider as they are."""
    if isinstance(tools, Toolset):
        return tools, []
    if not isinstance(tools, Iterable) or isinstance(tools, Mapping):
        raise DefinitionError("Tools are given as a list. Put this one in brackets.")
    toolsets, hosted = [], []
    functions: list[Tool] = []
    for tool in tools:
        if isinstance(tool, Toolset):
            toolsets.append(tool)
            functions += tool
        elif isinstance(tool, Mapping):
            hosted.append(tool)
        else:
            functions.append(tool)
    if len(toolsets) > 1:
        raise DefinitionError("A list of tools takes one Toolset at most. Join them with Toolset([*one, *other], ...).")
    if not toolsets:
        return Toolset(functions), hosted
    toolset = toolsets[0].scoped()
    if len(functions) > len(toolset):
        toolset._hold(functions)
    return toolset, hosted


def as_toolset(tools: Tools) -> Toolset:
    """`tools` as a toolset, for an adapter that has no hosted tools."""
    toolset, hosted = split_tools(tools)
    if hosted:
        raise DefinitionError("A dict can't be run as a tool here. Give a function, or an AIFunctionDeclaration.")
    return toolset


def adapt(
    toolset: Toolset, *, approve: Approver | None = None, passthrough: Callable[[object], bool] | None = None
) -> Toolset:
    """A copy of `toolset` that fits a framework.

    Args:
        approve: The approver to use if the toolset has none of its own.
        passthrough: Picks out the framework's own exceptions, which are raised, and its own return values, which
            become `FunctionResultContent.result` unserialized.
    """
    adapted = toolset.scoped()
    adapted._approve = toolset._approve or approve
    adapted._passthrough = passthrough or toolset._passthrough
    return adapted


def pending_approvals(toolset: Toolset, calls: Iterable[FunctionCallContent]) -> list[ApprovalRequest]:
    """What `toolset.call(calls)` would pause for. Nothing runs. It is empty if the toolset has an approver."""
    return [] if toolset._approve else [request for _, request in Batch(toolset, calls).waiting]
