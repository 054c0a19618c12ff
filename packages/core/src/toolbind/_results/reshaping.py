"""Rewrites a core schema so that pydantic's serializer gives true results and leaks nothing.

Left alone, it writes NaN as null and bytes as text inside models, writes a value of the wrong class as `{}`, shows all
of a subclass that sits in the wrong kind of container, and ignores excluded fields of a dataclass under `Any`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from itertools import repeat
from typing import TYPE_CHECKING, Any

from pydantic_core import SchemaSerializer

from .._data.jsonable import encodable
from .._types.nodes import (
    ANY,
    COLLECTIONS,
    MAPPINGS,
    Graph,
    Node,
    arms,
    converter_of,
    instance_class,
    is_pydantic_class,
    item_schema,
    map_children,
)
from .fitting import best_arm, fits, is_collection

if TYPE_CHECKING:
    from .writer import Writer

_CLASSES = ("model", "dataclass")
_UNIONS = ("union", "tagged-union")
_CONTAINERS = {*COLLECTIONS, *MAPPINGS, "tuple"}
_DELICATE = {*_CLASSES, "typed-dict", "any", "is-instance", "generator", "bytes"}


class Done:
    """JSON data that is finished. No typed serializer takes it, so it reaches the fallback, which unwraps it."""

    __slots__ = ("data",)

    def __init__(self, data: Any) -> None:
        self.data = data


class _StandIn(type):
    """Given a model's own class, pydantic would use the model's own serializer and ignore the rewritten schema."""

    original: type

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, cls.original)


def with_encodable_keys(mapping: Mapping[Any, Any]) -> dict[Any, Any]:
    return {encodable(key) if isinstance(key, str) else key: item for key, item in mapping.items()}


def _by(function: Callable[[Any], Any], then: Node = ANY) -> Node:
    """A node that passes the value through `function`, and writes what comes out by `then`."""
    return {"type": "any", "serialization": {"type": "function-plain", "function": function, "return_schema": then}}


class Reshaped:
    """The serializers of one declared type."""

    def __init__(self, graph: Graph, writer: Writer) -> None:
        self._graph, self._writer = graph, writer
        self._serializers: dict[int, tuple[Node, SchemaSerializer]] = {}
        self._result = Graph(
            ANY, {ref: self._shape(node, {}) | {"ref": ref} for ref, node in graph.definitions.items()}
        )
        self.root = self._serializer(graph.root)

    def write(self, node: Node, value: Any) -> Any:
        """`value` as JSON data: by `node` if it fits, and by its own type if it doesn't."""
        if not fits(self._graph, node, value):
            return self._writer.by_own_type(value)
        return self._serializer(node).to_python(value, mode="json", **self._writer.settings)

    def _serializer(self, node: Node) -> SchemaSerializer:
        if id(node) not in self._serializers:
            schema = self._result.whole(self._shape(node, {}))
            self._serializers[id(node)] = node, SchemaSerializer(schema, self._writer.config)  # type: ignore[arg-type]
        return self._serializers[id(node)][1]

    def _is_delicate(self, node: Node) -> bool:
        converters = self._writer.options.converters
        return any(each["type"] in _DELICATE or converter_of(each, converters) for each in self._graph.walk(node))

    def _shape(self, node: Node, config: Node, validated: bool = False) -> Node:
        """`config` is that of the nearest class, and `validated` says that pydantic has checked its fields."""
        kind, custom = node["type"], node.get("serialization")
        if converter := converter_of(node, self._writer.options.converters):
            return _by(lambda v: self._writer.by_own_type(converter.write(v) if fits(self._graph, node, v) else v))
        is_pydantics = custom and str(getattr(custom.get("function"), "__module__", "")).startswith("pydantic.")
        is_standard = is_pydantics or (kind == "lax-or-strict" and not custom)
        if is_standard and (bare := self._graph.bare(node)) is not node and bare["type"] in _CONTAINERS:
            return self._shape(bare, config)  # such as a Sequence or a defaultdict
        if (kind in ("any", "is-instance") and not custom) or custom == {"type": "any"}:
            return _by(self._writer.by_own_type)
        if not custom:
            if kind == "bytes" and "ser_json_bytes" not in config:
                return _by(self._writer.by_own_type)
            if kind in _UNIONS and self._is_delicate(node):
                return self._union(arms(node))
            if kind in _CONTAINERS and (self._is_delicate(node) or self._writer.escapes_keys):
                return self._container(node, config)
            if not validated and (kind in _CONTAINERS or kind in _UNIONS):
                inside = list(self._graph.walk(node))
                if not any("serialization" in each for each in inside):
                    if any(each["type"] in _CONTAINERS for each in inside):  # the type says no more than the value
                        return _by(self._writer.by_own_type)
                elif kind in _CONTAINERS:
                    return self._container(node, config)

        if "config" in node:
            config, validated = node["config"], is_pydantic_class(node) and "generic_origin" not in node
        if kind.endswith("-field") and not validated and "schema" in node:
            return {**node, "schema": self._checked(node["schema"], config)}
        shaped = map_children(node, lambda child: self._shape(child, config, validated))
        if node.get("root_model") and not validated:
            shaped["schema"] = self._checked(node["schema"], config)
        if custom:
            shaped["serialization"] = map_children(custom, lambda child: self._shape(child, config))
        if "config" in node:
            shaped["config"] = self._writer.config | config
        if kind in _CLASSES and is_pydantic_class(node):
            shaped["cls"] = _StandIn(node["cls"].__name__, (), {"original": instance_class(node)})
        if kind == "model-fields" and config.get("extra_fields_behavior") == "allow":
            shaped.setdefault("extras_schema", _by(self._writer.by_own_type))
        return shaped

    def _own(self, value: Any) -> Done:
        return Done(self._writer.by_own_type(value))

    def _checked(self, node: Node, config: Node) -> Node:
        """`node`, in a place where nothing has made sure that the value is of its class."""
        shape = self._graph.bare(node)
        shape = self._graph.bare(shape["schema"]) if shape["type"] == "nullable" else shape
        shaped = self._shape(node, config)
        if shape["type"] not in (*_CLASSES, "typed-dict"):
            if self._is_delicate(node) or any(
                "serialization" in each or each["type"] in _CONTAINERS for each in self._graph.walk(node)
            ):
                return shaped
            return {"type": "union", "choices": [shaped, _by(self._writer.by_own_type)]}  # a scalar, or else a misfit
        return _by(lambda value: value if fits(self._graph, node, value) else self._own(value), shaped)

    def _all_fit(self, node: Node) -> Callable[[Any], bool]:
        shape = self._graph.bare(node)
        if shape["type"] in _CLASSES:
            classes = repeat(shape["cls"])
            return lambda values: all(map(isinstance, values, classes))
        if shape["type"] == "typed-dict":
            keys = shape["fields"].keys()
            return lambda values: all(
                (type(v) is dict and v.keys() == keys) or fits(self._graph, node, v) for v in values
            )
        if shape["type"] == "nullable":
            return lambda values: all(fits(self._graph, node, value) for value in values)
        return lambda values: True  # the node sees to a misfit by itself

    def _container(self, node: Node, config: Node) -> Node:
        if items := item_schema(node):
            return self._collection(items, config)
        if node["type"] in MAPPINGS:
            return self._mapping(node, config)
        shaped = map_children(node, lambda item: self._checked(item, config))
        return _by(lambda value: tuple(value) if fits(self._graph, node, value) else self._own(value), shaped)

    def _collection(self, items: Node, config: Node) -> Node:
        if items == ANY:
            return _by(self._writer.by_own_type)
        all_fit, listed = self._all_fit(items), {"type": "list", "items_schema": items}

        usual = self._graph.bare(items).get("cls")

        def check(value: Any) -> Any:
            if type(value) is list:
                for item in value:
                    if type(item) is not usual:
                        break
                else:
                    return value
            else:
                if not is_collection(value):
                    return self._own(value)
                if isinstance(value, Iterator):
                    return Done(self._writer.drain(value, lambda batch: self.write(listed, batch)))
                value = list(value)
            return value if all_fit(value) else Done([self.write(items, item) for item in value])

        return _by(check, {"type": "list", "items_schema": self._shape(items, config)})

    def _mapping(self, node: Node, config: Node) -> Node:
        values = node.get("values_schema", ANY)
        if values == ANY:
            return _by(self._writer.by_own_type)
        all_fit = self._all_fit(values)

        def check(value: Any) -> Any:
            if not isinstance(value, Mapping):
                return self._own(value)
            if self._writer.escapes_keys:
                value = with_encodable_keys(value)
            if all_fit(value.values()):
                return value if type(value) is dict else dict(value)
            return Done({key: self.write(values, item) for key, item in value.items()})

        keys = node.get("keys_schema", ANY)
        return _by(check, {"type": "dict", "keys_schema": keys, "values_schema": self._shape(values, config)})

    def _union(self, options: list[Node]) -> Node:
        shapes = [(self._graph.bare(arm), arm) for arm in options]
        classes = [(shape["cls"], arm) for shape, arm in shapes if shape["type"] in _CLASSES]
        # `Box[A]` and `Box[B]` are one class if it is a dataclass.
        by_class = {cls: arm for cls, arm in classes if sum(cls is other for other, _ in classes) == 1}

        exclude_none, rest = self._writer.options.exclude_none, self._writer.settings["fallback"]
        known: dict[type, SchemaSerializer] = {}

        def write(value: Any) -> Any:
            if (serializer := known.get(type(value))) is None:
                if not (arm := by_class.get(type(value)) or best_arm(self._graph, options, value)):
                    return self._writer.by_own_type(value)
                serializer = self._serializer(arm)
                known.update({type(value): serializer} if type(value) in by_class else {})
            return serializer.to_python(value, mode="json", exclude_none=exclude_none, warnings=False, fallback=rest)

        return _by(write)
