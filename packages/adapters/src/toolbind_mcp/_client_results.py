"""A server's result as a tool's: JSON data, text or content."""

import json
from typing import Any

from mcp import types

from toolbind import TextContent
from toolbind.kit import dump_json

from ._content import captioned


def read_result(result: types.CallToolResult | types.ToolResultContent, is_wrapped: bool = False) -> Any:
    """A server's result as JSON data, text, or a list of content.

    Servers send structured content as text too. That copy is dropped, and whatever else they sent is kept.
    """
    contents = [content for block in result.content for content in captioned(block)]
    texts = [block.text for block in result.content if isinstance(block, types.TextContent)]
    is_all_text = len(texts) == len(contents)
    value = result.structured_content
    if value is None:
        return "\n".join(texts) if is_all_text else contents
    if is_wrapped and isinstance(value, dict) and list(value) == ["result"]:
        value = value["result"]
    # The SDK writes a list as one block for each item, and flattens lists in lists.
    is_copy = (
        not texts
        or _are_copies(texts, [value])
        or _are_copies(texts, _flattened(value))
        or _are_copies(texts, [result.structured_content])
    )
    if is_copy and is_all_text:
        return value
    if is_copy and texts:
        return contents
    return [*contents, TextContent(dump_json(value))]


def _flattened(value: Any) -> list[Any]:
    if isinstance(value, list):
        return [leaf for item in value for leaf in _flattened(item)]
    if value is None:
        return []
    return [value]


def _are_copies(texts: list[str], values: list[Any]) -> bool:
    """Whether each text is its value, as it is or as JSON."""
    try:
        return all(text == value or json.loads(text) == value for text, value in zip(texts, values, strict=True))
    except (ValueError, RecursionError):
        return False
