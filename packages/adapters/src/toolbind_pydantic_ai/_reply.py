"""The model's reply that a run is answering."""

import json
import weakref
from collections.abc import Iterator
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.messages import ModelMessage, ModelResponse, ToolCallPart, ToolReturnPart, UserPromptPart

from toolbind.kit import FrameworkReply, argument_object

from ._pauses import PauseRecords

_CUT_OFF_REASONS = ("length", "content_filter", "error")

_replies: "weakref.WeakValueDictionary[tuple[str | None, int], CurrentReply]" = weakref.WeakValueDictionary()


class CurrentReply:
    """The last response of a run's history. All of the run's toolsets share it, so their calls keep one order."""

    def __init__(self, ctx: RunContext[Any], response: ModelResponse, index: int) -> None:
        self._messages = ctx.messages
        self._response = response
        self._index = index
        self._parts = {part.tool_call_id: part for part in response.tool_calls}
        self._positions = {call_id: position for position, call_id in enumerate(self._parts)}
        self._paused: set[str] = set()
        self.id = response.provider_response_id
        self.pauses = PauseRecords(response, ctx.conversation_id)
        self.calls = self._new_calls()

    @classmethod
    def of(cls, ctx: RunContext[Any]) -> "CurrentReply":
        """The history's last reply. It is shared for as long as any caller keeps it."""
        for index in reversed(range(len(ctx.messages))):
            response = ctx.messages[index]
            if isinstance(response, ModelResponse):
                return _replies.get((ctx.run_id, id(response))) or cls._share(ctx, response, response, index)
        return cls(ctx, ModelResponse([]), 0)

    @classmethod
    def of_call(cls, ctx: RunContext[Any]) -> "CurrentReply":
        """The reply that made the call in `ctx`.

        `run_stream` keeps the reply that ends it out of `ctx.messages`. An empty one then stands in for it.
        """
        if not _awaits_reply(ctx.messages):
            return cls.of(ctx)
        request, index = ctx.messages[-1], len(ctx.messages)
        return _replies.get((ctx.run_id, id(request))) or cls._share(ctx, request, ModelResponse([]), index)

    @classmethod
    def _share(
        cls, ctx: RunContext[Any], known_by: ModelMessage, response: ModelResponse, index: int
    ) -> "CurrentReply":
        reply = _replies[ctx.run_id, id(known_by)] = cls(ctx, response, index)
        return reply

    def _new_calls(self) -> FrameworkReply:
        messages, index = self._messages, self._index  # so that the function below doesn't keep `self` alive
        return FrameworkReply(
            lambda: _scope(messages[:index]), is_cut_off=self._response.finish_reason in _CUT_OFF_REASONS
        )

    def note_pause(self, call_id: str, read_only: bool) -> None:
        """Hold the calls that come after this one."""
        self._paused.add(call_id)
        self.calls.note_pause(self.position(call_id), read_only)

    def note_approval(self, call_id: str) -> None:
        """Lift the holds if a paused call comes again in the same run, as it does with `HandleDeferredToolCalls`."""
        if call_id in self._paused:
            self._paused.clear()
            self.calls = self._new_calls()

    def position(self, call_id: str) -> int:
        """A call's place in the reply. One that other code has dispatched comes last."""
        if not self._parts:  # the reply is unknown, but a write starts after the calls before it
            return self._positions.setdefault(call_id, len(self._positions))
        return self._positions.get(call_id, len(self._positions))

    def part(self, call_id: str) -> ToolCallPart | None:
        """The call as the model made it. None for one that other code has dispatched."""
        return self._parts.get(call_id)

    def arguments(self, call_id: str, given: dict[str, Any]) -> str | dict[str, Any]:
        """The model's own text, which shows exact decimals, unless a hook or an approver has changed the arguments."""
        part = self.part(call_id)
        if part and isinstance(part.args, str) and argument_object(part.args) == given:
            return part.args
        return given

    def denials(self) -> Iterator[tuple[ToolCallPart, ToolReturnPart]]:
        """The calls that pydantic-ai has answered with a denial, each with that answer."""
        for message in self._messages[self._index + 1 :]:
            for part in message.parts:
                if isinstance(part, ToolReturnPart) and part.outcome == "denied" and part.tool_call_id in self._parts:
                    yield self._parts[part.tool_call_id], part


def _awaits_reply(history: list[ModelMessage]) -> bool:
    """Whether the history ends in a request, and has no call that is still to be answered."""
    answered: set[str | None] = set()
    for message in reversed(history):
        if isinstance(message, ModelResponse):
            return message is not history[-1] and all(call.tool_call_id in answered for call in message.tool_calls)
        answered.update(getattr(part, "tool_call_id", None) for part in message.parts)
    return bool(history)


def _scope(earlier: list[ModelMessage]) -> str:
    """Text that tells a reply from the conversation's others, and is the same when it is resumed or delivered again."""
    turn = sum(isinstance(message, ModelResponse) for message in earlier)
    prompts = [part.content for message in earlier for part in message.parts if isinstance(part, UserPromptPart)]
    last_prompt = prompts[-1] if prompts else ""
    if isinstance(last_prompt, str):
        return json.dumps([turn, [last_prompt]])
    return json.dumps([turn, [each for each in last_prompt if isinstance(each, str)]])
