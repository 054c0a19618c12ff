"""The results of pydantic-ai and the OpenAI Agents SDK. Their adapters read the messages, and this adds the rest."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from toolbind import ChatMessage, TextContent, Usage

from .charges import Charge, charge_for, response_with, total_usage, usage_beyond
from .outcome import Answer
from .provider_replies import CUT_SHORT, read_usage
from .transcripts import calls_with_results, ending_in, final_text, start_of_answer


def read_framework_result(given: object, asked: Sequence[ChatMessage]) -> Answer | None:
    """None if `given` is no result of either framework."""
    if hasattr(given, "all_messages") and hasattr(given, "output"):
        return _read_pydantic_ai(given.all_messages(), given.output, asked, _tokens_outside_messages(given))
    if isinstance(given, list) and given and type(given[0]).__module__.startswith("pydantic_ai."):
        return _read_pydantic_ai(given, None, asked, Usage())
    if hasattr(given, "raw_responses") and hasattr(given, "new_items"):
        return _read_agents_sdk(given, asked)
    return None


def _read_pydantic_ai(history: list[Any], output: object, asked: Sequence[ChatMessage], rest: Usage) -> Answer:
    from toolbind_pydantic_ai import transcript

    messages = transcript(history)
    start = start_of_answer(asked, messages)
    history = _after_questions(history, sum(message.role == "user" for message in messages[:start]))
    replies = [message for message in history if message.kind == "response"]
    charges = [
        charge_for(reply.model_name, _pydantic_ai_usage(reply.usage))
        for reply in replies
        if reply.model_name or reply.usage.total_tokens  # otherwise the application wrote it
    ]
    if rest.total_tokens:
        charges.append(Charge("target", None, rest))
    parts = [part for message in history for part in message.parts]
    pending = tuple(call.tool_call_id for call in getattr(output, "approvals", ()) if hasattr(call, "tool_call_id"))
    finish_reason = None
    if pending:
        finish_reason = "approval"
    elif replies:
        finish_reason = CUT_SHORT.get(replies[-1].finish_reason)
    messages = messages[start:]
    if replies and (answer := _pydantic_ai_answer(replies[-1], messages)):
        messages = ending_in(messages, answer)
    return Answer(
        response_with(messages, charges),
        finish_reason=finish_reason,
        pending=pending,
        denied=tuple(part.tool_call_id for part in parts if getattr(part, "outcome", None) == "denied"),
        charges=tuple(charges),
    )


def _pydantic_ai_answer(reply: Any, messages: list[ChatMessage]) -> str | None:
    """The text of the last reply, or its typed output, whose call a transcript has as text. None if it only calls."""
    calls = [part.args_as_json_str() for part in reply.parts if part.part_kind == "tool-call"]
    last = next((message for message in reversed(messages) if message.role == "assistant"), None)
    if last is None:
        return None
    if not calls:
        return final_text([last])
    return next((part.text for part in last.contents if isinstance(part, TextContent) and part.text in calls), None)


def _pydantic_ai_usage(used: Any) -> Usage:
    return Usage(used.input_tokens, used.output_tokens, used.cache_read_tokens, used.cache_write_tokens)


def _tokens_outside_messages(result: Any) -> Usage:
    """An agent that a tool runs with `usage=ctx.usage` adds to the run's total alone, as does a trimmed history."""

    def total(messages: list[Any]) -> Usage:
        return sum((_pydantic_ai_usage(one.usage) for one in messages if one.kind == "response"), Usage())

    used = _pydantic_ai_usage(result.usage)
    if used == total(result.all_messages()):  # the total was carried over from the history's runs
        return Usage()
    return usage_beyond(used, total(result.new_messages()))


def _after_questions(history: list[Any], count: int) -> list[Any]:
    """The history from its `count`th user prompt on. Replies can't be counted, since a transcript leaves some out."""
    for position, message in enumerate(history):
        count -= sum(part.part_kind == "user-prompt" for part in message.parts)
        if count <= 0:
            return history[position:]
    return history


def _read_agents_sdk(result: Any, asked: Sequence[ChatMessage]) -> Answer:
    """`result` may also be the `run_data` of one of the SDK's exceptions."""
    from toolbind_openai_agents import transcript

    if hasattr(result, "to_input_list"):
        messages = transcript(result)
    else:
        messages = transcript(result.input) + transcript(result.new_items)
    start = start_of_answer(asked, messages)
    charges = [charge_for(_model_of(reply), _agents_usage(reply.usage)) for reply in result.raw_responses]
    # An agent that was called as a tool adds to the run's total alone, and leaves no trace of its model.
    rest = usage_beyond(_agents_usage(result.context_wrapper.usage), total_usage(charges, "target"))
    if rest.total_tokens:
        charges.append(Charge("target", None, rest))
    pending = tuple(item.call_id for item in getattr(result, "interruptions", ()) if item.call_id)
    is_approved = result.context_wrapper.is_tool_approved
    failed = [call for call, answer in calls_with_results(messages[start:]) if answer and answer.is_error]
    return Answer(
        response_with(messages[start:], charges),
        finish_reason="approval" if pending else None,
        pending=pending,
        denied=tuple(call.call_id for call in failed if is_approved(call.name, call.call_id) is False),
        charges=tuple(charges),
        uncharged=transcript(result.input)[start:],
    )


def _agents_usage(usage: Any) -> Usage:
    counts = {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens}
    details = {name: getattr(usage, name).model_dump() for name in ("input_tokens_details", "output_tokens_details")}
    return read_usage(counts | details) or Usage()


def _model_of(reply: Any) -> str | None:
    """The SDK notes no model with a reply of the Responses API. The agent's own may be overridden by a `RunConfig`."""
    for item in reply.output:
        if model := (getattr(item, "provider_data", None) or {}).get("model"):
            return str(model)
    return None
