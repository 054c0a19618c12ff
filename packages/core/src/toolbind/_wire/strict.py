"""Strict mode, as a pass from one JSON Schema to another."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pydantic_core

from .._data.declaration import AIFunctionDeclaration
from .._data.errors import DefinitionError
from .._data.jsonable import dump_json
from .._types.json_schemas import Branches, Schema, allows_null, alternatives, resolve, subschemas, takes_any_name
from .portable import simplified, with_plain_root
from .schema_cache import SchemaCache

_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
_KNOWN_TYPES = {*_TYPES.values(), "object", "array"}
_MEANINGLESS = {"title", "$schema", "$id", "$comment", "$defs", "definitions", "discriminator", "writeOnly"}
_CONDITIONS = ("if", "then", "else")
_cache = SchemaCache()


@dataclass(frozen=True, kw_only=True)
class StrictRules:
    """What a provider's strict mode takes, beyond types, properties, items, enums, unions and references."""

    keeps: Callable[[str, Any], bool]
    """Whether a keyword with this value may stay. Any other moves into the description."""
    requires_all: bool
    """Every property must be required, so an optional one becomes nullable."""
    allows_recursion: bool
    allows_literal: Callable[[str], bool] = lambda text: True
    """Whether a string may be an enum's value or a property's name."""
    excess: Callable[[Schema], str | None] = lambda schema: None
    """Names the size limit that a finished schema passes."""


class _Inexpressible(Exception):
    """A part of a schema has no strict form with the same meaning."""

    def __init__(self, path: str, reason: str) -> None:
        super().__init__(f"{path.removeprefix('.') or 'the schema'} {reason}")


def loose_schema(tool: AIFunctionDeclaration) -> Schema:
    """A copy of the tool's schema that providers take outside strict mode. `WireNames.route` undoes its renaming."""
    return pydantic_core.from_json(_loose(pydantic_core.to_json(tool.json_schema)))  # type: ignore[no-any-return]


def strict_schema(tool: AIFunctionDeclaration, rules: StrictRules, strict: bool | None = None) -> Schema | None:
    """A new strict form of the tool's schema, or None where that would change its meaning or `strict` is False.

    Raises:
        DefinitionError: `strict` is True and there is no such form. The message names the path.
    """
    if strict is False:
        return None
    result = _strict(tool.json_schema, rules)
    if isinstance(result, bytes):
        return pydantic_core.from_json(result)  # type: ignore[no-any-return]
    if strict:
        raise DefinitionError(f"{tool.name} can't be strict: {result}. Change it, or leave `strict` out.")
    return None


def why_not_strict(tool: AIFunctionDeclaration, rules: StrictRules) -> str | None:
    """The path and the reason, or None for a tool that can be strict."""
    result = _strict(tool.json_schema, rules)
    return result if isinstance(result, str) else None


def _loose(text: bytes) -> bytes | str:
    """The JSON of a schema's loose form, from its own JSON."""

    def convert() -> bytes:
        return pydantic_core.to_json(with_plain_root(simplified(pydantic_core.from_json(text))))

    return _cache.get(text, None, convert)


def _strict(schema: Schema, rules: StrictRules) -> bytes | str:
    """The JSON of a schema's strict form, or why it has none."""
    text = pydantic_core.to_json(schema)

    def convert() -> bytes | str:
        if _is_union(schema, schema, set()):
            return "the schema is not one plain object"
        try:
            return pydantic_core.to_json(_StrictConverter(pydantic_core.from_json(_loose(text)), rules).convert())
        except _Inexpressible as reason:
            return str(reason)

    return _cache.get(text, rules, convert)


def _is_union(schema: Any, root: Schema, seen: set[int]) -> bool:
    """Whether `schema`, or one that it refers to or is made of, offers a choice."""
    if not isinstance(schema, dict) or id(schema) in seen:
        return False
    seen.add(id(schema))
    if schema.get("anyOf") or schema.get("oneOf"):
        return True
    parts = [resolve(schema.get("$ref"), root), *(schema.get("allOf") or ())]
    return any(_is_union(part, root, seen) for part in parts)


