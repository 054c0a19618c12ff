"""The properties of a body, with its `allOf` merged and its alternatives laid side by side."""

from dataclasses import dataclass, field
from typing import Any

from ._document import Schema
from ._schemas import Schemas

_MAX_ALTERNATIVES = 64
_MAX_STEPS = 2000


@dataclass
class Shape:
    """One form that a value may have."""

    is_object: bool = True
    properties: dict[str, Schema] = field(default_factory=dict)
    required: list[str] = field(default_factory=list)
    extras: Schema | bool | None = None
    """Its `additionalProperties`, if it says."""

    def merged_with(self, other: "Shape") -> "Shape":
        properties = self.properties | other.properties
        for name in self.properties.keys() & other.properties.keys():
            if self.properties[name] is not other.properties[name]:
                properties[name] = {"allOf": [self.properties[name], other.properties[name]]}
        required = list(dict.fromkeys(self.required + other.required))
        extras = self.extras if other.extras is None else other.extras
        return Shape(self.is_object and other.is_object, properties, required, extras)


class _TooComplex(Exception):
    """A schema has too many alternatives to list."""


def shapes_of(node: Any, schemas: Schemas) -> list[Shape]:
    """The forms that a schema allows, apart from null. Where there are too many to list, one that is no object."""
    steps = iter(range(_MAX_STEPS))

    def visit(node: Any, ancestors: tuple[int, ...]) -> list[Shape]:
        if next(steps, None) is None or len(ancestors) > _MAX_ALTERNATIVES:
            raise _TooComplex
        identity = id(schemas.document.target(node))
        if identity in ancestors:
            return [Shape()]  # as for a base that lists its subtypes, which each extend it
        schema = schemas.translate(node)
        ancestors = (*ancestors, identity)
        if schema.get("type") == "null":
            return []
        is_object = schema.get("type", "object") in ("object", ["object"], ["object", "null"])
        properties = schema.get("properties", {})
        required = schema.get("required", [])
        shapes = [Shape(is_object, properties, required, schema.get("additionalProperties"))]
        choices = [visit(part, ancestors) for part in schema.get("allOf", ())]
        if "anyOf" in schema:
            choices.append([shape for arm in schema["anyOf"] for shape in visit(arm, ancestors)])
        for choice in choices:
            if len(shapes) * len(choice) > _MAX_ALTERNATIVES:
                raise _TooComplex
            shapes = [shape.merged_with(other) for shape in shapes for other in choice]
        return shapes

    try:
        return visit(node, ())
    except _TooComplex:
        return [Shape(is_object=False)]


def all_properties(shapes: list[Shape]) -> dict[str, Schema]:
    """Each property of any of the shapes, with a schema that takes what any of them takes."""
    found: dict[str, dict[int, Schema]] = {}
    for shape in shapes:
        for name, schema in shape.properties.items():
            found.setdefault(name, {})[id(schema)] = schema
        for name in shape.required:
            found.setdefault(name, {})
    return {name: _any_of(list(distinct.values())) for name, distinct in found.items()}


def _any_of(schemas: list[Schema]) -> Schema:
    return schemas[0] if len(schemas) == 1 else {"anyOf": schemas}
