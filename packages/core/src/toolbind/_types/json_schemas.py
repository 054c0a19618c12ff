"""Walking and joining JSON Schemas."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

Schema = dict[str, Any]
Ways = list[list[Schema]]
"""The ways to fit a schema, each as plain schemas that must all hold."""

_ONE = {"items", "additionalProperties", "propertyNames", "contains", "not", "if", "then", "else", "contentSchema"}
_ONE |= {"additionalItems", "unevaluatedItems", "unevaluatedProperties"}
_LIST = {"anyOf", "oneOf", "allOf", "prefixItems"}
_NAMED = {"properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"}
_NESTING = _ONE | _LIST | _NAMED
_MAX_BRANCHES = 256
_OPEN: Schema = {"additionalProperties": True}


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


def listed(schema: Schema, keyword: str) -> list[Any]:
    value = schema.get(keyword)
    return value if isinstance(value, list) else []


def named(schema: Schema, keyword: str) -> dict[str, Any]:
    value = schema.get(keyword)
    return value if isinstance(value, dict) else {}


def takes_any_name(schema: Schema) -> bool:
    """Whether an object's schema says that it takes properties by any name."""
    return any(schema.get(key, False) is not False for key in ("additionalProperties", "unevaluatedProperties"))


class Branches:
    """Opens the references, `allOf` and unions in the parts of `root`."""

    def __init__(self, root: Schema) -> None:
        self._root = root
        self._known: dict[int, Ways] = {}

    def of(self, parts: list[Any]) -> Ways:
        """The ways to fit all of `parts`."""
        return _combined(self._ways(part) for part in parts if isinstance(part, dict))

    def _ways(self, part: Schema) -> Ways:
        """The branches of one schema, with its `$ref`, `allOf`, `anyOf` and `oneOf` opened."""
        if id(part) not in self._known:
            self._known[id(part)] = [[]]  # what a schema that contains itself finds
            required = listed(part, "allOf")
            if "$ref" in part:
                required = [self.target(str(part["$ref"])), *required]
            choices = [[[part]], self.of(required)]
            for keyword in ("anyOf", "oneOf"):
                if options := listed(part, keyword):
                    choices.append([way for option in options for way in self.of([option])])
            self._known[id(part)] = _combined(choices)
        return self._known[id(part)]

    def target(self, ref: str) -> Any:
        """The schema that `ref` points to, by a JSON pointer, an `$anchor` or an `$id`."""
        if ref == "#" or ref.startswith("#/"):
            return resolve(ref, self._root)
        base, _, fragment = ref.partition("#")
        if base and fragment.startswith("/"):
            return resolve(f"#{fragment}", self._named_schemas.get(base, {}))
        return self._named_schemas.get(f"#{fragment}" if fragment else base)

    @functools.cached_property
    def _named_schemas(self) -> dict[str, Schema]:
        found, waiting = {}, [self._root]
        for schema in waiting:
            if "$id" in schema:
                found[str(schema["$id"])] = schema
            if "$anchor" in schema:
                found[f"#{schema['$anchor']}"] = schema
            waiting += subschemas(schema)
        return found

    def conditional_names(self, schema: Schema) -> list[str]:
        """The properties that `schema` names only under a condition, however deeply those are nested."""
        names: list[str] = []
        found, seen = [schema], {id(schema)}
        for part in found:
            if part is not schema:
                names += [*named(part, "properties"), *listed(part, "required")]
            for keyword in ("dependentRequired", "dependencies"):
                names += [name for key in named(part, keyword) for name in listed(part[keyword], key)]
            inner = [part[keyword] for keyword in ("if", "then", "else") if keyword in part]
            inner += [*named(part, "dependentSchemas").values(), *named(part, "dependencies").values()]
            new = {id(each): each for rule in inner for way in self.of([rule]) for each in way if id(each) not in seen}
            seen.update(new)
            found += new.values()
        return names

    def may_take(self, parts: list[Any], value: Any) -> bool:
        """Whether no `const` or `enum` of `parts` rules `value` out nor, if it is null, any `type`."""

        def takes(part: Schema) -> bool:
            if part.get("not") == {} or (value is None and "null" not in (part.get("type") or "null")):
                return False
            return part.get("const", value) == value and value in (listed(part, "enum") or [value])

        return any(all(map(takes, way)) for way in self.of(parts))


def _combined(choices: Iterable[Ways]) -> Ways:
    """One way from each choice, in every combination. Where those are too many, anything is let through."""
    ways: Ways = [[]]
    for choice in choices:
        if len(ways) * len(choice) > _MAX_BRANCHES:
            return [[_OPEN]]
        ways = [list({id(part): part for part in way + more}.values()) for way in ways for more in choice]
    return ways


def allows_null(schema: Schema, root: Schema) -> bool:
    return Branches(root).may_take([schema], None)


def drop_placeholder_nulls(value: Any, schema: Any, root: Schema) -> Any:
    """`value` without the nulls that stand for a left-out property, as a model sends them in strict mode."""
    branches = Branches(root)
    return _without_placeholders(value, branches.of([schema]), branches)


def _without_placeholders(value: Any, ways: Ways, branches: Branches) -> Any:
    if isinstance(value, list):
        items = [[part["items"] for part in way if "items" in part] for way in ways]
        below = [way for parts in items if parts for way in branches.of(parts)][:_MAX_BRANCHES]
        return [_without_placeholders(item, below, branches) for item in value] if below else value
    if not isinstance(value, dict):
        return value
    readings = [_reading(value, way, branches) for way in ways if any(named(part, "properties") for part in way)]
    if not readings:
        return value
    _, meant = min(readings, key=lambda reading: reading[0])
    return {name: _without_placeholders(value[name], branches.of(parts), branches) for name, parts in meant.items()}


def _reading(value: dict[str, Any], way: list[Schema], branches: Branches) -> tuple[list[int], dict[str, list[Any]]]:
    """How badly an object fits one arm, and the properties that it then means, each with its schemas.

    As in any union, an arm that takes the object as it was sent comes before one that drops a null.
    """
    required = {name for part in way for name in listed(part, "required")}
    misfits, meant = len(required - value.keys()), {}
    for name, item in value.items():
        parts = [part["properties"][name] for part in way if name in named(part, "properties")]
        fits = branches.may_take(parts, item)
        if fits or item is not None or name in required:
            meant[name] = parts
            misfits += not (parts and fits)
    return [misfits, len(value) - len(meant)], meant
