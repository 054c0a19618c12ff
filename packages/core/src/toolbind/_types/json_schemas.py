"""Walking and joining JSON Schemas."""

from collections.abc import Callable
from typing import Any

Schema = dict[str, Any]

_ONE = {"items", "additionalProperties", "propertyNames", "contains", "not", "if", "then", "else", "contentSchema"}
_ONE |= {"additionalItems", "unevaluatedItems", "unevaluatedProperties"}
_LIST = {"anyOf", "oneOf", "allOf", "prefixItems"}
_NAMED = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
_NESTING = _ONE | _LIST | _NAMED


def map_subschemas(schema: Schema, change: Callable[[Schema], Any]) -> Schema:
    """A copy of `schema` with `change` applied to each schema directly under it, but not to data such as defaults."""
    result = dict(schema)
    if _NESTING.isdisjoint(schema):
        return result
    for key, value in schema.items():
        # A subschema that isn't a dict is true or false.
        if isinstance(value, dict):
            if key in _ONE:
                result[key] = change(value)
            elif key in _NAMED:
                result[key] = {name: change(each) if isinstance(each, dict) else each for name, each in value.items()}
        elif isinstance(value, list) and (key in _LIST or key == "items"):
            result[key] = [change(each) if isinstance(each, dict) else each for each in value]
    return result


def subschemas(schema: Schema) -> list[Schema]:
    """The schemas directly under `schema`."""
    found: list[Schema] = []
    if not _NESTING.isdisjoint(schema):
        map_subschemas(schema, found.append)
    return found


def transform(schema: Schema, change: Callable[[Schema], Schema | None]) -> Schema:
    """Apply `change` to every node, the innermost first."""
    schema = map_subschemas(schema, lambda child: transform(child, change))
    changed = change(schema)
    if changed is None:
        return schema
    return changed


def hoist_definitions(schema: Schema, shared: dict[str, Schema]) -> Schema:
    """Move the `$defs` of `schema` into `shared`, under new names if other types already have theirs."""
    if "$defs" not in schema:
        return schema
    own = schema["$defs"]
    if any(shared.get(name, definition) != definition for name, definition in own.items()):
        suffix = next(n for n in range(2, len(shared) + 3) if not any(f"{name}{n}" in shared for name in own))

        def rename(node: Schema) -> None:
            if node.get("$ref", "").startswith("#/$defs/"):
                node["$ref"] += str(suffix)

        schema = transform(schema, rename)
        own = {f"{name}{suffix}": definition for name, definition in schema["$defs"].items()}
    shared.update(own)
    schema.pop("$defs", None)
    return schema


def follow_refs(schema: Any, root: Schema) -> Any:
    """The schema that a local `$ref` points to. Anything else is returned as it is."""
    seen = set()
    while isinstance(schema, dict) and str(ref := schema.get("$ref")).startswith("#") and ref not in seen:
        seen.add(ref)
        schema = resolve(ref, root)
    return schema


def resolve(ref: object, root: Schema) -> Any:
    """What a local JSON pointer such as `#/$defs/Name` points to, or None."""
    if not isinstance(ref, str) or not (ref == "#" or ref.startswith("#/")):
        return None
    if "%" in ref:
        from urllib.parse import unquote  # slow to import, and seldom needed

        ref = unquote(ref)
    found: Any = root
    for part in ref.split("/")[1:]:
        if isinstance(found, list):
            found = {str(index): item for index, item in enumerate(found)}
        if not isinstance(found, dict):
            return None
        found = found.get(part.replace("~1", "/").replace("~0", "~"))
    return found


def alternatives(schema: Any, root: Schema) -> list[Schema]:
    """The schemas that a value may match, with references and unions opened."""
    found: list[Schema] = []
    seen, waiting = set(), [schema]
    while waiting:
        schema = follow_refs(waiting.pop(), root)
        if not isinstance(schema, dict) or id(schema) in seen:
            continue
        seen.add(id(schema))
        if branches := schema.get("anyOf") or schema.get("oneOf"):
            waiting += reversed(branches)
        else:
            found.append(schema)
    return found


def allows_null(schema: Any, root: Schema) -> bool:
    def allows(option: Schema) -> bool:
        types = option.get("type", "null")
        return "null" in types and None in option.get("enum", [None]) and option.get("const") is None

    return schema is True or any(map(allows, alternatives(schema, root)))


def drop_placeholder_nulls(value: Any, schema: Any, root: Schema) -> Any:
    """`value` without the nulls that stand for a left-out property, as a model sends them in strict mode."""
    if not isinstance(value, dict | list):
        return value
    options = alternatives(schema, root)
    if isinstance(value, list):
        items = [option["items"] for option in options if "items" in option]
        if not items:
            return value
        return [drop_placeholder_nulls(item, {"anyOf": items}, root) for item in value]
    options = [option for option in options if "properties" in option]
    if not options:
        return value
    chosen = max(options, key=lambda option: len(option["properties"].keys() & value.keys()))
    properties, required = chosen["properties"], chosen.get("required", ())
    return {
        key: drop_placeholder_nulls(item, properties.get(key), root)
        for key, item in value.items()
        if item is not None or key not in properties or key in required or allows_null(properties[key], root)
    }
