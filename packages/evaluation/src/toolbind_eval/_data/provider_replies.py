"""Raw completions and lists of messages, as the providers' SDKs and LangChain give them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from toolbind import ChatMessage, ChatResponse, FunctionCallContent, TextContent, UnknownContent, Usage
from toolbind.kit import argument_object

from .._datasets.messages import is_message, read_messages
from .._text import arguments_text
from .charges import Charge, charge_for, response_with
from .outcome import Answer
from .transcripts import calls_in, calls_with_results, ending_in, start_of_answer, with_calls

_FIX = (
    "A response must be a string, a ChatResponse, an adapter's Run or transcript(), a framework's result, "
    "a provider's completion or list of messages, or Outcome(response, state=...)"
)
CUT_SHORT = {
    **dict.fromkeys(("length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"), "length"),
    **dict.fromkeys(("error", "failed", "abort", "queued", "in_progress", "pause_turn"), "error"),
    "content_filter": "content_filter",
    "cancelled": "cancelled",
    "MAX_TOKENS": "length",
    **dict.fromkeys(("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII"), "content_filter"),
    **dict.fromkeys(("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS", "OTHER"), "error"),
}
"""Providers' words for a reply that was cut short, and ours."""
_OUTPUT_ACCEPTED = "Returning structured response:"  # LangChain's default words
_SEVERAL_CHOICES = "it has several choices. Return the message of the one to score"


def read_provider_reply(given: object, asked: Sequence[ChatMessage]) -> Answer:
    """A completion, a message, a list of messages or a LangGraph state. Other values raise `TypeError`."""
    try:
        match _as_data(given):
            case {"choices": [{"message": dict(message)} as choice]} as reply:
                return _completion([message], reply, choice.get("finish_reason"))
            case {"choices": [_, _, *_]} | {"candidates": [_, _, *_]}:
                raise ValueError(_SEVERAL_CHOICES)
            case {"object": "response", "output": list(items)} as reply:
                reason = (reply.get("incomplete_details") or {}).get("reason") or reply.get("status")
                return _completion(items, reply, reason)
            case ({"candidates": list()} | {"prompt_feedback": dict()} | {"promptFeedback": dict()}) as reply:
                return _gemini_response(reply, asked)
            case {"messages": list(items), "__interrupt__": [_, *_]}:
                return _paused(_conversation(items, asked))
            case {"messages": list(items), "structured_response": output}:
                return _conversation(items, asked, output)
            case {"messages": list(items)} | list(items):
                return _conversation(items, asked)
            case {"role": str()} | {"type": "ai"} as message:
                return _conversation([message], asked)
    except (ValueError, LookupError, AttributeError) as error:
        raise TypeError(f"{_FIX}. This {type(given).__name__} can't be read: {error}.") from error
    raise TypeError(f"{_FIX}, not {type(given).__name__}.")


def _as_data(value: Any) -> Any:
    if hasattr(value, "to_json_dict"):  # Gemini's objects hold bytes and enums
        return value.to_json_dict()
    if hasattr(value, "model_dump"):
        return value.model_dump(exclude_none=True, warnings=False)
    if hasattr(value, "interrupts") and isinstance(getattr(value, "value", None), Mapping):  # LangGraph's GraphOutput
        return {**value.value, "__interrupt__": value.interrupts}
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, tuple) else value


def _read(items: list[Any]) -> list[ChatMessage]:
    """One message for each item."""
    messages = []
    for item in items:
        if not isinstance(item, dict):
            raise ValueError(f"{item!r:.40} is no message")
        # A history that was built by hand holds the SDK's own objects inside its dicts.
        lists = {key: list(map(_as_data, value)) for key, value in item.items() if isinstance(value, list)}
        if is_message(item):
            messages += read_messages([item | lists])[0]
        elif "role" in item or "type" not in item:
            messages += read_messages([{"content": None} | item | lists])[0]
        else:  # such as a search that the provider ran itself
            messages.append(ChatMessage("assistant", UnknownContent({"kind": f"openai.{item['type']}", "item": item})))
    return messages


def _completion(items: list[Any], reply: dict[str, Any], reason: str | None) -> Answer:
    response = ChatResponse(_read(items), read_usage(reply.get("usage")), reply.get("model"))
    charges = (charge_for(response.model, response.usage),)
    return Answer(response, finish_reason=CUT_SHORT.get(reason or ""), charges=charges)


