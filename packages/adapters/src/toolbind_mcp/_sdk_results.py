"""The SDK's own content and result objects, which a tool may return and the client then gets as they are."""

import contextlib
import inspect
import logging
from collections.abc import Iterator
from typing import Any, get_args

import pydantic_core
from mcp import types
from mcp.server.mcpserver import Audio, Image
from pydantic import TypeAdapter

from toolbind import AIContent, AIFunction

from ._content import block_for_version, text_block, to_block
from ._schemas import Schema

_BLOCKS = get_args(types.ContentBlock)
_CONTENT = (*_BLOCKS, Image, Audio)
_LISTED_BLOCKS: TypeAdapter[list[types.ContentBlock | str]] = TypeAdapter(list[types.ContentBlock | str])
_PROPERTIES = [
    {field.alias or name for name, field in model.model_fields.items()} for model in (*_BLOCKS, types.CallToolResult)
]
_UNSENDABLE = "The tool did run, so don't repeat the call. Its result can't be sent."


def is_sdk_result(value: object) -> bool:
    """Whether `value` is a result or content of the SDK's. A list may also hold strings and toolbind's content."""
    if not isinstance(value, list | tuple):
        return isinstance(value, (types.CallToolResult, *_CONTENT))
    is_all_content = all(isinstance(item, (str, AIContent, *_CONTENT)) for item in value)
    return is_all_content and any(isinstance(item, _CONTENT) for item in value)


def declares_sdk_result(function: AIFunction) -> bool:
    """Whether the return type has such objects. Its schema then describes them, and not any structured content."""
    schema = function.return_json_schema
    if not schema:
        return False
    if any(_has_sdk_properties(arm) for arm in _possible_schemas(schema, schema, set())):
        return True
    try:  # `Image` and `Audio` leave no trace in a schema
        return _has_image_or_audio(inspect.signature(function.underlying_method, eval_str=True).return_annotation)  # type: ignore[arg-type]
    except Exception:  # there is no method, or an annotation can't be resolved from here
        return False


def _possible_schemas(schema: Any, root: Schema, seen: set[int]) -> Iterator[Schema]:
    """The schemas that a result, or an item of it, may have."""
    if not isinstance(schema, dict) or id(schema) in seen:
        return
    seen.add(id(schema))
    yield schema
    children = [schema.get("items")]
    definitions = root.get("$defs")
    if isinstance(definitions, dict):
        children.append(definitions.get(str(schema.get("$ref")).removeprefix("#/$defs/")))
    for keyword in ("anyOf", "oneOf", "prefixItems"):
        if isinstance(schema.get(keyword), list):
            children += schema[keyword]
    for child in children:
        yield from _possible_schemas(child, root, seen)


def _has_sdk_properties(schema: Schema) -> bool:
    properties = schema.get("properties")
    return isinstance(properties, dict) and set(properties) in _PROPERTIES


def _has_image_or_audio(hint: Any) -> bool:
    return hint is Image or hint is Audio or any(map(_has_image_or_audio, get_args(hint)))


def as_blocks(data: Any) -> Any:
    """The blocks that a list of JSON data describes. Other data stays as it is."""
    if isinstance(data, list) and all(map(_may_be_block, data)):
        with contextlib.suppress(ValueError):
            return _LISTED_BLOCKS.validate_python(data)
    return data


def _may_be_block(item: object) -> bool:
    return isinstance(item, str) or (isinstance(item, dict) and "type" in item)


def sdk_reply(value: Any, version: str) -> types.CallToolResult:
    """The reply for a value that `is_sdk_result`, in a form that this version of the protocol can carry."""
    try:
        if isinstance(value, types.CallToolResult):
            reply = _result_for_version(value, version)
        else:
            items = value if isinstance(value, list | tuple) else [value]
            reply = types.CallToolResult(content=[_as_block(item, version) for item in items])
        # What the SDK can't write would stop its transport, and what it can't read back would go unanswered.
        pydantic_core.from_json(f"[{reply.model_dump_json(exclude={'content'})}]")
        reply.model_dump_json(include={"content"})
    except (ValueError, OSError):  # an `Image` may name a file that is missing
        logging.getLogger("toolbind").exception("A tool's result can't be sent")
        return types.CallToolResult(content=[text_block(_UNSENDABLE)], is_error=True)
    return reply


def _result_for_version(result: types.CallToolResult, version: str) -> types.CallToolResult:
    """`result` as this version can carry it. It is a copy, since the tool may keep its result and return it again."""
    reply = result.model_copy(update={"content": [block_for_version(block, version) for block in result.content]})
    if result.structured_content is not None:
        data = result.model_dump(mode="json", by_alias=True, include={"structured_content"})["structuredContent"]
        if not isinstance(data, dict) and version < "2026-07-28":  # earlier versions take only an object
            data = {"result": data}
        reply.structured_content = data
    return reply


def _as_block(item: Any, version: str) -> types.ContentBlock:
    if isinstance(item, str):
        return text_block(item)
    if isinstance(item, AIContent):
        return to_block(item, version)
    if isinstance(item, Image):
        return item.to_image_content()
    if isinstance(item, Audio):
        item = item.to_audio_content()
    return block_for_version(item, version)
