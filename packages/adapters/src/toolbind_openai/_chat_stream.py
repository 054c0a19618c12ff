"""Puts a streamed Chat reply together. The SDK's own accumulator fails on what compatible servers send."""

import json
import re
from collections.abc import Container
from itertools import groupby
from typing import Any

from toolbind.kit import BrokenReply, field_of, plain

from ._chat_replies import finish_reason, text_in
from ._common import Json

_STRUCTURE = re.compile(r'\\.?|["{}]', re.DOTALL)


class _PartialFields:
    """Fields that arrive in pieces. Text is joined once, at the end."""

    def __init__(self) -> None:
        self._values: Json = {}
        self._texts: dict[str, list[str]] = {}

    def add(self, delta: Json) -> None:
        for key, value in delta.items():
            if isinstance(value, str):
                self._texts.setdefault(key, []).append(value)
            elif isinstance(value, list):
                self._values.setdefault(key, []).extend(value)
            elif isinstance(value, dict):
                self._values[key] = self._values.get(key, {}) | value
            elif value is not None:
                self._values[key] = value

    def whole(self) -> Json:
        return self._values | {key: "".join(pieces) for key, pieces in self._texts.items()}


def _whole_content(pieces: list[str | Json]) -> str | list[Json]:
    """A message's content from its pieces. Mistral streams lists of text and thinking parts, and also plain text."""
    parts: list[Json] = []
    fragments = map(_as_part, filter(None, pieces))
    for kind, group in groupby(fragments, lambda part: part.get("type", "text")):
        if kind not in ("text", "thinking"):
            parts += group
            continue
        fields = _PartialFields()
        for fragment in group:
            fields.add(fragment)
        part = fields.whole() | {"type": kind}
        if isinstance(part.get("thinking"), list):
            thinking = _whole_content(part["thinking"])
            if isinstance(thinking, str):
                part["thinking"] = [_as_part(thinking)]
        parts.append(part)
    if all(part.get("type") == "text" for part in parts):
        return text_in(parts)
    return parts


def _as_part(piece: str | Json) -> Json:
    if isinstance(piece, str):
        return {"type": "text", "text": piece}
    return piece


def _argument_text(arguments: object) -> str:
    """A fragment's arguments as text. Some servers send them as an object."""
    if arguments is None:
        return ""
    if isinstance(arguments, str):
        return arguments
    return json.dumps(arguments)


class _PartialCall:
    """A tool call whose fragments are still arriving."""

    def __init__(self, call_id: str | None, index: int | None, name: str) -> None:
        self.id, self.index, self.name = call_id, index, name
        self.kind = "function"
        self.other_fields: Json = {}
        self.named_again = False
        """Its name came again with nothing else: an echo, or the start of another call to the same tool."""
        self.restart()

    def restart(self) -> None:
        self.pieces: list[str] = []
        self._scanned = self._depth = 0
        self._is_closed = self._in_string = self._in_escape = False

    def is_placeholder(self) -> bool:
        """Whether the arguments so far are `{}`, which some servers send before the real ones."""
        return self.kind == "function" and len(self.pieces) <= 2 and "".join(self.pieces).strip() == "{}"

    def is_complete(self) -> bool:
        """Whether the arguments' outer braces have closed. Each piece is read once, however often this is asked."""
        text = "".join(self.pieces[self._scanned :])
        self._scanned = len(self.pieces)
        if self._in_escape:  # the last piece ended in a backslash
            text = "\\" + text
        for token in _STRUCTURE.findall(text):
            self._in_escape = token == "\\"
            if token == '"':
                self._in_string = not self._in_string
            elif token in ("{", "}") and not self._in_string:
                self._depth += 1 if token == "{" else -1
                self._is_closed = self._depth == 0
        return self._is_closed

    def whole(self) -> Json:
        body = {"name": self.name, "arguments" if self.kind == "function" else "input": "".join(self.pieces)}
        return self.other_fields | {"id": self.id, "type": self.kind, self.kind: body}


class ChatAssembler:
    """Puts a completion together from its chunks. `offered` has the names of the request's tools."""

    def __init__(self, offered: Container[str]) -> None:
        self._offered = offered
        self._reply: Json = {}
        self._choices: dict[int, _PartialChoice] = {}
        self._ends_with_usage = False

    def feed(self, event: Any, /) -> str | None:
        chunk = plain(event)
        choices = chunk.get("choices") or ()
        usage = chunk.get("usage") or field_of(chunk.get("x_groq"), "usage")
        if usage and any(usage.values()):
            # Some servers count in every chunk, so only usage that comes alone, or first comes late, marks the end.
            self._ends_with_usage = bool(self._choices) and not (choices and "usage" in self._reply)
            self._reply["usage"] = usage
        elif choices:
            self._ends_with_usage = False
        for name in ("id", "model"):
            if chunk.get(name):
                self._reply[name] = chunk[name]
        text = None
        for choice in choices:
            index = choice.get("index") or 0
            if index not in self._choices:
                self._choices[index] = _PartialChoice(self._offered)
            added = self._choices[index].feed(choice)
            if index == 0:
                text = (text or "") + added
        return text

    def finish(self) -> Json:
        choices = [choice.whole() for _, choice in sorted(self._choices.items())]
        # Snowflake sends no finish reason. Where a reply is split over choices, one reason may stand for all.
        if not self._ends_with_usage and not (choices and choices[-1]["finish_reason"]):
            raise BrokenReply("the stream ended before the reply did")
        return self._reply | {"choices": choices}


