"""The model's replies in a journal, so that running the same messages again builds the same history."""

import copy
from typing import Any

from .._calls.conversation import JournalledConversation
from .._calls.digests import digest
from .._data.errors import JournalError
from .._wire.plain_data import plain, transmissible
from .continuation import WENT_ON_ELSEWHERE, Continuations
from .dialect import Dialect
from .history import CallIdentity, HistoryDigest


class ReplyJournal:
    """Finds a reply by the history before it, and by whatever else makes a run another piece of work."""

    def __init__(
        self,
        conversation: JournalledConversation,
        dialect: Dialect[Any],
        preamble: list[Any],
        output: Any,
        continuations: Continuations | None,
    ) -> None:
        """`preamble` is what the parameters hold of the history, and `output` the schema of a typed answer."""
        self._conversation = conversation
        self._dialect = dialect
        self._settings = [*preamble, output] if output else preamble
        self._continuations = continuations
        self._history = HistoryDigest()
        self._reply_key = ""
        """Where the current turn's reply is stored."""
        self._server_state: dict[str, Any] = {}
        """What the server held of the conversation before that reply."""

    async def stored(self, messages: list[Any], is_async: bool) -> Any:
        """Begin a turn, and give the reply that follows `messages`, or None."""
        self._server_state = self._state_before(messages)
        self._reply_key = f"reply:{self._key(messages, self._server_state)}"
        return await self._conversation.get(self._reply_key, is_async)

    async def store(self, raw: Any, messages: list[Any], is_async: bool) -> Any:
        """Store the turn's reply, and give the one that stands: another worker may have been first."""
        raw = transmissible(plain(raw))
        reply = copy.copy(self._dialect).read(plain(raw), messages)  # a broken reply must not be stored
        if not reply.messages and reply.finish_reason != "stop":
            return raw  # the history stays as it is, so resuming would meet this reply for ever
        has_calls = bool(self._dialect.open_calls(reply.messages).calls)
        makes_calls = has_calls and reply.finish_reason in ("stop", "pause")
        try:
            standing = await self._put_reply(raw, messages, makes_calls, is_async)
        except JournalError:
            if has_calls:
                raise
            return raw  # it is an answer, which has been paid for
        if standing is None:
            raise JournalError(WENT_ON_ELSEWHERE)
        return standing

    async def _put_reply(self, raw: Any, messages: list[Any], makes_calls: bool, is_async: bool) -> Any:
        """The reply that stands after `messages`, or None if another API has gone on from them."""
        if self._continuations:
            key = await self._continuations.reply_key(messages, self._reply_key, makes_calls, is_async)
            if key is None:
                return None
            if key != self._reply_key:
                raw = await self._conversation.put(key, raw, is_async)
        return await self._conversation.put(self._reply_key, raw, is_async)

    async def has_round_failed(self, messages: list[Any], has_failed: bool, is_async: bool) -> bool:
        """The first verdict on the round that ends `messages`. A stored result has no exception to judge it by."""
        key = self._key(messages, self._state_before(messages))
        verdict = await self._conversation.put(f"round:{key}", {"failed": has_failed}, is_async)
        return bool(verdict["failed"])

    async def identify_new(self, identity: CallIdentity, own: CallIdentity, is_async: bool) -> CallIdentity:
        """What the latest reply's calls are known by: the first `own` that was stored for their `identity`.

        They are set apart if equal ones came under other settings.
        The settings aren't simply a part of every key: resuming under a newer system prompt would run a call again.
        """
        origin = digest([self._settings, self._server_state])
        record = own._asdict() | {"origin": origin}
        first = await self._conversation.put(_calls_key(identity), record, is_async)
        if first.get("origin", origin) == origin:
            return CallIdentity(first["scope"], first["ids"])
        apart = own._replace(scope=digest([own.scope, origin]))
        return CallIdentity(**await self._conversation.put(self._key_if_apart(identity), apart._asdict(), is_async))

    async def identify_resumed(self, identity: CallIdentity, as_given: CallIdentity, is_async: bool) -> CallIdentity:
        """The identity that waiting calls had when they were made, perhaps on another provider."""
        journal = self._conversation
        first = await journal.get(self._key_if_apart(identity), is_async)
        first = first or await journal.get(_calls_key(identity), is_async)
        if not first:
            first = await journal.put(_calls_key(as_given), as_given._asdict(), is_async)
            if as_given != identity:  # for whoever resumes from this run's messages
                first = await journal.put(_calls_key(identity), first, is_async)
        return CallIdentity(first["scope"], first["ids"])

    def _key_if_apart(self, identity: CallIdentity) -> str:
        return _calls_key([identity, self._settings, self._dialect.state()])

    def _key(self, messages: list[Any], state: dict[str, Any]) -> str:
        return digest([type(self._dialect).__name__, self._history.of(messages), self._settings, state])

    def _state_before(self, messages: list[Any]) -> dict[str, Any]:
        """The server-side history that goes into a key. After a call none does, since the call's id identifies it."""
        state = self._dialect.state()
        if state and self._dialect.open_calls(messages).calls:
            return {}
        return state


def _calls_key(identity: object) -> str:
    return f"calls:{digest(identity)}"
