"""Classes as OpenAPI writes them, with `allOf` and `discriminator`, in terms that JSON Schema reads the same way."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from ._document import Document, Schema, Unusable

_T = TypeVar("_T")
_OBJECT_KEYWORDS = frozenset({"properties", "required", "additionalProperties"})
_KEPT_BESIDE_SUBTYPES = ("description", "nullable", "x-nullable")


class Inheritance:
    """Resolves a description's schemas, so that a subtype takes its base's properties, and a base its subtypes.

    Each subschema that it makes is made once, since the walks over a recursive schema end by identity.
    """

    def __init__(self, document: Document, check_references: Callable[[Schema], None]) -> None:
        self._document, self._check_references = document, check_references
        self._made: dict[tuple[int, object], tuple[Schema, Any]] = {}

    def resolve(self, node: Any) -> Schema:
        """The schema that `node` stands for. It may be the description's own, so don't change it."""
        resolved = self._document.resolve(node)
        source: Schema = resolved if isinstance(resolved, dict) else {}
        if "discriminator" in source:
            source = self._with_subtypes(node, source)
        if "allOf" not in source:
            return source
        parts = _listed(source, "allOf")
        # A lone part only puts a description or `nullable` beside a reference.
        if len(parts) > 1 or (parts and not _OBJECT_KEYWORDS.isdisjoint(source)):
            read_only = self._read_only_names(source)
            return _as_part(source, read_only) | {"allOf": [self._part(part, read_only) for part in parts]}
        return source

    def is_read_only(self, node: Any) -> bool:
        """Whether a property is `readOnly`, which OpenAPI 3.0 may say in a part of it."""
        schema = self._document.resolve(node)
        if not isinstance(schema, dict):
            return False
        if "allOf" not in schema:
            return schema.get("readOnly") is True
        parts = [schema, *map(self._document.resolve, _listed(schema, "allOf"))]
        return any(isinstance(part, dict) and part.get("readOnly") is True for part in parts)

    def _once(self, node: Schema, key: object, make: Callable[[], _T]) -> _T:
        if (id(node), key) not in self._made:
            self._made.setdefault((id(node), key), (node, make()))  # keeping `node` stops its id from being used again
        return cast(_T, self._made[id(node), key][1])

    def _bases(self, schemas: list[Schema]) -> list[Schema]:
        """The entries of each schema's `allOf`, and of theirs in turn."""
        found: dict[int, Schema] = {}
        waiting = list(schemas)
        while waiting:
            for base in _listed(self._document.resolve(waiting.pop()), "allOf"):
                if id(base) not in found:
                    found[id(base)] = base
                    waiting.append(base)
        return list(found.values())

    def _read_only_names(self, source: Schema) -> set[str]:
        """The names that `source` or a part of it requires, and that it or any base declares as read-only."""
        parts = [source, *map(self._document.resolve, _listed(source, "allOf"))]
        required = {name for part in parts for name in _required(part)}
        if not required:
            return set()
        declared = [_properties(self._document.resolve(each)) for each in [source, *self._bases([source])]]
        return {name for name in required if any(self.is_read_only(each.get(name)) for each in declared)}

    def _part(self, node: Schema, read_only: set[str]) -> Schema:
        """A schema as one part of an object. Within a subtype, a base doesn't stand for the other subtypes."""
        source = self._document.resolve(node)
        if not isinstance(source, dict) or source.keys().isdisjoint([*_OBJECT_KEYWORDS, "allOf", "discriminator"]):
            return node
        target = self._document.target(node)
        part = _as_part(source, read_only)
        arms = _arms(source)
        is_base = not arms or id(node) in self._once(target, "bases", lambda: set(map(id, self._bases(arms))))
        if is_base:
            part = _without_subtypes(part)
        return self._once(target if node.keys() == {"$ref"} else node, (is_base, *part["required"]), lambda: part)

    def _with_subtypes(self, node: Schema, source: Schema) -> Schema:
        """A schema with a discriminator, with the values that select each of its alternatives."""
        discriminator = source["discriminator"]
        if not isinstance(discriminator, dict):  # Swagger 2 gives only the name
            discriminator = {"propertyName": discriminator}
        name = discriminator.get("propertyName")
        if not isinstance(name, str):
            return source
        base = self._document.target(node)
        keyword = "oneOf" if _listed(source, "oneOf") else "anyOf"
        listed = [(arm, _tags(arm, discriminator)) for arm in _listed(source, keyword)]
        if not all(self._is_or_extends(arm, base) for arm, _ in listed):
            return source | {keyword: [self._tagged(arm, name, tags) for arm, tags in listed]}
        family = listed or self._once(base, "subtypes", lambda: self._subtypes_of(base, discriminator))
        if not family:
            return source
        # Each subtype has the base's properties already. The base itself must not lead to this list again.
        subtypes = [(arm, tags) for arm, tags in family if self._document.target(arm) is not base]
        arms = [self._tagged(arm, name, tags) for arm, tags in subtypes]
        if not listed or len(subtypes) < len(listed):
            itself = _without_subtypes(source)
            taken = [tag for _, tags in subtypes for tag in tags]
            if taken:
                itself["not"] = {"properties": {name: {"enum": taken}}, "required": [name]}
            arms.append(self._once(node, "itself", lambda: itself))
        return {key: source[key] for key in _KEPT_BESIDE_SUBTYPES if key in source} | {"anyOf": arms}

    def _is_or_extends(self, schema: Schema, base: Schema) -> bool:
        return any(self._document.target(each) is base for each in [schema, *self._bases([schema])])

    def _tagged(self, arm: Schema, name: str, tags: tuple[str, ...]) -> Schema:
        """An alternative whose property `name` takes only `tags`, unless it lists its values itself."""
        declared = self._document.resolve(_properties(self._document.resolve(arm)).get(name, {}))
        if not tags or not isinstance(declared, dict) or "enum" in declared or "const" in declared:
            return arm
        properties = {name: {"type": "string"} | declared | {"enum": list(tags)}}
        return self._once(arm, (name, tags), lambda: arm | {"properties": properties})

    def _subtypes_of(self, base: Schema, discriminator: Schema) -> list[tuple[Schema, tuple[str, ...]]]:
        """A reference to each named schema that extends `base` at any depth, with the values that select it."""
        arms = []
        family = [base]
        seen = {id(base)}
        for parent in family:  # the list grows while it is read
            for schema_name, reference, subtype in self._direct_subtypes.get(id(parent), ()):
                if id(subtype) in seen:
                    continue
                seen.add(id(subtype))
                family.append(subtype)
                arm = {"$ref": reference, "required": []}  # so `resolve` reads even a lone part as its base
                own_tag = subtype.get("x-ms-discriminator-value") or subtype.get("x-discriminator-value") or schema_name
                with contextlib.suppress(Unusable):  # the other subtypes can still be sent
                    self._check_references(arm)
                    arms.append((arm, _tags(arm, discriminator) or (str(own_tag),)))
        return arms

    @functools.cached_property
    def _direct_subtypes(self) -> dict[int, list[tuple[str, str, Schema]]]:
        """The name, the reference and the schema of each named schema, by the identity of each one that it extends."""
        folder = "#/definitions" if self._document.is_swagger else "#/components/schemas"
        found: dict[int, list[tuple[str, str, Schema]]] = {}
        named: Schema = {}
        with contextlib.suppress(Unusable):
            named = self._document.resolve_object({"$ref": folder}, "it")
        for name, schema in named.items():
            escaped = str(name).replace("~", "~0").replace("/", "~1").replace("%", "%25")
            for base in _listed(schema, "allOf"):
                with contextlib.suppress(Unusable):
                    found.setdefault(id(self._document.target(base)), []).append((name, f"{folder}/{escaped}", schema))
        return found


