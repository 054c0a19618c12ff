"""MCP's messages as a conversation that evaluation can read."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from mcp import types
from pydantic import BaseModel, TypeAdapter

from toolbind import AIContent, ChatMessage, FunctionCallContent, FunctionResultContent

from ._content import from_block
from ._results import read_result

_Block = types.ContentBlock | types.ToolUseContent | types.ToolResultContent
_BLOCKS: TypeAdapter[list[_Block]] = TypeAdapter(list[_Block])


def transcript(messages: Iterable[BaseModel | Mapping[str, Any]]) -> list[ChatMessage]:
    """Read sampling or prompt messages, `tools/call` requests (or their params) and results: SDK objects or dicts.

    A result with no JSON-RPC envelope answers the earliest call that has no result yet. Other traffic is passed over.
    """
    read: list[ChatMessage] = []
    unanswered: dict[str, int] = OrderedDict()  # each call's place in `read`
    repeated: set[int] = set()  # calls that the server answered with a question, and the client then sent again
    for position, message in enumerate(messages):
        data = message.model_dump(by_alias=True, exclude_none=True) if isinstance(message, BaseModel) else message
        if "role" in data:
            read += _spoken(data["role"], data["content"])
        elif data.get("method") == "tools/call" or "name" in data:
            params, call_id = data.get("params", data), str(data.get("id", f"call_{position}"))
            unanswered[call_id] = len(read)
            read.append(ChatMessage("assistant", FunctionCallContent(call_id, params["name"], params.get("arguments"))))
        elif "jsonrpc" not in data and "content" in data:
            call_id = next(iter(unanswered), "")
            unanswered.pop(call_id, None)
            read.append(ChatMessage("tool", _result(call_id, types.CallToolResult.model_validate(data))))
        elif "method" not in data and (call_id := str(data.get("id"))) in unanswered:
            place = unanswered.pop(call_id)
            if data.get("result", {}).get("resultType") == "input_required":
                repeated.add(place)
            else:
                read.append(ChatMessage("tool", _response(call_id, data)))
    return [message for place, message in enumerate(read) if place not in repeated]


def _spoken(role: str, content: Any) -> Iterator[ChatMessage]:
    """Results come in a user's message, but in a transcript they have one of their own."""
    said: list[AIContent] = []
    for block in _BLOCKS.validate_python(content if isinstance(content, list) else [content]):
        if isinstance(block, types.ToolResultContent):
            yield ChatMessage("tool", _result(block.tool_use_id, block))
        elif isinstance(block, types.ToolUseContent):
            said.append(FunctionCallContent(block.id, block.name, block.input))
        else:
            said.append(from_block(block))
    if said:
        yield ChatMessage(role, said)


def _response(call_id: str, data: Mapping[str, Any]) -> FunctionResultContent:
    if "error" in data:
        return FunctionResultContent(call_id, data["error"]["message"], is_error=True)
    return _result(call_id, types.CallToolResult.model_validate(data["result"]))


def _result(call_id: str, result: types.CallToolResult | types.ToolResultContent) -> FunctionResultContent:
    value = read_result(result)
    if isinstance(value, list) and isinstance(result.structured_content, dict):
        # With no schema at hand, a wrapper shows in that the text is a copy of what is inside it.
        inside = read_result(result, is_wrapped=True)
        value = inside if inside == result.structured_content.get("result") else value
    return FunctionResultContent(call_id, value, is_error=bool(result.is_error))
