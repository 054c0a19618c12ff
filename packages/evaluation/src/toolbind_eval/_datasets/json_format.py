"""JSON and JSON Lines: a list of cases, an object with `cases`, or one case after another."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from .fields import Entry, Fault, shared_fields, without_repeats

_GAP = re.compile(r"[\s,:]*")
_SPACE = re.compile(r"\s*")


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not a JSON value")


_DECODER = json.JSONDecoder(object_pairs_hook=without_repeats, parse_constant=_refuse)
_SKIPPER = json.JSONDecoder()


def read_json(text: str) -> tuple[list[Entry], dict[str, Any]]:
    entries, shared = [], {}
    line, counted, position = 1, 0, 0
    while (position := _past(_SPACE, text, position)) < len(text):
        start, (document, position) = position, _decode(_SKIPPER, text, position)
        starts = [start]
        if isinstance(document, list):
            starts = list(_members(text, start))
        elif isinstance(document, dict) and isinstance(document.get("cases"), list):
            members = list(_members(text, start))
            keys = [_SKIPPER.raw_decode(text, member)[0] for member in members[::2]]
            if keys.count("cases") > 1:
                _decode(_DECODER, text, start)
            starts, shared = list(_members(text, members[2 * keys.index("cases") + 1])), shared_fields(document)
        for start in starts:
            line, counted = line + text.count("\n", counted, start), start
            entries.append((line, _decode(_DECODER, text, start)[0]))
    return entries, shared


def _members(text: str, start: int) -> Iterator[int]:
    """Where each item of a valid array starts, or each key and value of an object. `json` doesn't tell."""
    position = start + 1
    while text[position := _past(_GAP, text, position)] not in "]}":
        yield position
        position = _SKIPPER.raw_decode(text, position)[1]


def _past(pattern: re.Pattern[str], text: str, position: int) -> int:
    found = pattern.match(text, position)
    return found.end() if found else position


def _decode(decoder: json.JSONDecoder, text: str, start: int) -> tuple[Any, int]:
    try:
        return decoder.raw_decode(text, start)
    except json.JSONDecodeError as error:
        # What is missing at the end of a line is only noticed on the next.
        before = text[start : error.pos].rstrip()
        unclosed = before and not before.endswith((",", "[", "{")) and "\n" in text[start + len(before) : error.pos]
        line = text.count("\n", 0, start + len(before) if unclosed else error.pos) + 1
        rest = text[error.pos :].partition("\n")[0]
        where = "at the end of the line" if unclosed or not rest else f"at {rest[:30]!r}"
        hint = ", after a comma that must go" if before.endswith(",") and rest.startswith(("]", "}")) else ""
        raise Fault(line, f"not valid JSON {where}{hint} ({error.msg.removesuffix(' at')})") from error
    except (ValueError, RecursionError) as error:
        raise Fault(text.count("\n", 0, start) + 1, str(error)) from error
