"""One tool as an MCP client sees it: its definition, and the shape of its results."""

import functools
import logging
from typing import Any

import pydantic_core
from mcp import types

from toolbind import AIFunction, FunctionResultContent, TextContent, Toolset
from toolbind.kit import Tools, WireNames, as_toolset

from ._conformance import Conformance
from ._content import text_block, to_block
from ._schemas import WRAPPED, has_only_result, with_non_finite, with_root_inlined, wrap

_logger = logging.getLogger("toolbind")

_MISFIT = "The tool did run, so don't repeat the call. Its result doesn't fit its output schema, and follows as it is."


class ServedTool:
    def __init__(self, function: AIFunction, wire_name: str) -> None:
        self.name = function.name
        schema = with_root_inlined(with_non_finite(function.return_json_schema or {}))
        self._is_wrapped = bool(schema) and schema.get("type") != "object"
        self.definition = types.Tool(
            name=wire_name,
            title=None if wire_name == function.name else function.name,
            description=function.description or None,
            input_schema=with_root_inlined(function.json_schema) | {"type": "object"},
            output_schema=wrap(schema) if self._is_wrapped else schema or None,
            annotations=types.ToolAnnotations(read_only_hint=function.read_only),
            _meta={WRAPPED: self._is_wrapped} if self._is_wrapped or has_only_result(schema) else None,
        )

    @functools.cached_property
    def _conformance(self) -> Conformance:
        return Conformance(self.definition.output_schema or {})

    def reply(self, result: FunctionResultContent, version: str) -> types.CallToolResult:
        contents = result.contents
        blocks = [to_block(each, version) for each in ([TextContent(result.text)] if contents is None else contents)]
        if result.is_error:
            return types.CallToolResult(content=blocks, is_error=True)
        structured = self._structured(result) if contents is None else None
        if self.definition.output_schema is None or (structured is not None and self._conformance.accepts(structured)):
            return types.CallToolResult(content=blocks, structured_content=structured)
        # Clients check every result but an error against the schema, and throw away one that doesn't conform.
        _logger.warning(
            "A result of %r doesn't fit its schema. Fix its return type, or exclude_result_schema.", self.name
        )
        return types.CallToolResult(content=[text_block(_MISFIT), *blocks], is_error=True)

    def _structured(self, result: FunctionResultContent) -> dict[str, Any] | None:
        """The result as an object, if it is one and a transport can carry it."""
        try:
            value = {"result": result.result} if self._is_wrapped else result.result
            if not isinstance(value, dict):
                return None
            if "\\ud" in result.text or result.text.count("[") + result.text.count("{") > 100:
                # The SDK can't write a lone surrogate, nor read a message that is nested past its parser's limit.
                pydantic_core.from_json(pydantic_core.to_json([[[value]]]))
        except (ValueError, RecursionError):
            return None
        return value


def served_tools(toolset: Toolset) -> dict[str, ServedTool]:
    """By wire name."""
    functions = [tool for tool in toolset if isinstance(tool, AIFunction)]
    if declared := [tool.name for tool in toolset if not isinstance(tool, AIFunction)]:
        _logger.warning("An MCP server can't run a declaration, so it leaves out %s", ", ".join(map(repr, declared)))
    names = WireNames([function.name for function in functions], "A-Za-z0-9._-", 128)
    return {names.wire(each.name): ServedTool(each, names.wire(each.name)) for each in functions}


def definitions(tools: Tools) -> list[types.Tool]:
    """The tools as `server` lists them."""
    return [tool.definition.model_copy(deep=True) for tool in served_tools(as_toolset(tools)).values()]
