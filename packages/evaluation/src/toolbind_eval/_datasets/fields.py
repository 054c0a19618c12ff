"""From the fields of one entry, in whatever format, to a case."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable
from typing import Any

from toolbind import ChatMessage, EvaluationContext, ToolbindError
from toolbind.kit import dump_json

from .._data.cases import Case, as_messages
from .._data.contexts import (
    ExpectedCalls,
    Grounding,
    GroundTruth,
    References,
    RetrievedChunks,
    ToolDefinitions,
    load_context,
)
from .._data.expected import ExpectedCall, from_pattern
from .._text import clip, show

Entry = tuple[int, Any]
"""A line number, and the fields that start on it."""

_SPELLINGS = {
    "name": "name id case casename caseid",
    "input": "input messages prompt question query",
    "tags": "tags tag",
    "ground_truth": "groundtruth expected expectedoutput expectedanswer answer",
    "references": "references reference",
    "grounding": "grounding",
    "retrieved_chunks": "retrievedchunks chunks",
    "expected_calls": "expectedcalls expectedtoolcalls",
    "tools": "tools tooldefinitions",
    "contexts": "contexts",
    "metadata": "metadata",
}
_FIELDS = {spelling: field for field, spellings in _SPELLINGS.items() for spelling in spellings.split()}
TEXT_FIELDS = _SPELLINGS.keys() - {"expected_calls", "tools", "metadata"}


class Fault(ValueError):
    """Something wrong at a line of a file."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


def _spelling(key: str) -> str:
    return re.sub(r"[\s_-]", "", key).lower()


def field_of(key: str) -> str | None:
    """The field that a key or a column heading stands for, however it is spaced and capitalised."""
    return _FIELDS.get(_spelling(key))


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"the key {max(keys, key=keys.count)!r} is there twice")
    return fields


def shared_fields(document: dict[str, Any]) -> dict[str, Any]:
    """The contexts that stand beside a list of `cases`, and hold for each case that doesn't have its own."""
    return {field: value for key, value in document.items() if (field := field_of(key)) in _CONTEXTS}


def build_case(entry: Any, shared: dict[str, Any]) -> Case:
    """Raises `ValueError` with the cause."""
    if not isinstance(entry, dict):
        raise ValueError(f"a case must be an object with a name and an input, not {show(entry)}")
    fields, metadata = _sort_keys(entry)
    if isinstance(nested := fields.get("contexts"), dict) and all(field_of(key) in _CONTEXTS for key in nested):
        fields, metadata = _sort_keys(without_repeats([*entry.items(), *nested.items()]))
        del fields["contexts"]
    fields = shared | fields
    # A table can only hold a conversation as JSON. Under any other heading, such text may be the question itself.
    is_conversation = "messages" in map(_spelling, entry.keys() - metadata.keys())

    def read(field: str, reader: Callable[[Any], Any], default: Any = None) -> Any:
        try:
            return reader(fields[field]) if field in fields else default
        except (TypeError, ValueError, AttributeError, ToolbindError) as error:
            raise ValueError(f"{field}: {error}") from error
        except KeyError as error:
            raise ValueError(f"{field}: {error} is missing") from error

    messages = read("input", lambda given: _messages(given, is_conversation))
    if not messages:
        raise ValueError(f"this case has no input. It has {', '.join(map(repr, [*fields, *metadata])) or 'nothing'}")
    contexts = [read(field, reader) for field, reader in _CONTEXTS.items() if field in fields]
    contexts += read("contexts", _own_contexts, [])
    name = read("name", _text)
    if name is None:
        # Named after its input and not its place, so that runs still pair when a row is added.
        digest = hashlib.sha256(dump_json([message.to_dict() for message in messages]).encode()).hexdigest()
        name = f"{clip(' '.join(messages[-1].text.split()), 40)} [{digest[:8]}]"
    return Case(name, messages, contexts, read("tags", _tags, ()), metadata=metadata | read("metadata", _object, {}))


def _sort_keys(entry: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The known fields that aren't blank, and the rest. A field's own name wins over another spelling of it."""
    keys: dict[str, list[str]] = {}
    for key in entry:
        if field := field_of(key):
            keys.setdefault(field, []).append(key)
    fields, rest = {}, dict(entry)
    for field, found in keys.items():
        chosen = found if len(found) == 1 else [key for key in found if _spelling(key) == _spelling(field)]
        if len(chosen) != 1:
            raise ValueError(f"{' and '.join(map(repr, found))} both stand for {field}. Rename one")
        value = rest.pop(chosen[0])
        if value is not None and not (isinstance(value, str) and not value.strip()):
            fields[field] = value
    return fields, rest


def _text(value: Any) -> str:
    if isinstance(value, list | dict) or value is None:
        raise ValueError(f"text is expected, not {show(value)}")
    return value if isinstance(value, str) else json.dumps(value)


def _texts(value: Any) -> list[str]:
    if isinstance(value, str) and re.match(r'\[\s*["\]]', value):
        value = _data(value)
    return [_text(item) for item in (value if isinstance(value, list) else [value])]


def _messages(value: Any, is_conversation: bool) -> list[ChatMessage]:
    if is_conversation and isinstance(value, str) and re.match(r"\[\s*\{", value):
        value = _data(value)
    return as_messages(value if isinstance(value, list | dict) else _text(value))


def _tags(value: Any) -> list[str]:
    tags = re.split("[,;]", value) if isinstance(value, str) and not value.startswith("[") else _texts(value)
    return [tag.strip() for tag in tags if tag.strip()]


def _data(value: Any) -> Any:
    """A structured value, which a table holds as JSON text."""
    try:
        return json.loads(value, object_pairs_hook=without_repeats) if isinstance(value, str) else value
    except json.JSONDecodeError as error:
        raise ValueError(f"{clip(value, 60)!r} is not valid JSON ({error.msg} at character {error.pos + 1})") from error


def _object(value: Any) -> dict[str, Any]:
    if not isinstance(data := _data(value), dict):
        raise ValueError(f"an object is expected, not {show(data)}")
    return data


def _objects(value: Any) -> list[dict[str, Any]]:
    data = _data(value)
    return [_object(item) for item in (data if isinstance(data, list) else [data])]


def _expected_calls(value: Any) -> ExpectedCalls:
    calls = []
    for call in _objects(value):
        call = {_spelling(key): item for key, item in call.items()}
        if "name" not in call or call.keys() not in ({"name"}, {"name", "arguments"}, {"name", "args"}):
            raise ValueError(f"a call has a name and arguments, and nothing else. Got {show(call)}")
        calls.append(ExpectedCall(call["name"], from_pattern(_object(call.get("arguments") or call.get("args") or {}))))
    return ExpectedCalls(calls)


def _own_contexts(value: Any) -> list[EvaluationContext]:
    contexts = []
    for context in _objects(value):
        given = context["contents"] if isinstance(context["contents"], list) else [context["contents"]]
        contents = [item if isinstance(item, dict) else {"kind": "text", "text": _text(item)} for item in given]
        contexts.append(load_context({"name": _text(context["name"]), "contents": contents}))
    return contexts


_CONTEXTS: dict[str, Callable[[Any], EvaluationContext]] = {
    "ground_truth": lambda value: GroundTruth(_text(value)),
    "references": lambda value: References(_texts(value)),
    "grounding": lambda value: Grounding(_texts(value) if isinstance(value, list) else _text(value)),
    "retrieved_chunks": lambda value: RetrievedChunks(_texts(value)),
    "expected_calls": _expected_calls,
    "tools": lambda value: ToolDefinitions(_objects(value)),
}