class _StrictConverter:
    """Converts one schema to strict form, a node at a time."""

    def __init__(self, root: Schema, rules: StrictRules) -> None:
        self._root, self._rules = root, rules
        self._definitions: dict[str, Schema] = {}
        self._open: set[str] = set()

    def convert(self) -> Schema:
        self._require_tags(self._root)
        result = self._node(self._root, "")
        if self._definitions:
            result["$defs"] = self._definitions
        if excess := self._rules.excess(result):
            raise _Inexpressible("", excess)
        return result

    def _require_tags(self, schema: Schema) -> None:
        """No arm of a tagged union can be chosen without its tag, so each requires it, whatever its default."""
        if "required" in schema and schema.keys() & {"anyOf", "oneOf"}:
            for arm in alternatives(schema, self._root):
                if tags := [tag for tag in schema["required"] if tag in arm.get("properties", ())]:
                    arm["required"] = list(dict.fromkeys([*arm.get("required", ()), *tags]))
        for child in subschemas(schema):
            self._require_tags(child)

    def _node(self, schema: Any, path: str) -> Schema:
        if not isinstance(schema, dict):
            raise _Inexpressible(path, "takes any value")
        rest = {key: value for key, value in schema.items() if key not in _MEANINGLESS}
        if rest.pop("allOf", None):
            raise _Inexpressible(path, "combines schemas with allOf")
        if "$ref" in rest:
            result = self._reference(rest.pop("$ref"), path)
        elif branches := rest.pop("anyOf", None) or rest.pop("oneOf", None):
            result = {"anyOf": [self._node(branch, path) for branch in branches]}
            rest.pop("required", None)  # a union's tag, which each arm requires by now
        else:
            result = self._typed(rest, path)
        if "properties" in rest or "items" in rest:
            raise _Inexpressible(path, "has properties or items that don't belong to its type")

        description = rest.pop("description", "")
        kept, notes = {}, []
        for key, value in rest.items():
            # Constraints can't stand beside a union or a reference.
            if (key == "default" or "type" in result) and self._rules.keeps(key, value):
                kept[key] = value
            else:
                notes.append(f"{key}: {dump_json(value)}")
        if notes:
            description = f"{description} ({', '.join(notes)})".strip()
        if description:
            kept["description"] = description
        if kept and "$ref" in result:  # a reference can have no siblings
            result = {"anyOf": [result]}
        return result | kept

    def _reference(self, ref: str, path: str) -> Schema:
        if ref in self._open and not self._rules.allows_recursion:
            raise _Inexpressible(path, "is recursive")
        name = ref.removeprefix("#/$defs/")
        if name not in self._definitions:
            self._open.add(ref)
            self._definitions[name] = {}
            self._definitions[name] = self._node(self._root["$defs"][name], path)
            self._open.remove(ref)
        return {"$ref": f"#/$defs/{name}"}

    def _typed(self, rest: Schema, path: str) -> Schema:
        """The strict form of a node's type, enum, properties and items. It takes those keywords out of `rest`."""
        values = [rest.pop("const")] if "const" in rest else rest.pop("enum", None)
        declared = rest.pop("type", None)
        if values:
            declared = _enum_type(values, declared, path)
            if not all(self._rules.allows_literal(value) for value in values if isinstance(value, str)):
                rest["enum"], values = values, None
        if not declared:
            raise _Inexpressible(path, "takes any value")
        types = declared if isinstance(declared, list) else [declared]
        if not _KNOWN_TYPES.issuperset(types):
            raise _Inexpressible(path, "has a type or an enum that strict mode doesn't know")
        if values and isinstance(declared, list):
            return _enum_by_type(values, types)
        result: Schema = {"type": declared}
        if values:
            result["enum"] = values
        if "object" in types:
            result |= self._object(rest, path)
        if "array" in types:
            if "prefixItems" in rest or isinstance(rest.get("items"), list):
                raise _Inexpressible(path, "is a tuple")
            result["items"] = self._node(rest.pop("items", True), f"{path}[]")
        return result

    def _object(self, rest: Schema, path: str) -> Schema:
        properties, required = rest.pop("properties", {}), rest.pop("required", [])
        needed = set(required)
        # Beside `additionalProperties`, `unevaluatedProperties` has no property left to apply to.
        is_map = "patternProperties" in rest or ("additionalProperties" not in rest and takes_any_name(rest))
        extra = rest.pop("additionalProperties", not properties and bool(path))
        if is_map or extra is not False or not properties.keys() >= needed:
            raise _Inexpressible(path, "is a map with free keys")
        conditions = [*map(rest.get, _CONDITIONS), *rest.get("dependentSchemas", {}).values()]
        if not properties.keys() >= set(Branches(self._root).conditional_names(rest)):
            raise _Inexpressible(path, "has properties that depend on a condition")
        if self._rules.requires_all and (any(conditions) or rest.keys() & {"dependentRequired", "not"}):
            raise _Inexpressible(path, "has a condition on which properties are sent")
        result = {}
        for name, schema in properties.items():
            at = f"{path}.{name}"
            if not self._rules.allows_literal(name):
                raise _Inexpressible(at, "has a name that strict mode refuses")
            result[name] = self._node(schema, at)
            if self._rules.requires_all and name not in needed:
                result[name] = self._optional(schema, result[name], at, is_nested=bool(path))
        if self._rules.requires_all:
            required = list(result)
        return {"properties": result, "required": required, "additionalProperties": False}

    def _optional(self, original: Schema, strict: Schema, path: str, is_nested: bool) -> Schema:
        """An optional property as a required, nullable one. Raises if null already means something else for it."""
        if allows_null(original, self._root):
            if is_nested or original.get("default", ...) is not None:
                raise _Inexpressible(path, "means one thing when it is null, and another when it is left out")
            return strict
        if "const" in original and "default" in original:  # it may be what tells the arms of a union apart
            return strict
        outside = {}
        if "description" in strict:
            outside["description"] = strict.pop("description")
        return {"anyOf": [*strict.get("anyOf", [strict]), {"type": "null"}]} | outside


def _enum_type(values: list[Any], declared: Any, path: str) -> Any:
    """An enum's `type`: the declared one, which its values must fit, or else that of its values."""
    found = list(dict.fromkeys(_TYPES.get(type(value)) for value in values))
    if not declared:
        return found[0] if len(found) == 1 else found
    allowed = set(declared if isinstance(declared, list) else [declared])
    if "number" in allowed:
        allowed.add("integer")
    if not allowed.issuperset(found):
        raise _Inexpressible(path, "has an enum that doesn't fit its type")
    return declared


def _enum_by_type(values: list[Any], types: list[Any]) -> Schema:
    """An enum of several types as a union of enums, since Anthropic refuses a list of types beside `enum`."""
    arms: dict[str, list[Any]] = {}
    for value in values:
        kind = _TYPES[type(value)]
        if kind not in types:  # an integer among numbers
            kind = "number"
        arms.setdefault(kind, []).append(value)
    branches = {kind: {"type": kind, "enum": each} for kind, each in arms.items()}
    if "null" in branches:
        del branches["null"]["enum"]
    return {"anyOf": list(branches.values())}
