"""The messages of Chat Completions: reading their calls, and writing ones that servers take."""

import re
from collections.abc import Container, Iterator
from itertools import groupby
from typing import Any

from toolbind import (
    AIContent,
    ChatMessage,
    DataContent,
    FunctionCallContent,
    FunctionResultContent,
    ReasoningContent,
    UnknownContent,
    UriContent,
    kit,
)

from ._common import CHAT, Json, fitting_id, message_of
from ._transcript import carries_tool_output

_NOT_FOR_REQUESTS = ("annotations", "parsed", "parsed_arguments", "index", "channel", "executed_tools")
_LONGEST_ID = 40
_AUDIO_FORMATS = {"audio/wav": "wav", "audio/x-wav": "wav", "audio/mp3": "mp3", "audio/mpeg": "mp3"}


def sendable(message: Json) -> Json:
    """A message without the fields that only a reply may have. Those that we don't know are kept."""
    if message.get("role") == "user" and isinstance(message.get("content"), list):
        return message | {"content": list(map(_sendable_part, message["content"]))}
    if message.get("role") != "assistant":
        return message
    message = _without_extras(message) | {"content": message.get("content")}
    if calls := message.pop("tool_calls", None):
        message["tool_calls"] = list(map(_sendable_call, calls))
    if isinstance(message.get("reasoning_details"), list):
        message["reasoning_details"] = _whole_details(message["reasoning_details"])
    if "audio" in message:
        message["audio"] = {"id": message["audio"]["id"]}
    return message


def _sendable_part(part: Json) -> Json:
    image = kit.mislabelled_image(kit.field_of(part.get("image_url"), "url"))
    if image is None:
        return part
    return _user_part(image) or part


def _sendable_call(call: Json) -> Json:
    call = _without_extras(call)
    if function := call.get("function"):
        call["function"] = _without_extras(function) | {"arguments": kit.argument_text(function.get("arguments"))}
    return call


def _without_extras(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None and key not in _NOT_FOR_REQUESTS}


def _whole_details(fragments: list[Any]) -> list[Any]:
    """Reasoning blocks from the fragments that OpenRouter streams, since a signature holds only for the whole."""
    groups: list[list[Any]] = []
    unsigned: dict[tuple[Any, Any], list[Any]] = {}
    for fragment in fragments:
        if kit.field_of(fragment, "type") not in ("reasoning.text", "reasoning.summary"):
            groups.append([fragment])  # encrypted blocks come whole
            continue
        key = fragment["type"], fragment.get("index")
        if key not in unsigned:
            unsigned[key] = []
            groups.append(unsigned[key])
        unsigned[key].append(fragment)
        if fragment.get("signature"):
            del unsigned[key]
    return list(map(_joined, groups))


def _joined(fragments: list[Any]) -> Any:
    if len(fragments) == 1:
        return fragments[0]
    block = {key: value for fragment in fragments for key, value in fragment.items() if value not in (None, "")}
    for key in block.keys() & {"text", "summary"}:
        block[key] = "".join(fragment.get(key) or "" for fragment in fragments)
    return block


def open_calls_of(message: Any, hosted_names: Container[str]) -> kit.OpenCalls:
    """A message's calls. Those to custom tools, and to the functions in `hosted_names`, are the caller's."""
    open_calls = kit.OpenCalls([])
    for position, call in enumerate(_fields(message).get("tool_calls") or ()):
        call = _fields(call)
        function = call.get("function")
        body = _fields(function or call.get("custom") or {})
        name = body.get("name") or ""
        if function is None or name in hosted_names:
            open_calls.caller_handled.add(position)
        open_calls.lacks_ids |= not call.get("id")
        call_id = call.get("id") or kit.unique_ids([None], position)[0]
        arguments = kit.sent_arguments(body.get("arguments")) if function else body.get("input")
        open_calls.calls.append(FunctionCallContent(call_id, name, arguments))
    return open_calls


def _fields(value: Any) -> Any:
    """An SDK object's fields, or a dict itself."""
    return getattr(value, "__dict__", None) or value


def result_messages(results: list[FunctionResultContent]) -> list[Any]:
    """The tool messages for these results. They take only text, so files follow in one user message."""
    messages: list[Json] = []
    files: list[Json] = []
    for result in results:
        text, parts = _text_and_files(result)
        messages.append({"role": "tool", "tool_call_id": result.call_id, "content": text})
        if parts:
            files += [{"type": "text", "text": kit.output_label(result.call_id)}, *parts]
    if files:
        messages.append({"role": "user", "content": files})
    return messages