class _PartialChoice:
    """One choice of a streamed completion. It works out which call each fragment belongs to."""

    def __init__(self, offered: Container[str]) -> None:
        self._offered = offered
        self._message = _PartialFields()
        self._content: list[str | Json] = []
        self._finish_reason: str | None = None
        self._is_cut_off = False
        self._calls: list[_PartialCall] = []
        self._latest: dict[tuple[str | None, int | None], _PartialCall] = {}  # by id and index, and by each alone

    def feed(self, choice: Json) -> str:
        # A proxy may end every stream with "stop", also one that was cut off.
        if choice.get("finish_reason") and not (self._is_cut_off and finish_reason(choice) == "stop"):
            self._finish_reason = choice["finish_reason"]
            self._is_cut_off = finish_reason(choice) != "stop"
        delta = choice.get("delta") or {}
        delta.pop("role", None)
        for fragment in delta.pop("tool_calls", None) or ():
            self._add(fragment)
        content = delta.pop("content", None)
        if isinstance(content, list):
            self._content += content
        elif content is not None:
            self._content.append(content)
        self._message.add(delta)
        return text_in(content) or delta.get("refusal") or ""

    def whole(self) -> Json:
        message = self._message.whole() | {"tool_calls": [call.whole() for call in self._calls]}
        if self._content:
            message["content"] = _whole_content(self._content)
        return {"message": message, "finish_reason": self._finish_reason}

    def _add(self, fragment: Json) -> None:
        call_id = fragment.pop("id", None) or None
        index = fragment.pop("index", None)
        custom = fragment.pop("custom", None)
        body = fragment.pop("function", None) or custom or {}
        name = body.get("name") or ""
        text = _argument_text(body.get("arguments", body.get("input")))

        call = self._call_for(call_id, index, name)
        if call and name in ("", call.name) and self._is_echo(call, call_id, index, text):
            return
        if call is None:
            call = _PartialCall(call_id, index, name)
            self._calls.append(call)
        elif self._starts_another(call, call_id, index, name, text):
            call = _PartialCall(call_id, index, name or call.name)
            self._calls.append(call)
        elif name and name != call.name:
            call.name += name
        elif name and not text and call.is_complete():
            call.named_again = True
        if text.strip() and call.is_placeholder():
            call.restart()
        call.id = call.id or call_id
        if custom:
            call.kind = "custom"
        if text.strip() or (text and call.pieces):
            call.pieces.append(text)
        call.other_fields |= {key: value for key, value in fragment.items() if value is not None}
        for key in ((call_id, index), (call_id, None), (None, index), (None, None)):
            self._latest[key] = call

    def _call_for(self, call_id: str | None, index: int | None, name: str) -> _PartialCall | None:
        """The call that a fragment belongs to: by id, then by index, and for one with no name the latest call."""
        if call_id and (call := self._latest.get((call_id, index)) or self._latest.get((call_id, None))):
            return call
        call = self._latest.get((None, index))
        if not name:
            call = call or self._latest.get((None, None))
        if call is None or not (call_id and call.id):
            return call
        # The ids differ. Some servers give each fragment its own, so a nameless one may still go on from an open call.
        if not name and call.index == index and not call.is_complete():
            return call
        return None

    def _is_echo(self, call: _PartialCall, call_id: str | None, index: int | None, text: str) -> bool:
        """Whether the fragment repeats the whole call, as some servers do at its end."""
        is_same = call_id is not None and (call_id, index) == (call.id, call.index) and not call.named_again
        return is_same and text.startswith("{") and call.is_complete() and text == "".join(call.pieces)

    def _starts_another(self, call: _PartialCall, call_id: str | None, index: int | None, name: str, text: str) -> bool:
        """Whether the fragment begins a new call. Ids and indexes may repeat, so a call also ends with its JSON."""
        if name and call.name and name != call.name:
            if call.pieces or index != call.index:
                return True
            is_rest_of_name = call.name + name in self._offered and name not in self._offered
            return not is_rest_of_name and (not call.id or name in self._offered)
        if call_id and (call_id, index) == (call.id, call.index) and call.is_placeholder():
            return False
        opens = text.lstrip().startswith("{")
        if name and index != call.index and (call.is_complete() or (not text and not call.pieces)):
            return True
        return opens and bool(name or call.named_again) and call.is_complete()