def _conversation(given: list[Any], asked: Sequence[ChatMessage], output: object = None) -> Answer:
    """Messages that may begin with the case's own. Anthropic's and LangChain's each carry their usage."""
    items = list(map(_as_data, given))
    messages = _read(items)
    if messages and messages[0].role not in ("assistant", "tool"):
        start = start_of_answer(asked, messages)
        items, messages = items[start:], messages[start:]
    model, reason, charges, uncharged = None, None, [], []
    for item, message in zip(items, messages, strict=True):
        details = item | (item.get("response_metadata") or {})
        model = details.get("model_name") or details.get("model") or model
        reason = details.get("stop_reason") or details.get("finish_reason")
        usage = read_usage(item.get("usage_metadata") or item.get("usage"))
        if usage and usage.total_tokens:
            charges.append(Charge("target", model, usage))  # a graph may use several models
        else:
            uncharged.append(message)
    return Answer(
        response_with(_with_output_as_text(messages, output), charges, model),
        finish_reason=CUT_SHORT.get(reason or ""),
        charges=tuple(charges),
        uncharged=with_calls(uncharged),
    )


def _with_output_as_text(messages: list[ChatMessage], output: object) -> list[ChatMessage]:
    """LangChain may ask for a typed `output` as a call. That is the final answer, and no call of a tool."""
    if not messages or messages[-1].role != "tool":
        return messages
    pairs, last_calls = calls_with_results(messages), calls_in(with_calls(messages)[-1:])
    answers = {}
    for call, result in pairs:
        if result and (result.text.startswith(_OUTPUT_ACCEPTED) or (call in last_calls and _is_output(call, output))):
            answers[id(call)] = TextContent(arguments_text(call))
    names = {call.name for call, _ in pairs if id(call) in answers}
    if not any(call.name in names for call in last_calls):
        return messages
    left_out = {id(part) for pair in pairs if pair[0].name in names for part in pair} - answers.keys()
    rest = []
    for message in messages:
        if contents := [answers.get(id(part), part) for part in message.contents if id(part) not in left_out]:
            rest.append(ChatMessage(message.role, contents))
    return ending_in(rest, list(answers.values())[-1].text)


def _is_output(call: FunctionCallContent, output: object) -> bool:
    return bool(output) and (call.name == type(output).__name__ or argument_object(call.arguments) == output)


def _paused(answer: Answer) -> Answer:
    """The answer of a graph that was interrupted, in which each call that has no result waits."""
    calls = calls_with_results(answer.response.messages)
    answer.pending = tuple(call.call_id for call, result in calls if result is None)
    if answer.pending:
        answer.finish_reason = "approval"
    return answer


def _gemini_response(given: dict[str, Any], asked: Sequence[ChatMessage]) -> Answer:
    """With automatic function calling, the SDK keeps the earlier turns, but the tokens of the last one alone."""
    reply = _snake_case(given)
    (candidate,) = map(_snake_case, reply.get("candidates") or [{"finish_reason": "SAFETY"}])  # the prompt was blocked
    counts = Counter(_snake_case(reply.get("usage_metadata") or {}))
    usage = {
        "input_tokens": counts["prompt_token_count"] + counts["tool_use_prompt_token_count"],
        "output_tokens": counts["candidates_token_count"] + counts["thoughts_token_count"],
        "input_tokens_details": {"cached_tokens": counts["cached_content_token_count"]},
        "output_tokens_details": {"reasoning_tokens": counts["thoughts_token_count"]},
    }
    message = {
        "role": "model",
        "parts": (candidate.get("content") or {}).get("parts") or [],
        "usage": usage,
        "model": reply.get("model_version"),
        "finish_reason": candidate.get("finish_reason"),
    }
    return _conversation([*(reply.get("automatic_function_calling_history") or ()), message], asked)


def _snake_case(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Gemini's REST API spells its keys in camel case, and its SDK doesn't."""
    return {re.sub("(?=[A-Z])", "_", name).lower(): value for name, value in fields.items() if value is not None}


def read_usage(counts: Mapping[str, Any] | None) -> Usage | None:
    """Token counts as Chat Completions, Responses, Anthropic or LangChain report them."""
    if not counts:
        return None

    def first(source: Mapping[str, Any], *names: str) -> Any:
        return next((source[name] for name in names if source.get(name)), 0)

    sent = first(counts, "prompt_tokens_details", "input_tokens_details", "input_token_details") or {}
    made = first(counts, "completion_tokens_details", "output_tokens_details", "output_token_details") or {}
    # Anthropic alone leaves these two out of its input tokens.
    read, written = first(counts, "cache_read_input_tokens"), first(counts, "cache_creation_input_tokens")
    return Usage(
        first(counts, "prompt_tokens") or first(counts, "input_tokens") + read + written,
        first(counts, "completion_tokens", "output_tokens"),
        cached_input_tokens=read or first(sent, "cached_tokens", "cache_read"),
        cache_write_tokens=written or first(sent, "cache_write_tokens", "cache_creation"),
        reasoning_tokens=first(made, "reasoning_tokens", "reasoning", "thinking_tokens"),
    )
