"""Keeping a journalled conversation from going on twice from one point, once on each of two providers.

A stored reply replays only in its own format. Asked anew in another, the model would make the same payments again.
"""

from typing import Any

from .._calls.conversation import JournalledConversation
from .._calls.digests import digest
from .._wire.names import WireNames
from .dialect import Dialect
from .history import PortableDigest, end_of_calls, with_real_calls

WENT_ON_ELSEWHERE = (
    "This conversation has already gone on from these messages with another provider, and made calls there. "
    "Run the same messages on that provider, which replays them, or go on from that run's transcript. "
    "To do the work again, use a new conversation"
)


class Continuations:
    """Records which reply first went on with calls from each point of a history, in whatever format."""

    def __init__(
        self, conversation: JournalledConversation, dialect: Dialect[Any], names: WireNames, preamble: Any, output: Any
    ) -> None:
        """`preamble` is what the parameters hold of the history, and `output` the schema of a typed answer."""
        self._conversation, self._dialect = conversation, dialect
        self._portable = PortableDigest(with_real_calls(dialect.transcript, names), _parts_of(preamble))
        self._settings = [output, dialect.state()]

    async def reply_key(self, messages: list[Any], own_key: str, makes_calls: bool, is_async: bool) -> str | None:
        """The key of the reply that is to follow `messages`, or None if another API has gone on from them.

        A new reply that makes calls takes the point for `own_key`, if it is the first.
        """
        key = f"next:{digest([self._portable.of_all(messages), self._settings])}"
        end = end_of_calls(self._dialect, messages)
        last_ids = [call.call_id for call in self._dialect.open_calls(messages[end - 1 : end]).calls]
        ours = {"api": type(self._dialect).__name__, "ids": last_ids, "reply": own_key}
        if makes_calls:
            first = await self._conversation.put(key, ours, is_async)
        else:
            first = await self._conversation.get(key, is_async) or ours
        if first["api"] != ours["api"]:
            return None
        # A history may differ in form once it has been a transcript. The same call ids show that it is the same one.
        if last_ids and first["ids"] == last_ids:
            return str(first["reply"])
        return own_key


def _parts_of(preamble: Any) -> list[Any]:
    """The pieces of a system prompt, as the texts that a system message would have."""
    if isinstance(preamble, list | tuple):
        return [part for each in preamble for part in _parts_of(each)]
    if isinstance(preamble, dict) and "text" in preamble:
        return [preamble["text"]]
    return [preamble] if preamble else []
