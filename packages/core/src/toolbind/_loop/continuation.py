"""Keeping a journalled conversation from going on twice from one point, once on each of two providers.

A stored reply replays only in its own format. Asked anew in another, the model would make the same payments again.
"""

from typing import Any

from .._calls.conversation import JournalledConversation
from .._calls.digests import digest
from .._data.content import FunctionResultContent, TextContent, UnknownContent
from .._data.messages import ChatMessage
from .._wire.plain_data import FILE_FOLLOWS, hashed_id
from .dialect import Dialect
from .history import OutlineDigest, PortableDigest, Transcript, end_of_calls

WENT_ON_ELSEWHERE = (
    "This conversation has already gone on from these messages with another provider, and made calls there. "
    "Run the same messages on that provider, which replays them, or go on from that run's transcript. "
    "To do the work again, use a new conversation"
)


class Continuations:
    """Records which reply first went on with calls from each point of a history, in whatever format."""

    def __init__(
        self,
        conversation: JournalledConversation,
        dialect: Dialect[Any],
        transcript: Transcript,
        preamble: Any,
        output: Any,
        is_transcript: bool,
    ) -> None:
        """`preamble` and `output` are the reply journal's. With `is_transcript`, the run got only `ChatMessage`s."""
        self._conversation, self._dialect, self._is_transcript = conversation, dialect, is_transcript
        prompt = _parts_of(preamble)
        self._portable = PortableDigest(transcript, prompt)
        self._outline = OutlineDigest(transcript, ["\n".join(map(str, prompt))] if prompt else [])
        self._output, self._state = output, dialect.state()

    async def reply_key(self, messages: list[Any], own_key: str, makes_calls: bool, is_async: bool) -> str | None:
        """The key of the reply that is to follow `messages`, or None if another API has gone on from them.

        A new reply that makes calls takes the point for `own_key`, if it is the first.
        """

        async def first_at(point: str, record: dict[str, Any]) -> Any:
            if makes_calls:
                return await self._conversation.put(point, record, is_async)
            return await self._conversation.get(point, is_async) or record

        api = type(self._dialect).__name__
        point = _point(self._portable.of_all(messages), self._output, self._state)
        # Another API may see no more than this of the history. It is too little to share a reply by.
        outline = _point(self._outline.of_all(messages), self._output, {})
        if outline != point and (await first_at(outline, {"api": api, "ids": None}))["api"] != api:
            return None
        end = end_of_calls(self._dialect, messages)
        ours = {
            "api": api,
            "ids": [call.call_id for call in self._dialect.open_calls(messages[end - 1 : end]).calls],
            "answers": digest(_answers_in(self._dialect.transcript(messages[end:]))),
            "is_transcript": self._is_transcript,
            "reply": own_key,
        }
        first = await first_at(point, ours)
        if first["api"] != api:
            return None
        return str(first["reply"]) if _is_same_history(first, ours) else own_key


def _point(history: str, output: Any, state: Any) -> str:
    return f"next:{digest([history, [output, state]])}"


def _is_same_history(first: dict[str, Any], ours: dict[str, Any]) -> bool:
    """Whether two histories at one point differ only in form, as they may once one has been a transcript.

    The same last calls show that. Before any call, two in the API's own format differ in what a transcript leaves out,
    such as the user's name.
    """
    if first["ids"] is None or len(first["ids"]) != len(ours["ids"]):
        return False
    if not all(map(_is_same_id, first["ids"], ours["ids"])) or first["answers"] != ours["answers"]:
        return False
    return bool(ours["ids"] or ours["is_transcript"] or first["is_transcript"])


def _is_same_id(one: str, other: str) -> bool:
    """Whether two call ids are the same, though one may have been too long for a provider."""
    return one in (other, hashed_id(other)) or hashed_id(one) == other


def _answers_in(messages: list[ChatMessage]) -> list[Any]:
    """What a point leaves out of the answers to calls: a hosted tool's item, and the words beside a file."""
    answers: list[Any] = []
    for content in (each for message in messages for each in message.contents):
        if isinstance(content, UnknownContent):
            answers.append(content.data)
        elif isinstance(content, FunctionResultContent) and (parts := content.contents):
            texts = [each.text for each in parts if isinstance(each, TextContent)]
            if len(texts) < len(parts):
                answers.append(" ".join(texts).replace(FILE_FOLLOWS, "").split())
    return answers


def _parts_of(preamble: Any) -> list[Any]:
    """The pieces of a system prompt, as the texts that a system message would have."""
    if isinstance(preamble, list | tuple):
        return [part for each in preamble for part in _parts_of(each)]
    if isinstance(preamble, dict) and "text" in preamble:
        return [preamble["text"]]
    return [preamble] if preamble else []
