"""A call's result, as the output of one of the SDK's tools."""

import weakref
from typing import Any

from agents import FunctionToolCustomDataContext, ToolOutputFileContent, ToolOutputImage, ToolOutputText
from agents.tool_context import ToolContext

from toolbind import AIContent, DataContent, FunctionResultContent, UriContent, kit

from ._media import is_media_dropped

ERROR_FLAG = "toolbind_is_error"

_NOT_SHOWN = "[The result has an image or a file, which this model can't be shown.]"

_Part = ToolOutputText | ToolOutputImage | ToolOutputFileContent

_succeeded: weakref.WeakSet[ToolContext[Any]] = weakref.WeakSet()


def passes_through(value: object) -> bool:
    """Whether a tool has returned the SDK's own output parts, which must reach it unchanged."""
    if isinstance(value, list):
        return bool(value) and all(isinstance(item, _Part) for item in value)
    return isinstance(value, _Part)


def tool_output(result: FunctionResultContent, context: ToolContext[Any]) -> str | list[_Part]:
    """A result as the SDK takes it. Data goes as JSON text, since the SDK would send a dict's `repr`."""
    if not result.is_error:
        _succeeded.add(context)
    parts = _parts(result)
    if not parts:
        return result.text
    has_media = not all(isinstance(part, ToolOutputText) for part in parts)
    if has_media and is_media_dropped(context.agent, context.run_config):
        return [*parts, ToolOutputText(text=_NOT_SHOWN)]
    return parts


def error_flag(data: FunctionToolCustomDataContext) -> dict[str, Any]:
    """The `custom_data` of a result's run item, since the SDK's results have no error flag."""
    return {ERROR_FLAG: data.tool_context not in _succeeded}


def _parts(result: FunctionResultContent) -> list[_Part]:
    """The parts of a result that text alone can't carry. Any other result has none."""
    if result.is_unparsed:
        return []
    if result.contents is not None:
        if any(kit.media_kind(kit.with_true_type(content)) for content in result.contents):
            return [_part(kit.within_openai_limits(content)) for content in result.contents]
    elif isinstance(result.result, _Part):
        return [result.result]
    elif passes_through(result.result):
        return list(result.result)
    return []


def _part(content: AIContent) -> _Part:
    kind = kit.media_kind(content)
    if kind is None or not isinstance(content, DataContent | UriContent):
        return ToolOutputText(text=kit.describe_content(content))
    url = content.uri
    if kind == "image":
        return ToolOutputImage(image_url=url)
    if isinstance(content, UriContent):
        return ToolOutputFileContent(file_url=url)
    return ToolOutputFileContent(file_data=url, filename=content.name or "file.pdf")
