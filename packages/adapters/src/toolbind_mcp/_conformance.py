"""Whether a client will accept a value under an output schema.

The official client asks jsonschema. Asking it here too would double the cost of a large result, so the keywords that
nearly all schemas are made of are checked directly, and jsonschema gets every node that has any other.
"""

import functools
from collections.abc import Callable
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.validators import validator_for
from referencing import Registry

from ._schemas import Schema

Check = Callable[[Any], bool]

_CLASSES: dict[str, set[type]] = {
    "object": {dict},
    "array": {list},
    "string": {str},
    "integer": {int},
    "number": {int, float},
    "boolean": {bool},
    "null": {type(None)},
}
_NOTES = {"title", "description", "default", "examples", "format", "deprecated", "$defs"}
_SIMPLE = _NOTES | {"type", "properties", "required", "additionalProperties", "items"}


class Conformance:
    def __init__(self, schema: Schema) -> None:
        # An empty registry, so that a reference to a URL is never fetched.
        self._validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())
        self._definitions = {f"#/$defs/{name}": each for name, each in schema.get("$defs", {}).items()}
        self._checks: dict[str, Check] = {}
        self._schema = schema

    @functools.cached_property
    def _quick(self) -> Check:
        return self._compile(self._schema)

    def accepts(self, value: Any) -> bool:
        try:
            # The quick check is the stricter: it doesn't know that 1.0 is an integer.
            return self._quick(value) or self._validator.is_valid(value)
        except Exception:  # a broken schema or a value too deep to check, on which the client would fail too
            return False

    def _compile(self, schema: Any) -> Check:
        if isinstance(schema, bool):
            return lambda value: schema
        keywords = schema.keys() - _NOTES
        if keywords == {"$ref"} and schema["$ref"] in self._definitions:
            return self._reference(schema["$ref"])
        if keywords == {"anyOf"}:
            arms = list(map(self._compile, schema["anyOf"]))
            return lambda value: any(arm(value) for arm in arms)
        if keywords == {"type", "enum"} and schema["type"] == "string":
            return lambda value: type(value) is str and value in schema["enum"]
        if keywords <= _SIMPLE and isinstance(schema.get("type"), str):
            return self._typed(schema)
        by_jsonschema: Check = self._validator.evolve(schema=schema).is_valid
        if keywords == {"type", "pattern"} and "number" in schema["type"]:
            return lambda value: type(value) is float or by_jsonschema(value)
        return by_jsonschema

    def _reference(self, ref: str) -> Check:
        if ref not in self._checks:
            self._checks[ref] = lambda value: self._checks[ref](value)  # what a recursive type finds meanwhile
            self._checks[ref] = self._compile(self._definitions[ref])
        return self._checks[ref]

    def _typed(self, schema: Schema) -> Check:
        if schema["type"] == "array":
            item = self._compile(schema.get("items", True))
            return lambda value: type(value) is list and all(map(item, value))
        if schema["type"] != "object":
            classes = _CLASSES[schema["type"]]
            return lambda value: type(value) in classes
        required, other = set(schema.get("required", ())), self._compile(schema.get("additionalProperties", True))
        known = {name: self._compile(each) for name, each in schema.get("properties", {}).items()}
        return lambda value: (
            type(value) is dict
            and value.keys() >= required
            and all(known.get(name, other)(each) for name, each in value.items())
        )
