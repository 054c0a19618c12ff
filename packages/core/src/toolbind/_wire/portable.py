"""A tool's schema in a form that every provider takes, strict or not. Calls are still checked against the original."""

import re
import warnings
from typing import Any

from .._data.jsonable import dump_json
from .._types.json_schemas import Branches, Schema, follow_refs, takes_any_name, transform
from .inlining import inline_references
from .legal_names import legal_names
from .schema_edits import add_note, both, combined, move_to_description

_UNIONS = ("anyOf", "oneOf")
_CONDITIONS = ("if", "then", "else", "dependentRequired", "dependentSchemas", "dependencies", "propertyNames")
_OTHER_RULES = ("patternProperties", "minProperties", "maxProperties", "not")
_NOT_AT_THE_ROOT = ("not", "enum", "const")


def simplified(schema: Schema) -> Schema:
    """`schema` with its references inlined and `allOf` merged, and without what providers refuse at any depth."""
    return transform(inline_references({"type": "object"} | schema), _without_refused_keywords)


def with_plain_root(schema: Schema) -> Schema:
    """A simplified schema as one object, with legal names for its properties."""
    root = _flattened(schema, schema, set())
    for keyword in _NOT_AT_THE_ROOT:
        if keyword in root:
            move_to_description(root, keyword)
    root = {"type": "object", "properties": {}} | root | {"type": "object"}
    return _renamed(root, _legal_properties(root))


def parameter_wire_names(schema: Schema) -> dict[str, str]:
    """The wire names of those parameters whose own names are illegal."""
    if schema.keys() & {"$ref", "allOf", *_UNIONS}:
        schema = simplified(schema)
        schema = _flattened(schema, schema, set())
    return _legal_properties(schema)


def _legal_properties(root: Schema) -> dict[str, str]:
    return legal_names(root.get("properties") or (), "A-Za-z0-9_.-", 64, "parameter")


def _without_refused_keywords(node: Schema) -> Schema:
    node = _merged(node)
    if isinstance(node.get("pattern"), str) and not _compiles(node["pattern"]):
        move_to_description(node, "pattern")
    if "patternProperties" in node and not all(map(_compiles, node["patternProperties"])):
        move_to_description(node, "patternProperties")
        node["additionalProperties"] = True
    for keyword in ("exclusiveMinimum", "exclusiveMaximum"):
        if isinstance(node.get(keyword), bool):  # as draft 4 and OpenAPI 3.0 write it
            move_to_description(node, keyword)
    if isinstance(node.get("items"), list):  # a tuple, as older drafts write it
        node["prefixItems"], node["items"] = node["items"], node.pop("additionalItems", {})
    if node.get("items") is False:
        node.setdefault("maxItems", len(node.get("prefixItems", ())))
    if ("array" in _types(node) or "prefixItems" in node) and not isinstance(node.get("items"), dict):
        node["items"] = {}
    if isinstance(node.get("properties"), dict):
        node["properties"] = {name: {} if each is True else each for name, each in node["properties"].items()}
    return node


def _types(node: Schema) -> list[Any]:
    declared = node.get("type")
    return declared if isinstance(declared, list) else [declared]


def _takes_objects(schema: Any) -> bool:
    return schema is True or (isinstance(schema, dict) and not {"object", None}.isdisjoint(_types(schema)))


def _compiles(pattern: str) -> bool:
    """Whether Python's `re` takes the pattern. OpenAI refuses one that it doesn't."""
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(pattern)
    except (re.error, OverflowError):
        return False
    return True


def _merged(node: Schema) -> Schema:
    """The node with its `allOf` merged into it, unless the parts clash."""
    if not node.get("allOf"):
        return node
    result: Schema | None = {key: value for key, value in node.items() if key != "allOf"}
    for part in node["allOf"]:
        result = combined(result, part)
    if result is None or result.keys() >= {"$ref", "properties"}:
        return node
    return result


