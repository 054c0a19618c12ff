"""Digests of a conversation's history, which are the same in every process, and finding its last turn."""

import re
from collections.abc import Callable, Iterable
from itertools import groupby, takewhile
from typing import Any, NamedTuple

from .._calls.digests import digest
from .._data.content import (
    AIContent,
    DataContent,
    ErrorContent,
    FunctionCallContent,
    FunctionResultContent,
    TextContent,
    UriContent,
)
from .._data.messages import ChatMessage
from .._wire.call_arguments import argument_object
from .._wire.media import text_of
from .._wire.names import WireNames
from .._wire.plain_data import plain
from .dialect import CALL_REFUSED, Dialect
from .output import TRY_AGAIN

Transcript = Callable[[list[Any]], list[ChatMessage]]

_FILE_NOTE = re.compile(r", (\d+) bytes, not shown\]|\[\w+/[^\s\[\]]+ at ([^\s\[\]]+)")  # from `describe_content`


class HistoryDigest:
    """The digest of a history that only grows. Each message is read once."""

    def __init__(self) -> None:
        self._digest, self._length = "", 0

    def of(self, messages: list[Any]) -> str:
        for message in messages[self._length :]:
            self._digest = digest([self._digest, message])
        self._length = len(messages)
        return self._digest


class _Progress(NamedTuple):
    """How far a `PortableDigest` has read."""

    length: int = 0
    digest: str = ""
    reply_text: str = ""
    """It counts once the reply is over, since providers order a reply's text and calls differently."""


class PortableDigest:
    """A digest of what was said and done, which stays the same when the history moves to another provider."""

    def __init__(self, transcript: Transcript, preamble: Iterable[Any] = ()) -> None:
        """The texts in `preamble` count as a system message before the history."""
        self._transcript = transcript
        first = ""
        for part in preamble:
            first = digest([first, part])
        self._start = self._progress = _Progress(digest=first)

    def of_all(self, messages: list[Any]) -> str:
        """The digest of all the messages, with the text of a last reply too."""
        return digest([self.of(messages, len(messages)), self._progress.reply_text.strip()])

    def of(self, messages: list[Any], end: int) -> str:
        """The digest of `messages[:end]`, which must stay as they are from now on. Any thread may ask."""
        progress = self._progress
        if progress.length > end:
            progress = self._start
        start, result, reply_text = progress
        for message in self._transcript(messages[start:end]):
            if message.role == "assistant":
                reply_text += "".join(map(self._reply_text, message.contents))
                parts = [_portable_part(each) for each in message.contents if isinstance(each, FunctionCallContent)]
            else:
                parts = self._parts(message)
                if reply_text := reply_text.strip():
                    result, reply_text = digest([result, {"reply": reply_text}]), ""
            for part in parts:
                result = digest([result, part])
        self._progress = _Progress(end, result, reply_text)
        return result

    def _reply_text(self, content: AIContent) -> str:
        return _portable_part(content).strip() if isinstance(content, TextContent | ErrorContent) else ""

    def _parts(self, message: ChatMessage) -> list[Any]:
        """What counts of a message that isn't the model's."""
        return list(map(_portable_part, message.contents))


class OutlineDigest(PortableDigest):
    """A coarser digest, which stays the same even where a provider joins texts, or can't take a file.

    A file counts by its size or its link, which the note that takes its place still has. Plain messages have the same
    digest as in the parent class.
    """

    def _reply_text(self, content: AIContent) -> str:
        return text_of(content)

    def _parts(self, message: ChatMessage) -> list[Any]:
        texts = [each.text if isinstance(each, FunctionResultContent) else text_of(each) for each in message.contents]
        if message.role != "tool":
            texts = list(filter(str.strip, texts))
        if message.role == "system" and texts:
            texts = ["\n".join(texts)]
        return [sorted(_FILE_NOTE.findall(text)) or text for text in texts]


def with_real_calls(transcript: Transcript, names: WireNames) -> Transcript:
    """Reads calls as they come back from a run's transcript, where one through `call_tool` has become the real one."""
    return lambda messages: names.to_wire(names.restore(transcript(messages)))


def _portable_part(content: AIContent) -> Any:
    """What every provider's format keeps of a piece of content."""
    match content:
        case TextContent():
            return content.text
        case ErrorContent():
            return content.message
        case DataContent():
            return content.base64
        case UriContent():
            return content.uri
        case FunctionCallContent():
            return [content.name, argument_object(content.arguments)]
        case FunctionResultContent():
            files = [each for each in content.contents or () if not isinstance(each, TextContent)]
            return list(map(_portable_part, files)) or content.text
    return content.to_dict()


def end_of_calls(dialect: Dialect[Any], messages: list[Any]) -> int:
    """The position after the last reply's calls, before their results and whatever the user has said since."""
    end = len(messages)
    while end and not dialect.open_calls(messages[end - 1 : end]).calls:
        end -= 1
    return end


class CallIdentity(NamedTuple):
    """What the keys of one reply's calls are made from, besides their names and arguments."""

    scope: str
    ids: list[str]


def identity_as_given(dialect: Dialect[Any], given: list[Any], names: WireNames, count: int) -> CallIdentity | None:
    """The identity of the last `count` calls, before the dialect has shortened an id or left a file out."""
    pieces: list[ChatMessage] = []
    for is_ours, group in groupby(given, lambda message: isinstance(message, ChatMessage)):
        messages = list(group)
        messages = names.to_wire(messages) if is_ours else dialect.transcript(plain(messages))
        pieces += [ChatMessage(message.role, content) for message in messages for content in message.contents]
    calls = {at: each for at, piece in enumerate(pieces) if isinstance(each := piece.contents[0], FunctionCallContent)}
    if len(calls) < count:
        return None
    scope = PortableDigest(list).of(pieces, max(calls) + 1)
    return CallIdentity(scope, [call.call_id for call in calls.values()][-count:])


def _speaker(message: ChatMessage) -> str:
    """The message's role, or "loop" for what the loop itself has told the model in the user's place."""
    if message.role == "user" and message.text.startswith((TRY_AGAIN, CALL_REFUSED)):
        return "loop"
    return message.role


def last_turn(dialect: Dialect[Any], messages: list[Any]) -> tuple[int, int]:
    """The number of the reply with the last calls, counted from the user's message before it, and where it starts."""
    start = end_of_calls(dialect, messages)
    roles = [role for role, _ in groupby(map(_speaker, dialect.transcript(messages[:start])))]
    number = list(takewhile(lambda role: role != "user", reversed(roles))).count("assistant")
    while start and all(message.role == "assistant" for message in dialect.transcript(messages[start - 1 : start])):
        start -= 1
    return number, start
