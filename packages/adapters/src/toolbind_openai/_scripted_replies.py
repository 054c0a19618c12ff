"""An assistant message, as each API would send it. Token counts are a quarter of the characters."""

import re
from collections.abc import Iterator

from ._common import Json

_pieces = re.compile(r".{1,8}", re.DOTALL).findall


def _tokens(value: object) -> int:
    return len(str(value)) // 4


def completion(message: Json, request: Json, turn: int) -> Json:
    read, written = _tokens(request.get("messages")), _tokens(message)
    reason = "tool_calls" if message.get("tool_calls") else "stop"
    return {
        "id": f"chatcmpl-{turn}",
        "object": "chat.completion",
        "created": 0,
        "model": request.get("model"),
        "choices": [{"index": 0, "message": {"role": "assistant", **message}, "finish_reason": reason}],
        "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
    }


def chunks(whole: Json) -> Iterator[Json]:
    (choice,) = whole["choices"]
    message = choice["message"]
    deltas = [{key: value for key, value in message.items() if key not in ("content", "tool_calls")}]
    deltas += [{"content": piece} for piece in _pieces(message.get("content") or "")]
    for index, call in enumerate(message.get("tool_calls") or ()):
        fragments = [call | {"function": call["function"] | {"arguments": ""}}]
        fragments += [{"function": {"arguments": piece}} for piece in _pieces(call["function"]["arguments"])]
        deltas += [{"tool_calls": [{"index": index, **fragment}]} for fragment in fragments]
    head = {"id": whole.get("id"), "object": "chat.completion.chunk", "created": 0, "model": whole.get("model")}
    for delta in deltas:
        yield head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield head | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    yield head | {"choices": [], "usage": whole.get("usage")}


def response(message: Json, request: Json, turn: int) -> Json:
    parts: list[Json] = []
    if message.get("content"):
        parts.append({"type": "output_text", "text": message["content"], "annotations": [], "logprobs": []})
    if message.get("refusal"):
        parts.append({"type": "refusal", "refusal": message["refusal"]})
    output = [{"type": "message", "id": f"msg_{turn}", "role": "assistant", "content": parts}] if parts else []
    for place, call in enumerate(message.get("tool_calls") or ()):
        output.append({"type": "function_call", "id": f"fc_{turn}_{place}", "call_id": call["id"], **call["function"]})
    read, written = _tokens(request.get("input")), _tokens(message)
    return {
        "id": f"resp_{turn}",
        "object": "response",
        "created_at": 0,
        "status": "completed",
        "model": request.get("model"),
        "output": [item | {"status": "completed"} for item in output],
        "usage": {"input_tokens": read, "output_tokens": written, "total_tokens": read + written},
    }


def events(whole: Json) -> Iterator[Json]:
    yield {"type": "response.created", "response": whole | {"status": "in_progress", "output": []}}
    for index, item in enumerate(whole["output"]):
        place = {"output_index": index, "item_id": item.get("id")}
        yield {"type": "response.output_item.added", "output_index": index, "item": item | {"content": []}}
        for piece in _pieces("".join(part.get("text", "") for part in item.get("content") or ())):
            yield {"type": "response.output_text.delta", "content_index": 0, "delta": piece} | place
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{whole.get('status', 'completed')}", "response": whole}
