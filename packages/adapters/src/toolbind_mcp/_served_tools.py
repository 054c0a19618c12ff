"""One tool as an MCP client sees it: its definition, and the shape of its results."""

import contextlib
import json
import logging
from typing import Any, NoReturn

import jsonschema_rs
import pydantic_core
from mcp import types

from toolbind import AIFunction, FunctionResultContent, Toolset
from toolbind.kit import Tools, WireNames, as_toolset

from ._annotations import annotations_of, original_of
from ._content import text_block, to_block
from ._schemas import (
    WRAPPED,
    Schema,
    has_only_result,
    repaired_input_schema,
    widened_for_results,
    with_root_inlined,
    wrap,
)
from ._sdk_results import as_blocks, declares_sdk_result, is_sdk_result, sdk_reply

_logger = logging.getLogger("toolbind")

_SCHEMA_MISMATCH = (
    "This answer doesn't fit the tool's output schema, and follows as it is. Read it before you repeat the call."
)


class ServedTool:
    """A tool of a server: its MCP definition, and the conversion of its results to what that definition promises."""

    def __init__(self, function: AIFunction, wire_name: str) -> None:
        self.name = function.name
        self.definition = types.Tool(
            name=wire_name,
            description=function.description or None,
            input_schema=repaired_input_schema(function.json_schema),
            annotations=annotations_of(function),
        )
        if wire_name != function.name:
            self.definition.title = function.name
        if original := original_of(function):
            self.definition.title = original.title or self.definition.title
            self.definition.icons = original.icons
        self._validator: jsonschema_rs.Validator | None = None
        self._is_wrapped = False
        self._declares_sdk_result = declares_sdk_result(function)
        if function.return_json_schema and not self._declares_sdk_result:
            self._declare_output(with_root_inlined(widened_for_results(function.return_json_schema)))

    def _declare_output(self, schema: Schema) -> None:
        needs_wrapper = schema.get("type") != "object"
        output_schema = wrap(schema) if needs_wrapper else schema
        self._validator = _validator(output_schema, self.name)
        if self._validator is not None:
            self._is_wrapped = needs_wrapper
            self.definition.output_schema = output_schema
        if self._is_wrapped or has_only_result(schema):
            self.definition.meta = {WRAPPED: self._is_wrapped}

    def reply(self, result: FunctionResultContent, version: str) -> types.CallToolResult:
        """`result` for a client of that protocol version. One that breaks the output schema is sent as an error."""
        if self._declares_sdk_result:
            blocks = as_blocks(result.result)
            if is_sdk_result(blocks):
                result = FunctionResultContent(result.call_id, blocks, is_error=result.is_error)
        reply = reply_for(result, version, self._is_wrapped)
        if reply.is_error or self._validator is None or self._fits(reply.structured_content):
            return reply
        if reply.structured_content is None and result.contents:
            structured = self._structured_among(reply.content)
            if structured:
                return types.CallToolResult(content=reply.content, structured_content=structured)
        # Clients check every result but an error against the schema, and throw away one that doesn't conform.
        _logger.warning(
            "A result of %r doesn't fit its schema. Fix its return type, or exclude_result_schema.", self.name
        )
        return types.CallToolResult(content=[text_block(_SCHEMA_MISMATCH), *reply.content], is_error=True)

    def _fits(self, structured: Any) -> bool:
        try:
            return self._validator is not None and structured is not None and self._validator.is_valid(structured)
        except ValueError:  # too deep to check, and the client would fail on it too
            return False

    def _structured_among(self, blocks: list[types.ContentBlock]) -> Any:
        """The structured content that `from_client` has kept as JSON text, beside a server's other content."""
        for block in reversed(blocks):
            if isinstance(block, types.TextContent):
                with contextlib.suppress(ValueError, RecursionError):
                    result = FunctionResultContent("", json.loads(block.text), block.text)
                    structured = _structured(result, self._is_wrapped)
                    if self._fits(structured):
                        return structured
        return None


def reply_for(result: FunctionResultContent, version: str, is_wrapped: bool = False) -> types.CallToolResult:
    """A result in MCP's form, whatever the tool's output schema says."""
    if is_sdk_result(_value_of(result)):
        reply = sdk_reply(result.result, version)
        reply.is_error = reply.is_error or result.is_error
        return reply
    contents = result.contents
    if contents is not None:
        return types.CallToolResult(content=[to_block(each, version) for each in contents], is_error=result.is_error)
    if result.is_error:
        return types.CallToolResult(content=[text_block(result.text)], is_error=True)
    return types.CallToolResult(content=[text_block(result.text)], structured_content=_structured(result, is_wrapped))


def _value_of(result: FunctionResultContent) -> Any:
    try:
        return result.result
    except RecursionError:  # JSON text that is too deep to read
        return None


def _structured(result: FunctionResultContent, is_wrapped: bool) -> dict[str, Any] | None:
    """The result as an object, if it is one and a transport can carry it."""
    try:
        value = {"result": result.result} if is_wrapped else result.result
        if not isinstance(value, dict):
            return None
        if "\\ud" in result.text or result.text.count("[") + result.text.count("{") > 100:
            # The SDK can't write a lone surrogate, nor read a message that is nested past its parser's limit.
            pydantic_core.from_json(pydantic_core.to_json([[[value]]]))
    except (ValueError, RecursionError):
        return None
    return value


def _validator(schema: Schema, tool_name: str) -> jsonschema_rs.Validator | None:
    """A validator for an output schema, or None for a schema under which clients would refuse every result."""
    try:
        return jsonschema_rs.validator_for(schema, validate_formats=False, retriever=_fetch_nothing)
    except Exception as error:
        cause = str(error).partition("\n")[0]
        _logger.warning("The output schema of %r can't be used, and is left out: %s", tool_name, cause)
        return None


def _fetch_nothing(uri: str) -> NoReturn:
    raise LookupError("only references within the schema are followed")


def served_tools(toolset: Toolset) -> dict[str, ServedTool]:
    """The tools that a server can run, by their wire names."""
    functions = [tool for tool in toolset if isinstance(tool, AIFunction)]
    if declared := [tool.name for tool in toolset if not isinstance(tool, AIFunction)]:
        _logger.warning("An MCP server can't run a declaration, so it leaves out %s", ", ".join(map(repr, declared)))
    names = WireNames([function.name for function in functions], "A-Za-z0-9._-", 128)
    return {names.wire(each.name): ServedTool(each, names.wire(each.name)) for each in functions}


def definitions(tools: Tools) -> list[types.Tool]:
    """The `mcp.types.Tool`s that `server` lists for these tools."""
    return [tool.definition.model_copy(deep=True) for tool in served_tools(as_toolset(tools)).values()]
