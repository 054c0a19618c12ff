"""Reading a reply of Chat Completions, as OpenAI and compatible servers send it."""

import json
import logging
from collections.abc import Container
from typing import Any

from toolbind import Usage, kit

from ._chat_messages import sendable
from ._common import Json, cut_off_arguments, usage_of

_TOOL_USE_FAILED = "tool_use_failed"
_FINISHED = ("", "stop", "tool_calls", "tool_call", "function_call", "tool_use")
_FINISHED_ELSEWHERE = ("eos", "eos_token", "end", "end_turn", "stop_sequence", "complete", "completed")
_FINISH_REASONS = dict.fromkeys(_FINISHED + _FINISHED_ELSEWHERE, "stop") | {
    "length": "length",
    "max_tokens": "length",
    "model_length": "length",
    "content_filter": "content_filter",
}


def finish_reason(choice: Any) -> str:
    """A choice's finish reason in the loop's terms. Any that isn't known to mean a whole reply is "incomplete"."""
    return _FINISH_REASONS.get(str(kit.field_of(choice, "finish_reason") or "").lower(), "incomplete")


def has_calls(choice: Any) -> bool:
    return bool(kit.field_of(kit.field_of(choice, "message"), "tool_calls"))


def first_choice(choices: list[Any]) -> Any:
    """The first of several alternatives. Raises `BrokenReply` if that would lose the only calls."""
    if any(map(has_calls, choices[1:])):
        if not has_calls(choices[0]):
            raise kit.BrokenReply("the first choice has no calls, and a later choice has. Answer that choice alone")
        logging.getLogger("toolbind").warning("Only the calls of the reply's first choice are answered.")
    return choices[0]


def _joined_choices(choices: list[Json]) -> Json:
    """The choices as one, since Copilot puts the text and the calls of a reply in separate choices."""
    parts = [choices[0], *filter(has_calls, choices[1:])]
    message: Json = {}
    for choice in reversed(parts):
        message |= {key: value for key, value in choice["message"].items() if value}
    message["tool_calls"] = [call for choice in parts for call in choice["message"].get("tool_calls") or ()]
    # Its finish reason is that of any part that was cut off.
    ending = next((choice for choice in parts if finish_reason(choice) != "stop"), parts[0])
    return ending | {"message": message}


def read(reply: Any, turn: int, hosted_names: Container[str], has_alternatives: bool) -> kit.Reply:
    """Read a completion. With `has_alternatives`, its choices are alternative replies, and not parts of one."""
    if not isinstance(reply, dict):
        reply = kit.plain(reply)
    choices = kit.field_of(reply, "choices")
    if not choices:
        raise kit.BrokenReply(f"the reply has no choices: {str(reply)[:300]}")
    if len(choices) > 1 and not has_alternatives:
        choices = [_joined_choices(choices)]
    choice = first_choice(choices)
    if choice.get("finish_reason") == "error":
        raise kit.BrokenReply(f"the server failed while it was replying: {choice.get('error')}")
    reason = finish_reason(choice)
    message = sendable((choice.get("message") or {}) | {"role": "assistant"})
    rejection = choice.get(_TOOL_USE_FAILED)
    calls = message.get("tool_calls", ())
    ids = kit.unique_ids([call.get("id") for call in calls], origin=[reply.get("id"), turn])
    for call, call_id in zip(calls, ids, strict=True):
        call["id"] = call_id
        call["type"] = call.get("type") or "function"
        if call["type"] == "function":
            function = call.setdefault("function", {"arguments": "{}"})
            if function.get("name") not in hosted_names:
                function["name"] = kit.WireNames.legal(function.get("name"))
            if reason != "stop":
                function["arguments"] = cut_off_arguments(function.get("arguments"))
    if not calls and message.get("content") is None:
        message["content"] = ""  # a request needs one or the other
    text = text_in(message.get("content"))
    if rejection:
        text = ""
    elif message.get("refusal"):
        text, reason = message["refusal"], "refusal"
    return kit.Reply(
        messages=[message],
        text=text,
        finish_reason=reason,
        usage=_usage(reply.get("usage") or {}),
        model=reply.get("model"),
        rejection=rejection,
    )


def text_in(content: str | list[Json] | None) -> str:
    """The text of a message's content, without any thinking parts."""
    if isinstance(content, list):
        return "".join(part.get("text") or "" for part in content if part.get("type", "text") == "text")
    return content or ""


def _usage(usage: Json) -> Usage:
    cache_hits = {"cached_tokens": usage.get("prompt_cache_hit_tokens")}  # DeepSeek's field
    return usage_of(
        input_tokens=usage.get("prompt_tokens") or 0,
        output_tokens=usage.get("completion_tokens") or 0,
        total_tokens=usage.get("total_tokens") or 0,
        input_details=cache_hits | (usage.get("prompt_tokens_details") or {}),
        output_details=usage.get("completion_tokens_details") or {},
    )


def rejected_reply(error: Exception) -> Json | None:
    """The completion in Groq's `tool_use_failed` error, which holds the call that the model wrote, or None."""
    body = getattr(error, "body", None)
    body = kit.field_of(body, "error") or body
    if not isinstance(body, dict) or body.get("code") != _TOOL_USE_FAILED:
        return None
    written = str(body.get("failed_generation") or "")
    try:
        attempt = json.loads(written)
    except (ValueError, RecursionError):
        attempt = None
    attempts = attempt if isinstance(attempt, list) else [attempt]
    message: Json = {"content": written or "(A tool call that could not be read.)"}
    if attempts and all(isinstance(kit.field_of(each, "name"), str) for each in attempts):
        functions = [
            {"name": each["name"], "arguments": each.get("arguments", each.get("parameters"))} for each in attempts
        ]
        message = {"tool_calls": [{"function": function} for function in functions]}
    rejection = kit.Reply.rejection_for(body.get("message", ""))
    return {"choices": [{"message": message, _TOOL_USE_FAILED: rejection}]}