def _flattened(schema: Any, root: Schema, ancestors: set[int]) -> Schema:
    """An object with the properties of all the parts and arms of `schema`. It takes whatever `schema` takes."""
    if not isinstance(schema, dict) or id(schema) in ancestors:
        return {}
    ancestors = ancestors | {id(schema)}
    result = {key: value for key, value in schema.items() if key not in ("$ref", "allOf", *_UNIONS)}
    parts = list(schema.get("allOf", ()))
    if "$ref" in schema:
        parts.append(follow_refs(schema, root))
    parts = [_flattened(part, root, ancestors) for part in parts]
    for keyword in _UNIONS:
        if arms := [_flattened(arm, root, ancestors) for arm in schema.get(keyword, ()) if _takes_objects(arm)]:
            parts.append(_any_of(arms))
            how_many = "exactly" if keyword == "oneOf" else "at least"
            add_note(result, f"The arguments must fit {how_many} one of: {'; '.join(map(_outline, arms))}")
    for part in parts:
        properties = dict(result.get("properties", {}))
        for name, each in part.get("properties", {}).items():
            if name in properties:
                each = both(properties[name], each)
            properties[name] = each
        result["properties"] = properties
        if required := [*result.get("required", ()), *part.get("required", ())]:
            result["required"] = list(dict.fromkeys(required))
        if part.get("description"):
            add_note(result, part["description"])
    for part in parts:  # its other rules can't be merged, but the model must know of them, and of the names they add
        if rules := {key: value for key, value in part.items() if key in (*_CONDITIONS, *_OTHER_RULES)}:
            add_note(result, dump_json(rules))
        declares_all = result["properties"].keys() >= set(Branches(root).conditional_names(part))
        if takes_any_name(part) or "patternProperties" in part or not declares_all:
            result.setdefault("additionalProperties", True)
    return result


def _any_of(arms: list[Schema]) -> Schema:
    """One object that takes what any of these objects does."""
    choices: dict[str, dict[str, Any]] = {}
    for arm in arms:
        for name, each in arm.get("properties", {}).items():
            choices.setdefault(name, {})[dump_json(each)] = each
    properties: Schema = {}
    for name, distinct in choices.items():
        first, *others = distinct.values()
        # An arm that doesn't declare a property, yet requires it, leaves its shape to the root.
        is_open = any(name in arm.get("required", ()) and name not in arm.get("properties", ()) for arm in arms)
        if is_open:
            properties[name] = {}
        elif others:
            properties[name] = {"anyOf": [first, *others]}
        else:
            properties[name] = first
    required = [name for name in arms[0].get("required", ()) if all(name in arm.get("required", ()) for arm in arms)]
    return {"properties": properties, "required": required}


def _outline(arm: Schema) -> str:
    """An arm's properties in brief, such as `{kind="cat", name, age?}`."""
    properties, required, names = arm.get("properties", {}), arm.get("required", ()), []
    for name in dict.fromkeys([*properties, *required]):
        each = properties.get(name)
        if values := _allowed_values(each):
            names.append(f"{name}={'|'.join(map(dump_json, values))}")
        elif name in required:
            names.append(name)
        else:
            names.append(f"{name}?")
    return f"{{{', '.join(names)}}} {arm.get('description', '')}".strip()


def _allowed_values(schema: Any) -> list[Any]:
    if not isinstance(schema, dict):
        return []
    if "const" in schema:
        return [schema["const"]]
    return schema.get("enum") or []


def _renamed(root: Schema, wire_names: dict[str, str]) -> Schema:
    if not wire_names:
        return root
    properties = {}
    for name, each in root["properties"].items():
        if name in wire_names and isinstance(each, dict):
            each = dict(each)
            add_note(each, f"stands for {dump_json(name)}")
        properties[wire_names.get(name, name)] = each
    root["properties"] = properties
    if "required" in root:
        root["required"] = [wire_names.get(name, name) for name in root["required"]]
    for keyword in _CONDITIONS:
        if keyword in root:  # they speak of the own names
            move_to_description(root, keyword)
    return root
