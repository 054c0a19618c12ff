"""The schema that a model sees: without references, and within a size. It takes whatever the whole schema takes."""

from typing import Any, NamedTuple

from toolbind.kit import dump_json, map_subschemas

from ._document import Schema
from ._schemas import Schemas, is_leaf

_UNIONS = ("allOf", "anyOf")
_CONDITIONS = ("not", "if", "then", "else")  # abridging what stands under these could refuse valid values
_MAX_NESTING = 40


class _Detail(NamedTuple):
    """How much of a schema is shown."""

    levels: int
    """How many levels of values are spelled out. The tool's parameters are the first."""
    described_levels: int
    max_description: int | None = None
    max_enum: int | None = None


_DETAILS = (
    _Detail(10, 10),
    _Detail(10, 2, 300),
    *(_Detail(levels, 1, 300, 300) for levels in (10, 6, 5, 4, 3, 2, 1)),
    _Detail(1, 1, 80, 20),
)


class _TooLarge(Exception):
    """The schema doesn't fit at this level of detail."""


def abridge(root: Schema, schemas: Schemas, limit: int) -> Schema:
    """An object's schema in as much detail as fits into `limit` characters of JSON."""
    for detail in _DETAILS:
        try:
            schema = _Inliner(schemas, detail, limit).root(root)
        except _TooLarge:
            continue
        if len(dump_json(schema)) <= limit:
            return schema
    return _first_properties(root, schemas, limit)


def _first_properties(root: Schema, schemas: Schemas, limit: int) -> Schema:
    """As many names and types as fit, the required first. The others are taken without being listed."""
    schema: Schema = {"type": "object", "properties": {}, "required": [], "additionalProperties": True}
    room = limit - len(dump_json(schema))
    required = set(root.get("required", ()))
    for name in sorted(root["properties"], key=lambda name: name not in required):
        outline = _type_only(schemas.translate(root["properties"][name]))
        room -= len(dump_json({name: outline}))
        if name in required:
            room -= len(dump_json([name]))
        if room < 0:
            break
        schema["properties"][name] = outline
        if name in required:
            schema["required"].append(name)
    return schema


class _Inliner:
    """Writes a schema with its references inlined, at one level of detail."""

    def __init__(self, schemas: Schemas, detail: _Detail, limit: int) -> None:
        self._schemas, self._detail, self._room = schemas, detail, limit
        self._ancestors: list[int] = []

    def root(self, root: Schema) -> Schema:
        return map_subschemas(root, lambda child: self._inline(child, 1))

    def _inline(self, node: Any, level: int) -> Schema:
        schema = self._schemas.translate(node)
        self._shorten(schema, level)
        # Less than the node will take. It stops the work early, where inlining would take exponential time.
        self._room -= 2 + 6 * len(schema) + len(schema.get("description", ""))
        if self._room < 0:
            raise _TooLarge
        if is_leaf(schema):
            return _with_items(schema)
        identity = id(self._schemas.document.target(node))
        # A recursive schema is shown within itself once, so that the model sees that it nests.
        if self._ancestors.count(identity) > 1 or len(self._ancestors) > _MAX_NESTING:
            return _type_only(schema) | _only("description", schema)
        for keyword in _CONDITIONS:
            schema.pop(keyword, None)
        unions = {keyword: schema.pop(keyword) for keyword in _UNIONS if keyword in schema}
        self._ancestors.append(identity)
        if level < self._detail.levels:
            schema = map_subschemas(schema, lambda child: self._inline(child, level + 1))
        elif not is_leaf(schema):
            schema = _type_only(schema) | _only("description", schema)
        for keyword, arms in unions.items():
            inlined = [self._inline(arm, level) for arm in arms]
            schema[keyword] = list({dump_json(arm): arm for arm in inlined}.values())
        self._ancestors.pop()
        for keyword in unions:
            if len(schema[keyword]) == 1 and schema.keys() <= {keyword, "description"}:
                return schema[keyword][0] | _only("description", schema)  # type: ignore[no-any-return]
        return _with_items(schema)

    def _shorten(self, schema: Schema, level: int) -> None:
        detail = self._detail
        if level > detail.described_levels:
            schema.pop("description", None)
        elif detail.max_description and "description" in schema:
            schema["description"] = shorten(schema["description"], detail.max_description)
        if detail.max_enum and len(schema.get("enum", ())) > detail.max_enum:
            del schema["enum"]


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def _type_only(schema: Schema) -> Schema:
    """A schema with nothing but the type of `schema`."""
    outline = _only("type", schema)
    if "object" in schema.get("type", "object"):
        outline["additionalProperties"] = True
    return _with_items(outline)


def _only(keyword: str, schema: Schema) -> Schema:
    if keyword in schema:
        return {keyword: schema[keyword]}
    return {}


def _with_items(schema: Schema) -> Schema:
    """`schema`, with `items` if it is an array, since providers refuse one without."""
    if "array" in schema.get("type", ()):
        schema.setdefault("items", {})
    return schema
