"""Whether a returned value fits a declared type, and which arm of a union it fits best."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .._types.nodes import (
    ANY,
    MAPPINGS,
    Graph,
    Node,
    arms,
    class_of,
    fields_of,
    instance_class,
    is_required,
    item_schema,
)


def is_collection(value: object) -> bool:
    """Whether `value` is written as a JSON array."""
    if isinstance(value, str | bytes | bytearray | memoryview) or hasattr(value, "keys"):
        return False
    return isinstance(value, Iterator) or (isinstance(value, Iterable) and hasattr(value, "__len__"))


def fits(graph: Graph, node: Node, value: Any, deep: bool = False) -> bool:
    while inner := graph.inner(node):
        python = node.get("python_schema", ANY)
        if python["type"] == "is-instance" and isinstance(value, python["cls"]):
            return True  # such as a path, which is read as text
        node = inner
    kind = node["type"]
    if kind == "nullable":
        return value is None or fits(graph, node["schema"], value, deep)
    if kind in ("union", "tagged-union"):
        return any(fits(graph, arm, value, deep) for arm in arms(node))
    if kind == "typed-dict":
        return isinstance(value, Mapping) and all(
            (not deep or fits(graph, field["schema"], value[name], deep)) if name in value else not is_required(field)
            for name, field in node["fields"].items()
        ) and (not value or not node["fields"].keys().isdisjoint(value))  # fmt: skip
    if kind in MAPPINGS:
        values = node.get("values_schema", ANY)
        return isinstance(value, Mapping) and (not deep or all(fits(graph, values, v, deep) for v in value.values()))
    if items := item_schema(node):
        can_look = deep and not isinstance(value, Iterator)
        return is_collection(value) and (not can_look or all(fits(graph, items, item, deep) for item in value))
    if kind in ("tuple", "named-tuple"):
        return isinstance(value, tuple | list)
    if kind == "literal":
        return value in node["expected"]
    cls = instance_class(node)
    if deep and "generic_origin" in node and "fields" in node["schema"]:  # only its fields tell `Box[A]` from `Box[B]`
        fields = fields_of(node["schema"]).items()
        if not all(fits(graph, field["schema"], getattr(value, name, None), deep) for name, field in fields):
            return False
    return cls is None or isinstance(value, (int, float) if cls is float else cls)


def best_arm(graph: Graph, options: list[Node], value: Any) -> Node | None:
    """The arm that says the most about `value`: its nearest class, or the record with the most of its keys."""
    fitting = [arm for arm in options if fits(graph, arm, value)]
    if len(fitting) < 2:
        return fitting[0] if fitting else None

    def rank(arm: Node) -> tuple[bool, bool, int]:
        node, classes = graph.bare(arm), type(value).__mro__
        if node["type"] == "typed-dict":
            closeness = len(node["fields"].keys() & value.keys())
        else:
            closeness = -classes.index(cls) if (cls := class_of(node)) in classes else -len(classes)
        return node["type"] != "any", fits(graph, arm, value, deep=True), closeness

    return max(fitting, key=rank)
