"""The wire format of Chat Completions."""

from collections.abc import Container, Sequence
from typing import Any

from toolbind import AIContent, DataContent, FunctionCallContent, FunctionResultContent, UriContent, Usage
from toolbind.kit import (
    Dialect,
    OpenCalls,
    Reply,
    WireNames,
    answered_positions,
    describe_content,
    media_kind,
    output_label,
    plain,
    unique_ids,
)

from ._chat_stream import ChatAssembler
from ._common import BrokenReply, Json, argument_text, unforced
from ._transcript import carries_tool_output, transcript

CUT_OFF = ("length", "content_filter")
_NOT_FOR_REQUESTS = ("annotations", "parsed", "parsed_arguments", "index")


class ChatDialect(Dialect[Any]):
    transcript = staticmethod(transcript)

    def __init__(self, client: Any, offered: set[str], foreign_names: Container[str]) -> None:
        self._client, self._foreign_names = client, foreign_names
        self._offered = offered

    def send(self, messages: list[Json], params: Json, stream: bool) -> Any:
        if stream:
            params = {"stream": True, "stream_options": {"include_usage": True}} | params
        return self._client.chat.completions.create(messages=list(messages), **params)

    def read(self, reply: Any, history: list[Json]) -> Reply:
        reply = reply if isinstance(reply, dict) else plain(reply)
        if not isinstance(reply, dict) or not reply.get("choices"):
            raise BrokenReply(f"the reply has no choices: {str(reply)[:300]}")
        choice, usage = reply["choices"][0], reply.get("usage") or {}
        reason = choice.get("finish_reason")
        if reason == "error":
            raise BrokenReply(f"the server failed while it was replying: {choice.get('error')}")
        message = sendable(choice["message"] | {"role": "assistant"})
        calls = message.get("tool_calls", ())
        for call, call_id in zip(calls, unique_ids([call.get("id") for call in calls], len(history)), strict=True):
            call["id"], call["type"] = call_id, call.get("type") or "function"
            if call["type"] == "function":
                function = call.setdefault("function", {})
                if function.get("name") not in self._foreign_names:
                    function["name"] = WireNames.legal(function.get("name"))
                function["arguments"] = argument_text(function.get("arguments"), reason in CUT_OFF)
        if not calls and message.get("content") is None:
            message["content"] = ""  # a request needs one or the other
        return Reply(
            messages=[message],
            text=message.get("refusal") or _text(message.get("content")),
            finish_reason="refusal" if message.get("refusal") else reason if reason in CUT_OFF else "stop",
            usage=Usage(usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0),
            model=reply.get("model"),
        )

    def assembler(self) -> ChatAssembler:
        return ChatAssembler(self._offered)

    def open_calls(self, messages: list[Json]) -> OpenCalls:
        if not (start := _after_last_reply(messages)):
            return OpenCalls([])
        pending = calls_of(messages[start - 1], self._foreign_names)
        pending.answered = answered_positions(pending.calls, [each.get("tool_call_id") for each in messages[start:]])
        pending.is_overtaken = not all(map(_is_result, messages[start:]))
        return pending

    def add_results(self, messages: list[Json], results: list[FunctionResultContent]) -> None:
        start = _after_last_reply(messages)
        tail = messages[start:] + result_messages(results)
        files = [part for message in tail if carries_tool_output(message) for part in message["content"]]
        messages[start:] = [message for message in tail if message["role"] == "tool"]
        messages += [{"role": "user", "content": files}] if files else []
        messages += [message for message in tail if not _is_result(message)]

    def unforced(self, params: Json) -> Json:
        return unforced(params)


def sendable(message: Json) -> Json:
    """A message without the fields that only a reply may have. Those that we don't know are kept."""
    if message.get("role") != "assistant":
        return message
    message = _without_extras(message) | {"content": message.get("content")}
    if calls := message.pop("tool_calls", None):
        message["tool_calls"] = [
            _without_extras(call) | ({"function": _without_extras(call["function"])} if call.get("function") else {})
            for call in calls
        ]
    return message | ({"audio": {"id": message["audio"]["id"]}} if "audio" in message else {})


def _without_extras(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None and key not in _NOT_FOR_REQUESTS}


def _text(content: str | list[Json] | None) -> str:
    return "".join(part.get("text", "") for part in content) if isinstance(content, list) else content or ""


def _is_result(message: Json) -> bool:
    return message.get("role") == "tool" or carries_tool_output(message)


def _after_last_reply(messages: Sequence[Json]) -> int:
    start = len(messages)
    while start and messages[start - 1].get("role") != "assistant":
        start -= 1
    return start


def calls_of(message: Any, foreign_names: Container[str]) -> OpenCalls:
    calls, foreign = [], set()
    for place, call in enumerate(_fields(message).get("tool_calls") or ()):
        call = _fields(call)
        function = call.get("function")
        body = _fields(function or call.get("custom") or {})
        name = body.get("name") or ""
        if function is None or name in foreign_names:
            foreign.add(place)
        call_id = call.get("id") or unique_ids([None], place)[0]
        calls.append(FunctionCallContent(call_id, name, body.get("arguments" if function else "input")))
    return OpenCalls(calls, set(), foreign)


def _fields(value: Any) -> Any:
    """An SDK object's fields, or a dict itself."""
    return getattr(value, "__dict__", None) or value


def result_messages(results: list[FunctionResultContent]) -> list[Any]:
    """Tool messages take only text, so files follow in one user message."""
    messages: list[Json] = []
    files: list[Json] = []
    for result in results:
        if contents := result.contents:
            parts = [(content, _file_part(content)) for content in contents]
            text = "\n".join(_FOLLOWS if part else describe_content(content) for content, part in parts)
            if carried := [part for _, part in parts if part]:
                files += [{"type": "text", "text": output_label(result.call_id)}, *carried]
        else:
            text = result.text
        messages.append({"role": "tool", "tool_call_id": result.call_id, "content": text})
    return [*messages, {"role": "user", "content": files}] if files else messages


_FOLLOWS = "[A file, which follows the tool messages]"


def _file_part(content: AIContent) -> Json | None:
    kind = media_kind(content)
    if kind == "image" and isinstance(content, DataContent | UriContent):
        return {"type": "image_url", "image_url": {"url": content.uri}}
    if kind == "pdf" and isinstance(content, DataContent):
        return {"type": "file", "file": {"filename": content.name or "file.pdf", "file_data": content.uri}}
    return None
