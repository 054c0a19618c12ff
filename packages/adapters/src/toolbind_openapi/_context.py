"""The context's values in a request: as parameters, and as properties of the objects within an argument."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pydantic
import pydantic_core

from toolbind.kit import map_subschemas, refusal

from ._document import Schema
from ._schemas import Schemas
from ._styles import Unsendable

_CONDITIONS = ("not", "if")  # a property under these is tested, and not sent
_SEPARATORS = re.compile(r"[.\[]")
_ANY: pydantic.TypeAdapter[Any] = pydantic.TypeAdapter(Any)


def context_value(value: Any, secrets: list[Any]) -> Any:
    """A value of the context as JSON data. What each `SecretStr` or the like in it holds is added to `secrets`."""
    try:
        return _revealed(_ANY.dump_python(value, by_alias=True), pydantic_core.to_jsonable_python(value), secrets)
    except ValueError:
        raise Unsendable(f"its type, {type(value).__name__}, has no JSON form") from None


def _revealed(objects: Any, data: Any, secrets: list[Any]) -> Any:
    """`data`, with the secrets' values in place of their asterisks. `objects` is the same dump, before it was JSON."""
    if isinstance(objects, pydantic.SecretStr | pydantic.SecretBytes | pydantic.Secret):
        revealed = context_value(objects.get_secret_value(), secrets)
        secrets.append(revealed)
        return revealed
    if isinstance(objects, dict) and isinstance(data, dict) and len(objects) == len(data):
        return dict(zip(data, _revealed(list(objects.values()), list(data.values()), secrets), strict=True))
    if isinstance(objects, list | tuple) and isinstance(data, list) and len(objects) == len(data):
        return [_revealed(each, item, secrets) for each, item in zip(objects, data, strict=True)]
    if isinstance(data, float) and not math.isfinite(data):
        raise Unsendable("it isn't a finite number")
    return data


