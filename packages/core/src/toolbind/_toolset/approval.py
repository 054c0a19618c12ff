"""Ids of approval requests. They depend on the calls alone, so any process arrives at the same ones."""

import json
from collections.abc import Mapping, Sequence

import pydantic_core

from .._data.content import FunctionCallContent


def batch_digest(calls: Sequence[FunctionCallContent]) -> bytes:
    """Covers every call, so that a decision holds for this batch and no other."""
    import hashlib

    described = [[call.call_id, call.name, call.arguments] for call in calls]
    try:
        text = json.dumps(described, sort_keys=True, default=_plain)  # a store may give keys back in another order
    except (TypeError, ValueError, RecursionError):  # keys or nesting that JSON can't have
        text = ascii([[call.call_id, call.name, _spelled(call.arguments)] for call in calls])
    return hashlib.sha256(text.encode()).digest()


def request_id(digest: bytes, position: int) -> str:
    return f"approval_{digest[:16].hex()}_{position}"


def _plain(value: object) -> object:
    return dict(value) if isinstance(value, Mapping) else pydantic_core.to_jsonable_python(value, fallback=repr)


def _spelled(arguments: object) -> str:
    try:
        return repr(arguments)
    except RecursionError:
        return "too deep to run"
