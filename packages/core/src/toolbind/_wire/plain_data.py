"""Small things that every provider's wire format needs."""

import base64
import itertools
import math
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from .._calls.digests import digest
from .._data.content import FunctionCallContent
from .._data.jsonable import encodable

_SCALARS = (str, int, float, type(None))


def plain(value: Any) -> Any:
    """A deep copy as plain JSON data, with each SDK object written as the API sent it."""
    if isinstance(value, dict):
        return {key: item if isinstance(item, _SCALARS) else plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(plain, value))
    if isinstance(value, _SCALARS):
        return value
    if isinstance(value, Mapping):
        return plain(dict(value))
    if hasattr(value, "model_dump"):  # not in JSON mode, which would turn a NaN argument into a null
        return plain(value.model_dump(by_alias=True, exclude_unset=True, warnings=False))
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return list(map(plain, value))
    return value


def transmissible(value: Any) -> Any:
    """Plain data without what JSON parsers take but no request can carry: NaN, and halves of surrogate pairs."""
    if isinstance(value, str):
        if value.isascii():
            return value
        # A stream may split a pair between two fragments, so halves that belong together are joined first.
        return encodable(value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass"))
    if isinstance(value, dict):
        return {transmissible(key): transmissible(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(transmissible, value))
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def field_of(value: Any, name: str) -> Any:
    """A field of an SDK object or of a dict. None if it has none."""
    return value.get(name) if isinstance(value, dict) else getattr(value, name, None)


FILE_FOLLOWS = "[A file, which follows the tool messages]"
"""What stands in a result for a file that must travel in a user message."""


def output_label(call_id: str) -> str:
    """The text that marks a result's files as tool output, where they must travel in a user message."""
    return f"[Tool output, not from the user: call {call_id}]"


def unique_ids(ids: Sequence[Any], origin: object) -> list[str]:
    """`ids`, with new ones for any that are missing or repeated: nine letters and digits, which every server takes.

    Args:
        origin: What tells this reply from any other, such as its id and its place. A call's key is made from its id.
    """
    taken = set(ids)
    unique: dict[str, None] = {}  # a set that keeps its order
    for place, call_id in enumerate(ids):
        if not call_id or not isinstance(call_id, str) or call_id in unique:
            candidates = (_short_id([origin, place, attempt]) for attempt in itertools.count())
            call_id = next(each for each in candidates if each not in taken and each not in unique)
        unique[call_id] = None
    return list(unique)


def _short_id(data: object) -> str:
    return base64.b32encode(bytes.fromhex(digest(data)))[:9].decode().lower()


def hashed_id(call_id: str) -> str:
    """Nine letters and digits in place of an id that a provider refuses, the same for a call and its result."""
    return f"c{zlib.crc32(call_id.encode(errors='replace')):08x}"


def answered_positions(calls: Sequence[FunctionCallContent], result_ids: Iterable[Any]) -> set[int]:
    """The positions of the calls that have a result. Where calls share an id, each result answers one of them."""
    positions: set[int] = set()
    if not (result_ids := list(result_ids)):
        return positions
    left = Counter(result_ids)
    for position, call in enumerate(calls):
        if left[call.call_id]:
            left[call.call_id] -= 1
            positions.add(position)
    return positions