class ContextKeys:
    """The names in `from_context`, and where they occur in a description's schemas.

    They match in any case, since many servers read `TenantId` as `tenantId`.
    """

    def __init__(self, keys: Iterable[str], schemas: Schemas) -> None:
        self.by_lower_name = {key.lower(): key for key in keys}
        self._schemas = schemas

    def key_for(self, name: str) -> str | None:
        """The key of the context's value for a parameter or property, if the context fills it.

        A description may spell a nested property or a list as one name: `filter[tenant]`, `filter.tenant`, `tenant[]`.
        """
        if not self.by_lower_name:
            return None
        name = name.lower()
        innermost = _SEPARATORS.split(name.rstrip("[]"))[-1]
        return self.by_lower_name.get(name) or self.by_lower_name.get(innermost)

    def nested_in(self, nodes: Iterable[Any]) -> list[str]:
        """The keys that name a property at any depth of the schemas."""
        if not self.by_lower_name:
            return []
        names: set[str] = set()
        seen: dict[int, Any] = {}
        waiting = list(nodes)
        while waiting:
            node = waiting.pop()
            if not isinstance(node, dict) or id(node) in seen:
                continue
            seen[id(node)] = node  # keeping it stops its id from being used again
            schema = self._schemas.translate(node)
            names.update(_property_names([schema]))
            for keyword in _CONDITIONS:
                schema.pop(keyword, None)
            map_subschemas(schema, waiting.append)
        found = set(map(self.key_for, names))
        return [key for key in self.by_lower_name.values() if key in found]

    def occur_in(self, value: Any) -> bool:
        """Whether an object within a model's value has one of the names as a key, or as a part of one: `a[name]`."""
        if not self.by_lower_name:
            return False
        if isinstance(value, list):
            return any(map(self.occur_in, value))
        if not isinstance(value, dict):
            return False
        for name in map(str.lower, value):
            if not self.by_lower_name.keys().isdisjoint([name, *name.replace("]", "").split("[")]):
                return True
        return any(map(self.occur_in, value.values()))

    def fill(self, value: Any, nodes: list[Any], values: Mapping[str, Any], used: set[str]) -> Any:
        """`value`, with `values` in each of its objects whose schema has a place for them. Their keys go in `used`."""
        if not nodes or not isinstance(value, list | dict):
            return value
        parts = self._applicable(nodes, value)
        if isinstance(value, list):
            return [self.fill(item, _item_nodes(parts, index), values, used) for index, item in enumerate(value)]
        filled = {name: self.fill(item, _property_nodes(parts, name), values, used) for name, item in value.items()}
        for name in _property_names(parts):
            if key := self.key_for(name):
                filled[name] = values[key]
                used.add(key)
        return filled

    def with_place_for(self, key: str, arguments: dict[str, Any], nodes: Mapping[str, Any]) -> dict[str, Any]:
        """`arguments`, with the empty objects that lead to the nearest property for `key`.

        Raises `ArgumentError` if only a list's items have one, since an item that we added might become a record.
        """
        queue: list[tuple[tuple[Any, ...], list[Any], Any]]
        queue = [((name,), [node], arguments.get(name)) for name, node in nodes.items()]
        seen: dict[tuple[int, bool], Any] = {}
        places_in_lists = []
        for path, schemas, value in queue:  # the queue grows while it is read
            is_in_list = any(isinstance(step, int) for step in path)
            if value is None:
                schemas = [node for node in schemas if (id(node), is_in_list) not in seen]
                seen |= {(id(node), is_in_list): node for node in schemas}
            if not schemas or not isinstance(value, dict | list | None):
                continue
            parts = self._applicable(schemas, value)
            if not isinstance(value, dict):
                items = enumerate(value or [None])
                queue += [((*path, index), _item_nodes(parts, index), item) for index, item in items]
            if isinstance(value, list):
                continue
            for name in _property_names(parts):
                if self.key_for(name) != key:
                    queue.append(((*path, name), _property_nodes(parts, name), (value or {}).get(name)))
                elif is_in_list:
                    places_in_lists.append(path)
                else:
                    return _with_object_at(path, arguments)
        if places_in_lists:
            raise refusal([(places_in_lists[0], "required, since the application adds a value to it")])
        return arguments

    def _applicable(self, nodes: list[Any], value: Any) -> list[Schema]:
        """The schemas that describe `value`: `nodes`, their `allOf`, and the alternatives that it may fit.

        For None, which stands for a value that was left out, that is every alternative.
        """
        parts: list[Schema] = []
        seen: dict[int, Any] = {}
        waiting = list(nodes)
        for node in waiting:  # the list grows while it is read
            if not isinstance(node, dict) or id(node) in seen:
                continue
            seen[id(node)] = node
            schema = self._schemas.translate(node)
            parts.append(schema)
            waiting += [*schema.get("allOf", ()), schema.get("then"), schema.get("else")]
            arms = schema.get("anyOf", [])
            waiting += [arm for arm in arms if self._may_fit(value, arm)] or arms
        return parts

    def _may_fit(self, value: Any, arm: Schema) -> bool:
        """Whether an object has what an alternative requires, and the constants that tell it from the others."""
        if not isinstance(value, dict):
            return True
        schema = self._schemas.translate(arm)
        for part in [schema, *map(self._schemas.translate, schema.get("allOf", ()))]:
            if any(name not in value and not self.key_for(name) for name in part.get("required", ())):
                return False
            for name, node in part.get("properties", {}).items():
                if name in value and not _allows(self._schemas.translate(node), value[name]):
                    return False
        return True


def _allows(schema: Schema, value: Any) -> bool:
    return value in schema.get("enum", [value]) and value == schema.get("const", value)


def _property_names(parts: list[Schema]) -> Iterator[str]:
    """The names of an object's properties. One may be required without being described."""
    names = (name for part in parts for name in (*part.get("properties", ()), *part.get("required", ())))
    return iter(dict.fromkeys(names))


def _property_nodes(parts: list[Schema], name: str) -> list[Any]:
    """The schemas of one property of an object."""
    nodes = []
    for part in parts:
        if name in part.get("properties", ()):
            nodes.append(part["properties"][name])
        else:
            nodes += [part.get("additionalProperties"), *part.get("patternProperties", {}).values()]
    return [node for node in nodes if isinstance(node, dict)]


def _item_nodes(parts: list[Schema], index: int) -> list[Any]:
    """The schemas of one item of a list."""
    nodes = []
    for part in parts:
        if index < len(part.get("prefixItems", ())):
            nodes.append(part["prefixItems"][index])
        elif "items" in part:
            nodes.append(part["items"])
    return nodes


def _with_object_at(path: tuple[str, ...], value: dict[str, Any]) -> dict[str, Any]:
    if not path:
        return value
    return value | {path[0]: _with_object_at(path[1:], value.get(path[0]) or {})}
