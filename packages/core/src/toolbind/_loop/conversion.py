"""Between a provider's history and `ChatMessage`s."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from .._calls import failures
from .._data.content import FunctionCallContent, FunctionResultContent
from .._data.messages import ChatMessage
from .._wire.names import WireNames, wire_names
from .._wire.plain_data import answered_positions, plain, transmissible
from .dialect import Dialect, MessageT
from .tools import Tools, split_tools


def history_of(dialect: Dialect[MessageT], messages: Iterable[Any], names: WireNames) -> list[MessageT]:
    """A new history in the dialect's format, from `ChatMessage`s and the provider's own messages in any mixture."""
    history: list[MessageT] = []
    for is_ours, group in groupby(messages, lambda message: isinstance(message, ChatMessage)):
        if is_ours:
            for message in _in_turns(names.to_wire(list(group))):
                history += transmissible(dialect.write(message))
        else:
            history += map(dialect.sendable, plain(group))
    return history


def _in_turns(messages: list[ChatMessage]) -> list[ChatMessage]:
    """The messages as every provider wants them: each reply in one message, and its results in the next."""
    turns: list[ChatMessage] = []
    results: ChatMessage | None = None
    calls: list[FunctionCallContent] = []
    for message in messages:
        rest = []
        for content in message.contents:
            if not isinstance(content, FunctionResultContent):
                rest.append(content)
                continue
            if results is None:  # the calls are in the provider's own messages, or on its server
                results = ChatMessage("tool")
                turns.append(results)
            results.contents.append(content)
        if not rest:
            continue
        if message.role != "assistant":
            turns.append(ChatMessage("user" if message.role == "tool" else message.role, rest))
            continue
        if results is not None and results is turns[-1] and not results.contents:
            turns[-2].contents += rest
        else:
            if results is not None:
                results.contents += _missing_results(calls, results)
            results = ChatMessage("tool")
            turns += [ChatMessage("assistant", rest), results]
            calls = []
        calls += [content for content in rest if isinstance(content, FunctionCallContent)]
    return [turn for turn in turns if turn.contents]


def _missing_results(calls: list[FunctionCallContent], results: ChatMessage) -> list[FunctionResultContent]:
    """Results for the calls of an earlier reply that never got one, which providers refuse."""
    answered = answered_positions(calls, [getattr(result, "call_id", None) for result in results.contents])
    left = [call for place, call in enumerate(calls) if place not in answered]
    return [FunctionResultContent(call.call_id, failures.USER_SPOKE_SINCE, is_error=True) for call in left]


@dataclass
class TranscriptReader:
    """Reads a run's history, with what the wire format loses: the tools' own names, and which results are errors."""

    read: Callable[[list[Any]], list[ChatMessage]]
    renamed: list[WireNames] = field(default_factory=list)
    failed: set[tuple[str, str]] = field(default_factory=set)

    def note_errors(self, contents: Iterable[object]) -> None:
        """Remember which of these results are errors."""
        for content in contents:
            if isinstance(content, FunctionResultContent) and content.is_error:
                self.failed.add((content.call_id, content.text))

    def __call__(self, messages: list[Any]) -> list[ChatMessage]:
        transcript = self.read(messages)
        for names in self.renamed:
            transcript = names.restore(transcript)
        for message in transcript:
            for content in message.contents:
                if isinstance(content, FunctionResultContent) and (content.call_id, content.text) in self.failed:
                    content.is_error = True
        return transcript


def with_own_names(transcript: list[ChatMessage], tools: Tools | None) -> list[ChatMessage]:
    """For an adapter's `transcript`: with `tools`, the calls under their own names in place of wire names."""
    if tools is None:
        return transcript
    toolset, _ = split_tools(tools)
    return wire_names(toolset).restore(transcript)
