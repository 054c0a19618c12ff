"""The reply whose calls a run is answering."""

import asyncio
import json
from collections import deque
from typing import Any

from agents import Agent, ModelSettings, RunContextWrapper
from agents.tool_context import ToolContext

from toolbind import kit

from ._internals import Executor
from ._ordering import CallOrder
from ._pauses import EarlierPause, stored_pause

_PAUSES_KEPT = 32  # each record lists the nearest earlier pauses, and not all, or a state would grow as their square


class CurrentReply:
    """What the calls of one reply share, from the first question about approval until the last of them has run.

    Args:
        executor: The SDK's object that runs the reply's calls.
        context: The `ToolContext` of any one of the calls.
        read_only: Whether each of the calls to toolbind's tools only reads, by its position.
    """

    def __init__(self, executor: Executor, context: ToolContext[Any], read_only: dict[int, bool]) -> None:
        self.positions = {run.call.call_id: position for position, run in enumerate(executor.tool_runs())}
        self.order = CallOrder(read_only, executor.tasks)
        self.calls = kit.FrameworkReply(lambda: scope(context), is_cut_off=_is_cut_off(context))
        self.approval_lock = asyncio.Lock()
        """An approver is asked about one call at a time, also among reads that overlap."""
        self.prepared: dict[str, kit.FrameworkCall] = {}
        """The calls that have been asked about and needn't pause, by id."""
        self.paused: deque[EarlierPause] = deque(maxlen=_PAUSES_KEPT)


def scope(context: RunContextWrapper[Any]) -> str:
    """Text that tells a run from the conversation's others. Within a run, the SDK sees to it that call ids differ."""
    questions = [item for item in context.turn_input if kit.field_of(item, "role") == "user"]
    content = kit.field_of(questions[-1], "content") if questions else ""
    if isinstance(content, str):
        return json.dumps([len(questions), [content]])
    return json.dumps([len(questions), [kit.field_of(part, "text") for part in content]])


def reply_id(call: Any) -> str | None:
    """An id that is new with each reply, also on a server that repeats its call ids."""
    response_id: str | None = kit.field_of(kit.field_of(call, "provider_data"), "response_id")  # on Chat Completions
    return response_id or kit.field_of(call, "id")


def _is_cut_off(context: ToolContext[Any]) -> bool:
    """Whether the reply has used all its tokens. On Chat Completions the SDK drops the finish reason."""
    requests = context.usage.request_usage_entries
    agent, config = context.agent, context.run_config
    if not requests or not isinstance(agent, Agent) or stored_pause(context.tool_call):
        return False
    limit = _token_limit(config.model_settings if config else None) or _token_limit(agent.model_settings)
    return limit is not None and requests[-1].output_tokens >= limit


def _token_limit(settings: ModelSettings | None) -> int | None:
    """The most tokens that a reply may have. Reasoning models take it only as `max_completion_tokens`."""
    if settings is None:
        return None
    for extra in (settings.extra_body, settings.extra_args):
        if isinstance(limit := kit.field_of(extra, "max_completion_tokens"), int):
            return limit
    return settings.max_tokens