def _text_and_files(result: FunctionResultContent) -> tuple[str, list[Json]]:
    contents = result.contents
    if not contents:
        return result.text, []
    lines, parts = [], []
    for content in map(kit.within_openai_limits, contents):
        if part := _file_part(content):
            lines.append(kit.FILE_FOLLOWS)
            parts.append(part)
        else:
            lines.append(kit.describe_content(content))
    return "\n".join(lines), parts


def files_in(messages: list[Json]) -> Iterator[kit.RequestFile]:
    """The images and files in these messages."""
    for message in messages:
        if message.get("role") != "user" or not isinstance(message.get("content"), list):
            continue
        is_result = carries_tool_output(message)
        for part in message["content"]:
            image = kit.field_of(part.get("image_url"), "url")
            if data := image or kit.field_of(part.get("file"), "file_data"):
                yield kit.RequestFile(part, data, bool(image), is_result)


def _file_part(content: AIContent) -> Json | None:
    content = kit.with_true_type(content)
    kind = kit.media_kind(content)
    if kind == "image" and isinstance(content, DataContent | UriContent):
        return {"type": "image_url", "image_url": {"url": content.uri}}
    if kind == "pdf" and isinstance(content, DataContent):
        return {"type": "file", "file": {"filename": content.name or "file.pdf", "file_data": content.uri}}
    return None


def write(message: ChatMessage) -> list[Json]:
    """One message as Chat messages, without what only another API can read."""
    if message.role == "tool":
        return result_messages([_fitted(each) for each in message.contents if isinstance(each, FunctionResultContent)])
    if message.role == "assistant":
        return _write_reply(message.contents)
    parts = [part for content in message.contents if (part := _user_part(content))]
    return message_of(message.role, parts)


def _fitted(result: FunctionResultContent) -> FunctionResultContent:
    """The result under an id that Chat takes. The label before its files has that id too."""
    call_id = fitting_id(result.call_id, _LONGEST_ID)
    return result if call_id == result.call_id else FunctionResultContent(call_id, result.result, result.text)


def _user_part(content: AIContent) -> Json | None:
    if isinstance(content, UnknownContent) and content.data.get("kind") == "openai.file":
        return dict(content.data["item"])
    if isinstance(content, DataContent) and content.data and (audio := _AUDIO_FORMATS.get(content.media_type)):
        return {"type": "input_audio", "input_audio": {"data": content.base64, "format": audio}}
    if part := _file_part(content):
        return part
    if text := kit.text_of(content):
        return {"type": "text", "text": text}
    return None


def _write_reply(contents: list[AIContent]) -> list[Json]:
    own: Json = {}
    for content in contents:
        if isinstance(content, ReasoningContent) and content.source == CHAT:
            own |= kit.plain(content.data)
    own.pop("server", None)
    signatures = own.pop("calls", {})
    thinking = own.pop("parts", [])
    calls = [
        {
            "id": fitting_id(call.call_id, _LONGEST_ID),
            "type": "function",
            "function": {"name": call.name, "arguments": kit.argument_text(call.arguments)},
            **signatures.get(call.call_id, {}),
        }
        for call in contents
        if isinstance(call, FunctionCallContent)
    ]
    text = "".join(map(kit.text_of, contents))
    if not text and not calls:
        return []
    message = {"role": "assistant", "content": text or None, **own}
    if thinking:
        message["content"] = thinking
        if text:
            thinking.append({"type": "text", "text": text})
    if calls:
        message["tool_calls"] = calls
    return [message]


def in_call_order(messages: list[Json]) -> list[Json]:
    """A history with each reply's results in its calls' order. Many models' templates drop the ids that pair them."""
    sent: list[Json] = []
    for is_result, group in groupby(messages, lambda message: message.get("role") == "tool"):
        run = list(group)
        if is_result and sent and len(run) > 1:
            by_id = {message.get("tool_call_id"): message for message in run}
            ids = [call.get("id") for call in sent[-1].get("tool_calls") or ()]
            if len(ids) == len(run) == len(by_id) and by_id.keys() == set(ids):
                run = [by_id[call_id] for call_id in ids]
        sent += run
    return sent


def for_mistral(messages: list[Json]) -> list[Json]:
    """A history for Mistral, which wants ids of nine characters, and no user message after a tool message."""

    def legal(call_id: str) -> str:
        if re.fullmatch("[A-Za-z0-9]{9}", call_id):
            return call_id
        return kit.hashed_id(call_id)

    sent: list[Json] = []
    for message in messages:
        if message.get("role") == "user" and sent and sent[-1].get("role") == "tool":
            sent.append({"role": "assistant", "content": "OK"})
        if message.get("tool_call_id"):
            message = message | {"tool_call_id": legal(message["tool_call_id"])}
        elif message.get("tool_calls"):
            message = message | {"tool_calls": [call | {"id": legal(call["id"])} for call in message["tool_calls"]]}
        sent.append(message)
    return sent
