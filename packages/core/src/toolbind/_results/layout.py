"""What a declared type says about how its values are written."""

from collections.abc import Iterator
from typing import Any

from pydantic import EncodedBytes

from .._types.nodes import ANY, Graph, Node, is_record, without
from .._types.unresolved import Placeholder


def is_built_in(serialization: Node) -> bool:
    """Whether a node's custom serialization is one of pydantic's own, as for a path or a URL."""
    if "function" not in serialization:
        return True
    return str(getattr(serialization["function"], "__module__", "")).startswith("pydantic.")


def is_secret(node: Node) -> bool:
    custom = node.get("serialization", {})
    return "function" in custom and is_built_in(custom) and "secret" in custom["function"].__name__


def is_encoded_bytes(node: Node) -> bool:
    """Whether `node` is a type such as `Base64Bytes`, whose serializer gives bytes that are already text."""
    function = node.get("serialization", {}).get("function")
    return isinstance(getattr(function, "__self__", None), EncodedBytes)


def without_serialization(node: Node) -> Node:
    return without(node, "serialization", "ref")


def serialized_node(graph: Graph, node: Node) -> Node:
    """`node` without the wrappers that matter only to validation."""
    while True:
        inner: Node | None
        if custom := node.get("serialization"):
            if custom["type"] != "function-wrap" or not is_built_in(custom):
                return node
            inner = graph.inner(node) or custom.get("schema")  # such as a `Sequence`, or `SkipValidation`
        elif node["type"] == "chain":
            inner = next((step for step in node["steps"][::-1] if step["type"] != "function-plain"), None)
        elif node["type"] == "json":
            inner = node.get("schema", ANY)
        else:
            inner = graph.inner(node)
        if inner is None:
            return node
        node = inner


def underlying(graph: Graph, node: Node) -> Node:
    """The node that says what class a value has, whatever serializers lie over it."""
    node = serialized_node(graph, node)
    while "serialization" in node and (inner := graph.inner(node)):
        node = serialized_node(graph, inner)
    return node


def placeholder_of(node: Node) -> Placeholder | None:
    """The unresolved name that `node` stands for, if it stands for one."""
    cls = node.get("cls")
    if isinstance(cls, Placeholder):
        return cls
    return None


def names_fields(graph: Graph, node: Node) -> bool:
    """Whether `node` has a record in it at any depth, or a type that may hide one."""
    return any(is_record(each) or placeholder_of(each) or id(each) in graph.containers for each in walk(graph, node))


def walk(graph: Graph, node: Node) -> Iterator[Node]:
    """Every node that matters to writing `node`, each once."""
    seen, waiting = set(), [node]
    while waiting:
        node = serialized_node(graph, waiting.pop())
        if id(node) not in seen:
            seen.add(id(node))
            yield node
            waiting += graph.below(node)


def schema_written_by(function: Any) -> Node:
    """A schema whose values are written by `function`."""
    return {"type": "any", "serialization": {"type": "function-plain", "function": function}}
