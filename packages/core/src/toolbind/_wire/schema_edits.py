"""Small changes to one node of a JSON Schema."""

from typing import Any

from .._data.jsonable import dump_json
from .._types.json_schemas import Schema

_ANNOTATIONS = {"title", "default", "examples", "deprecated", "$comment", "$schema", "$id"}


def add_note(schema: Schema, note: str) -> None:
    """Add a note in brackets to the description of `schema`."""
    schema["description"] = f"{schema.get('description') or ''} ({note})".lstrip()


def move_to_description(schema: Schema, keyword: str) -> None:
    """Turn a keyword of `schema` into a note in its description, where the model still reads it."""
    add_note(schema, f"{keyword}: {dump_json(schema.pop(keyword))}")


def or_null(schema: Schema) -> Schema:
    """A copy of `schema` that allows null too."""
    schema = dict(schema)
    if schema.keys() & {"$ref", "allOf", "anyOf", "oneOf", "const"}:
        outer = {key: schema.pop(key) for key in ("description", "default") if key in schema}
        return outer | {"anyOf": [schema, {"type": "null"}]}
    if isinstance(schema.get("type"), str):
        schema["type"] = [schema["type"]]
    for keyword, null in (("type", "null"), ("enum", None)):
        if isinstance(schema.get(keyword), list) and null not in schema[keyword]:
            schema[keyword] = [*schema[keyword], null]
    return schema


def combined(first: Any, second: Any) -> Schema | None:
    """One schema that says what both do, or None where their keywords clash."""
    if not isinstance(first, dict) or not isinstance(second, dict):
        return None
    result = second | first
    for key in sorted(first.keys() & second.keys()):
        one, other = first[key], second[key]
        if one == other or key in _ANNOTATIONS:
            continue
        if key == "description":
            result[key] = f"{one}\n\n{other}"
        elif key == "required" and isinstance(one, list) and isinstance(other, list):
            result[key] = list(dict.fromkeys(one + other))
        elif key == "properties":
            shared = {name: both(one[name], other[name]) for name in one if name in other}
            result[key] = one | other | shared
        else:
            return None
    return result


def both(first: Any, second: Any) -> Schema:
    """A schema for the values that fit both."""
    result = combined(first, second)
    return {"allOf": [first, second]} if result is None else result
