"""A toolset's functions as LangChain tools."""

import asyncio
import functools
import inspect
import logging
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tools import BaseTool
from pydantic import Field, SkipValidation

from toolbind import (
    AIFunctionDeclaration,
    ApprovalRequest,
    CancellationToken,
    DefinitionError,
    FunctionCallContent,
    FunctionResultContent,
    Toolset,
)
from toolbind.kit import OpenCalls, adapt, answer, as_toolset, pending_approvals, wire_names

from ._graph import Reply, in_run, is_tool_runtime, passes_through
from ._messages import to_blocks
from ._schema import surviving
from ._turns import turn

Function = AIFunctionDeclaration | Callable[..., Any]
LangChainTools = Toolset | Iterable[Function | Toolset | BaseTool]

_RUNTIME = "toolbind_tool_runtime"
_AT_ONCE = nullcontext()


def as_tool(function: Function | BaseTool, *, return_direct: bool | None = None, **fields: Any) -> BaseTool:
    """One function as a LangChain tool. For services, a context or an approver, give `as_tools` a `Toolset`.

    Args:
        return_direct: End the agent's run with this tool's result.
        fields: Other fields of `BaseTool`, such as `tags`, `metadata`, `callbacks` and `extras`.
    """
    if isinstance(function, Toolset | list | tuple):
        raise DefinitionError("as_tool takes one function. For a toolset or a list, use as_tools.")
    return as_tools([function], return_direct=return_direct, **fields)[0]


def as_tools(
    tools: LangChainTools, *, return_direct: bool | Collection[str] | None = None, **fields: Any
) -> list[BaseTool]:
    """A toolset, or a list of functions, as LangChain tools. LangChain's own tools in the list follow them unchanged.

    Args:
        return_direct: Whether the tools end the agent's run with their result, or the names of those that do.
        fields: Other fields of `BaseTool`, such as `tags`, `metadata`, `callbacks` and `extras`.
    """
    if unknown := fields.keys() - {"callbacks", "extras", "metadata", "tags", "verbose"}:
        raise DefinitionError(f"{min(unknown)!r} can't be set here. Set it with ai_function(...) or Toolset(...).")
    given: Any = tools
    ready = []
    if isinstance(tools, BaseTool):
        raise DefinitionError("Tools are given as a list. Put this one in brackets.")
    if isinstance(tools, Iterable) and not isinstance(tools, Toolset | Mapping):
        given = list(tools)
        ready = [tool for tool in given if isinstance(tool, BaseTool)]
        given = [tool for tool in given if not isinstance(tool, BaseTool)]
    toolset = as_toolset(given)
    direct, names = _direct(toolset, return_direct), wire_names(toolset)
    if clashes := {tool.name for tool in ready} & set(names.by_name.values()):
        raise DefinitionError(f"Two tools are named {min(clashes)!r}. Rename one with ai_function(f, name=...).")
    made = [
        ToolbindTool(
            name=names.wire(function.name),
            description=function.description,
            args_schema=surviving(function.json_schema),
            return_direct=function.name in direct,
            function=function,
            toolset=toolset,
            **fields,
        )
        for function in toolset
    ]
    return [*made, *ready]


def _direct(toolset: Toolset, choice: bool | Collection[str] | None) -> set[str]:
    if choice is None:
        return {each.name for each in toolset if getattr(each, "additional_properties", {}).get("return_direct")}
    if isinstance(choice, bool):
        return {each.name for each in toolset if choice}
    names = {choice} if isinstance(choice, str) else set(choice)
    if unknown := [name for name in names if name not in toolset]:
        raise DefinitionError(f"return_direct names {min(unknown)!r}, which is not one of the tools.")
    return names


def _nobody_to_ask(request: ApprovalRequest) -> bool:
    logging.getLogger("toolbind").warning(
        "The tool %r needs approval and nobody was asked, so it did not run. "
        "Give the toolset an approver, or the agent an ApprovalMiddleware.",
        request.name,
    )
    return False


def _bare(function: Callable[..., Any]) -> Any:
    """`BaseTool` inspects `_run` anew on each call, to find what to inject. This leaves it nothing to work out."""
    function.__annotations__ = {}
    function.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
    return staticmethod(function)