def _as_part(source: Schema, read_only: set[str]) -> Schema:
    """`source` as one of several schemas for an object. Closed, it would refuse the properties of the others.

    The check of a tool's arguments still refuses a name that none of them has.
    """
    part = source | {"required": [name for name in _required(source) if name not in read_only]}
    if part.get("additionalProperties") is False:
        del part["additionalProperties"]
    return part


def _without_subtypes(base: Schema) -> Schema:
    return {key: value for key, value in base.items() if key not in ("discriminator", "oneOf", "anyOf")}


def _tags(arm: Schema, discriminator: Schema) -> tuple[str, ...]:
    """The values that a discriminator's `mapping` gives to an alternative."""
    mapping = discriminator.get("mapping")
    reference = arm.get("$ref")
    if not (isinstance(mapping, dict) and isinstance(reference, str)):
        return ()
    return tuple(str(tag) for tag, target in mapping.items() if target in (reference, reference.rpartition("/")[2]))


def _arms(schema: Schema) -> list[Schema]:
    return _listed(schema, "oneOf") + _listed(schema, "anyOf")


def _listed(schema: Any, keyword: str) -> list[Schema]:
    if isinstance(schema, dict) and isinstance(schema.get(keyword), list):
        return [each for each in schema[keyword] if isinstance(each, dict)]
    return []


def _required(schema: Any) -> list[str]:
    if isinstance(schema, dict) and isinstance(schema.get("required"), list):
        return list(map(str, schema["required"]))
    return []


def _properties(schema: Any) -> dict[str, Any]:
    if isinstance(schema, dict) and isinstance(schema.get("properties"), dict):
        properties: dict[str, Any] = schema["properties"]
        return properties
    return {}
