"""A JSON Schema as the nodes that the readers walk, so that its arguments get the same coercions as a signature's.

The nodes say only what the readers need: each value's type, and each object's names. What they can't express is left
open, for the JSON Schema validator to judge.
"""

import functools
from collections.abc import Callable
from typing import Any

from .._data.jsonable import encodable
from .._types.json_schemas import Branches, Schema, listed, named, takes_any_name
from .._types.nodes import ANY, Graph, Node

_SCALARS = {"integer": "int", "number": "float", "boolean": "bool", "null": "none"}
_FORMATS = {"date": "date", "date-time": "datetime"}
_OBJECT_KEYWORDS = ("patternProperties", "additionalProperties")
BY_KEY = "by-key"
"""The kind of node whose `schema_of` gives the node for a property from its name."""


class _Definitions(dict[str, Node]):
    """A schema's nodes by reference. Each is translated on first use, since a schema may be huge or recursive."""

    def __init__(self, root: Schema) -> None:
        self._branches = Branches(root)
        self._parts: dict[str, list[Any]] = {}

    def reference(self, parts: list[Any]) -> Node:
        """A node for the values that fit all of `parts`."""
        key = ",".join(str(id(self._same_as(part))) for part in parts)
        self._parts.setdefault(key, parts)
        return {"type": "definition-ref", "schema_ref": key}

    def _same_as(self, part: Any) -> Any:
        """What `part` refers to, if it says nothing else, so that all its references share one node."""
        if isinstance(part, dict) and part.keys() == {"$ref"}:
            return self._branches.target(str(part["$ref"]))
        return part

    def __missing__(self, key: str) -> Node:
        self[key] = node = self.translate(self._parts[key])
        return node

    def translate(self, parts: list[Any], is_root: bool = False) -> Node:
        """The node for the values that fit all of `parts`."""
        arms = [node for way in self._branches.of(parts) for node in self._nodes(way, is_root)]
        if not arms or ANY in arms:
            return ANY
        present = [arm for arm in arms if arm["type"] != "none"] or arms
        node = present[0] if len(present) == 1 else {"type": "union", "choices": present}
        if len(present) < len(arms):
            return {"type": "nullable", "schema": node}
        return node

    def _nodes(self, parts: list[Schema], is_root: bool) -> list[Node]:
        merged = {key: value for part in parts for key, value in part.items()}
        if merged.get("not") == {}:  # nothing fits. Zod writes an optional value as a union with such an arm.
            return []
        choices = [merged["const"]] if "const" in merged else listed(merged, "enum")
        if choices and not any(isinstance(choice, dict | list) for choice in choices):
            return [{"type": "literal", "expected": choices}]
        types = listed(merged, "type") or [merged.get("type")]
        if not merged.get("type"):
            if is_root or "properties" in merged or any(named(merged, keyword) for keyword in _OBJECT_KEYWORDS):
                types = ["object"]
            elif "items" in merged or "prefixItems" in merged:
                types = ["array"]
        return [self._node(kind, parts, merged, is_root) for kind in types]

    def _node(self, kind: Any, parts: list[Schema], merged: Schema, is_root: bool) -> Node:
        if kind == "string":
            return {"type": _FORMATS.get(str(merged.get("format")), "str")}
        if kind == "array":
            return self._array(parts)
        if kind == "object":
            return self._object(parts, is_root)
        if isinstance(kind, str) and kind in _SCALARS:
            return {"type": _SCALARS[kind]}
        return ANY

    def _array(self, parts: list[Schema]) -> Node:
        """A tuple, whose last node is that of all further items."""
        prefixes = [listed(part, "prefixItems") or listed(part, "items") for part in parts]
        rests = [part.get("additionalItems" if listed(part, "items") else "items") for part in parts]
        length, items = max(map(len, prefixes)), []
        for place in range(length + 1):
            schemas = [(prefix[place:] or [rest])[0] for prefix, rest in zip(prefixes, rests, strict=True)]
            items.append(self.reference([schema for schema in schemas if schema]))
        return {"type": "tuple", "items_schema": items, "variadic_item_index": length}

    def _object(self, parts: list[Schema], is_root: bool) -> Node:
        properties: dict[str, list[Any]] = {}
        for part in parts:
            for name, schema in named(part, "properties").items():
                properties.setdefault(name, []).append(schema)
        required = [name for part in parts for name in listed(part, "required")]
        conditional = [name for part in parts for name in self._branches.conditional_names(part)]
        fields = {}
        for name in [*properties, *required, *conditional]:
            if not isinstance(name, str):  # the schema is invalid
                continue
            schemas = properties.get(name, []) + [each for part in parts for each in _by_pattern(part, name)]
            fields[name] = {"type": "typed-dict-field", "schema": self.reference(schemas), "required": name in required}
            described = [part for way in self._branches.of(schemas)[:1] for part in way]
            fields[name]["metadata"] = next(({"default": p["default"]} for p in described if "default" in p), {})
        node: Node = {"type": "typed-dict", "fields": fields}
        # Naming any property closes an object, unless its schema says that there are more.
        is_closed = bool(properties) or (is_root and any("properties" in part for part in parts))
        is_open = not is_closed or any(map(takes_any_name, parts))
        patterns = [pattern for part in parts for pattern in named(part, "patternProperties")]
        if is_open or patterns:
            node |= {"extra_behavior": "allow", "extras_schema": self._extras(parts)}
        return node | {"is_open": is_open, "patterns": patterns}

    def _extras(self, parts: list[Schema]) -> Node:
        """The node for the properties that `parts` don't name."""

        def schema_of(name: object) -> Node:
            schemas = [_by_pattern(part, name) or [part.get("additionalProperties")] for part in parts]
            return self.reference([schema for each in schemas for schema in each])

        if any("patternProperties" in part for part in parts):
            return {"type": BY_KEY, "schema_of": schema_of}
        return schema_of(None)


def takes_name(record: Node, name: object) -> bool:
    """Whether the object that `record` describes may have the property `name`."""
    return record["is_open"] or name in record["fields"] or any(_matcher(each)(name) for each in record["patterns"])


def _by_pattern(schema: Schema, name: object) -> list[Any]:
    """The schemas in `patternProperties` that apply to the property `name`."""
    return [each for pattern, each in named(schema, "patternProperties").items() if _matcher(pattern)(name)]


@functools.lru_cache(maxsize=256)
def _matcher(pattern: str) -> Callable[[Any], bool]:
    """Matches as the validator will. JSON Schema's regular expressions are not Python's."""
    import jsonschema_rs

    try:
        is_valid = jsonschema_rs.validator_for({"type": "string", "pattern": pattern}).is_valid
    except ValueError:  # the whole schema is reported as invalid
        return lambda name: False
    return lambda name: is_valid(encodable(str(name)))


def schema_graph(schema: Schema) -> Graph:
    """The nodes of a tool's parameter schema."""
    definitions = _Definitions(schema)
    return Graph(definitions.translate([schema], is_root=True), definitions)