class ToolbindTool(BaseTool):
    """Hands each call to a toolset. `run` and `arun` are LangChain's own, with their callbacks and tracing."""

    function: SkipValidation[AIFunctionDeclaration] = Field(exclude=True, repr=False)
    toolset: SkipValidation[Toolset] = Field(exclude=True, repr=False)
    approvals: Mapping[str, bool] | None = Field(default=None, exclude=True, repr=False)
    """Set by the middleware, on a copy that serves one call."""

    @property
    def func(self) -> Callable[..., Any] | None:
        """`ToolNode` reads what to inject from this attribute's annotations."""
        return _injection()

    def get_input_jsonschema(self, config: RunnableConfig | None = None) -> dict[str, Any]:
        return self.function.json_schema

    def pending(self, call: Mapping[str, Any], runtime: Any) -> list[ApprovalRequest]:
        """What the call would need approved, under the ids that `approvals` takes."""
        content = _Call(self, call["args"], call["id"], None).content
        return pending_approvals(in_run(self.toolset, runtime), [content])

    def _filter_injected_args(self, tool_input: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in tool_input.items() if name != _RUNTIME}

    def _to_args_and_kwargs(self, tool_input: Any, tool_call_id: str | None) -> tuple[Any, dict[str, Any]]:
        """The arguments stay in one piece, so that no parameter's name can clash with one of LangChain's."""
        runtime = None
        if isinstance(tool_input, dict) and _RUNTIME in tool_input and is_tool_runtime(tool_input[_RUNTIME]):
            runtime, tool_input = tool_input[_RUNTIME], self._filter_injected_args(tool_input)
        elif isinstance(tool_input, str) and tool_call_id is None and tool_input.lstrip()[:1] not in ("", "{"):
            names = list(self.function.json_schema.get("properties", ()))
            tool_input = {names[0]: tool_input} if len(names) == 1 else tool_input  # as for a `@tool` of one parameter
        return (_Call(self, tool_input, tool_call_id, runtime),), {}

    @_bare
    def _run(call: "_Call") -> Any:
        with call.turn() as ready:
            if ready:
                ready.result()
            return call.reply(call.refusal() or call.toolset().call([call.content], **call.options()))

    @_bare
    async def _arun(call: "_Call") -> Any:
        with call.turn() as ready:
            if ready and not ready.done():
                await asyncio.wrap_future(ready)
            return call.reply(call.refusal() or await call.toolset().acall([call.content], **call.options()))


class _Call:
    """One invocation of a tool."""

    __slots__ = ("batch", "content", "has_passed", "id", "runtime", "tool")

    def __init__(self, tool: ToolbindTool, arguments: Any, call_id: str | None, runtime: Any) -> None:
        self.tool, self.id, self.runtime = tool, call_id, runtime
        self.content = FunctionCallContent(call_id or "", tool.function.name, arguments)
        self.batch = None if runtime is None else Reply(runtime)
        self.has_passed = False

    def turn(self) -> AbstractContextManager[Future[None] | None]:
        if (batch := self.batch) is None:
            return _AT_ONCE

        def call_ids() -> list[str | None]:
            return batch.unanswered({tool.name for tool in self.runtime.tools if isinstance(tool, ToolbindTool)})

        return turn(batch.key, call_ids, self.id, getattr(self.tool.function, "read_only", True))

    def refusal(self) -> list[FunctionResultContent] | None:
        """The result for a call in a reply that was cut off."""
        if self.batch is None or not self.batch.cuts_off(self.id):
            return None
        return answer(self.tool.toolset, OpenCalls([self.content]), is_cut_off=True)

    def toolset(self) -> Toolset:
        return adapt(in_run(self.tool.toolset, self.runtime), approve=_nobody_to_ask, passthrough=self._passes)

    def _passes(self, value: object) -> bool:
        """Notes that something passed, which spares `reply` from parsing every other result to find out."""
        passes = passes_through(value)
        self.has_passed |= passes
        return passes

    def options(self) -> dict[str, Any]:
        token = (var_child_runnable_config.get() or {}).get("configurable", {}).get("cancellation")
        return {
            "approvals": self.tool.approvals,
            "cancellation": token if isinstance(token, CancellationToken) else None,
        }

    def reply(self, results: list[FunctionResultContent]) -> Any:
        """A `ToolMessage`. Without a call id there can be none, and LangChain expects the bare result."""
        (result,) = results
        if (contents := result.contents) is not None:
            blocks, left_out = to_blocks(contents)
            return blocks if self.id is None else self._message(blocks, artifact=left_out or None)
        if self.id is None or (self.has_passed and passes_through(result.result)):
            return result.result
        return self._message(result.text, status="error" if result.is_error else "success")

    def _message(self, content: Any, **fields: Any) -> ToolMessage:
        return ToolMessage(content, tool_call_id=self.id, name=self.tool.name, **fields)


@functools.cache
def _injection() -> Callable[..., Any] | None:
    try:
        from langgraph.prebuilt import ToolRuntime
    except ImportError:
        return None

    def func(*args: Any, **kwargs: Any) -> Any:
        raise TypeError("This tool has no `func` to call. Use its `invoke`, or call the original function.")

    func.__annotations__ = {_RUNTIME: ToolRuntime}
    return func
