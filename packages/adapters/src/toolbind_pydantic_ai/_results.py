"""A call's result, as the return value of one of pydantic-ai's tools."""

from typing import Any

from pydantic_ai import ApprovalRequired, CallDeferred, ModelRetry, ToolFailed
from pydantic_ai import messages as pai

from toolbind import AIContent, DataContent, FunctionResultContent, UriContent, kit


def passes_through(value: object) -> bool:
    """Whether a tool has returned or raised something of pydantic-ai's own, which must reach it unchanged."""
    if isinstance(value, list):
        files = [item for item in value if not isinstance(item, str)]
        return bool(files) and all(map(pai.is_multi_modal_content, files))
    if isinstance(value, pai.ToolReturn | ApprovalRequired | CallDeferred | ModelRetry | ToolFailed):
        return True
    return pai.is_multi_modal_content(value)


def return_value(result: FunctionResultContent) -> Any:
    """Text, a list of text, images and PDFs, or the object of pydantic-ai's own that the tool returned."""
    if result.contents is not None:
        items = [_item(kit.with_true_type(content)) for content in result.contents]
        if not all(isinstance(item, str) for item in items):  # a list of strings would be sent as JSON
            return items
    elif not result.is_unparsed and passes_through(result.result):
        return result.result
    return result.text


def _item(content: AIContent) -> str | pai.MultiModalContent:
    kind = kit.media_kind(content)
    if kind and isinstance(content, DataContent):
        return pai.BinaryContent.narrow_type(pai.BinaryContent(content.data, media_type=content.media_type))
    if kind == "image" and isinstance(content, UriContent):
        return pai.ImageUrl(content.uri, media_type=content.media_type)
    if kind == "pdf" and isinstance(content, UriContent):
        return pai.DocumentUrl(content.uri, media_type=content.media_type)
    return kit.describe_content(content)
