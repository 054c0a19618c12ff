"""toolbind's content as MCP's blocks, and back."""

import base64
import contextlib
from urllib.parse import quote, unquote

from mcp import types

from toolbind import AIContent, DataContent, TextContent, UriContent
from toolbind.kit import describe_content, encodable

_ATTACHMENT = "attachment:///"
_FIRST_VERSION_WITH = {"audio": "2025-03-26", "resource_link": "2025-06-18"}  # versions are dates, so they compare


def text_block(text: str) -> types.TextContent:
    return types.TextContent(text=encodable(text))


def block_for_version(block: types.ContentBlock, version: str) -> types.ContentBlock:
    """One of the SDK's blocks as it is, or a note if this version of the protocol can't carry it."""
    if isinstance(block, types.TextContent):
        return block.model_copy(update={"text": encodable(block.text)})
    if version < _FIRST_VERSION_WITH.get(block.type, ""):
        return text_block(describe_content(from_block(block)))
    return block


def to_block(content: AIContent, version: str) -> types.ContentBlock:
    """`content` as a block, or as a note if this version of the protocol can't carry it."""
    if isinstance(content, DataContent):
        kind = content.media_type.lower().partition("/")[0]
        if kind == "image":
            return types.ImageContent(data=content.base64, mime_type=content.media_type)
        if kind != "audio":
            return types.EmbeddedResource(resource=_resource(content, is_text=kind == "text"))
        if version >= _FIRST_VERSION_WITH["audio"]:
            return types.AudioContent(data=content.base64, mime_type=content.media_type)
    elif isinstance(content, UriContent) and version >= _FIRST_VERSION_WITH["resource_link"]:
        return types.ResourceLink(name=_link_name(content.uri), uri=content.uri, mime_type=content.media_type)
    return text_block(describe_content(content))


def _resource(content: DataContent, is_text: bool) -> types.TextResourceContents | types.BlobResourceContents:
    uri = _ATTACHMENT + quote(content.name or "", safe="", errors="replace")
    if is_text:
        with contextlib.suppress(UnicodeDecodeError):
            return types.TextResourceContents(uri=uri, mime_type=content.media_type, text=content.data.decode())
    return types.BlobResourceContents(uri=uri, mime_type=content.media_type, blob=content.base64)


def from_block(block: types.ContentBlock) -> AIContent:
    """One of the SDK's blocks as content. Raises `ValueError` for broken base64."""
    if isinstance(block, types.TextContent):
        return TextContent(block.text)
    if isinstance(block, types.ResourceLink):
        return UriContent(block.uri, _media_type(block.mime_type))
    if not isinstance(block, types.EmbeddedResource):
        return DataContent(base64.b64decode(block.data), _media_type(block.mime_type))
    resource = block.resource
    name = _last_part(resource.uri) or None
    if isinstance(resource, types.TextResourceContents):
        # Under a type such as application/xml, other adapters would take the text for bytes that they can't show.
        is_text = (resource.mime_type or "").startswith(("text/", "application/json"))
        return DataContent(resource.text.encode(), resource.mime_type if is_text else "text/plain", name)
    return DataContent(base64.b64decode(resource.blob), _media_type(resource.mime_type), name)


def captioned(block: types.ContentBlock) -> list[AIContent]:
    """A block as content. `UriContent` has no place for a link's name or description, so they go before it as text."""
    if not isinstance(block, types.ResourceLink):
        return [from_block(block)]
    name = block.title or block.name
    if name in (block.uri, _link_name(block.uri)):
        name = ""
    if caption := ": ".join(filter(None, (name, block.description))):
        return [TextContent(caption), from_block(block)]
    return [from_block(block)]


def _link_name(uri: str) -> str:
    return _last_part(uri) or "link"


def _media_type(given: str | None) -> str:
    if given and "/" in given:
        return given
    return "application/octet-stream"


def _last_part(uri: str) -> str:
    return unquote(uri.partition("?")[0].rpartition("/")[2])
