"""Walking pydantic's core schemas, which are trees of plain dicts."""

import datetime as dt
import decimal
import enum
import uuid
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from pydantic_core import SchemaValidator

from . import compatibility
from .kinds import SHAPES, Shape
from .options import Converter

Node = dict[str, Any]

SCALAR_CLASSES: dict[str, type] = {
    "none": type(None),
    "bool": bool,
    "int": int,
    "float": float,
    "str": str,
    "bytes": bytes,
    "decimal": decimal.Decimal,
    "date": dt.date,
    "time": dt.time,
    "datetime": dt.datetime,
    "timedelta": dt.timedelta,
    "uuid": uuid.UUID,
}
ANY: Node = {"type": "any"}
SECRET_MASK = "**********"  # what pydantic writes for a secret

_CHILD_KEYS = frozenset(
    {"schema", "items_schema", "keys_schema", "values_schema", "extras_schema", "return_schema", "choices", "steps"}
    | {"fields", "computed_fields", "lax_schema", "strict_schema", "json_schema", "python_schema"}
    | {"definitions", "arguments_schema"}
)


def shape_of(node: Node) -> Shape:
    return SHAPES.get(node["type"], Shape.UNSUPPORTED)


def is_record(node: Node) -> bool:
    """Whether `node` is a model, a dataclass, a typed dict or a named tuple."""
    return node["type"] in ("model", "dataclass", "typed-dict", "named-tuple")


def map_children(node: Node, change: Callable[[Node], Node]) -> Node:
    """A copy of `node`, with `change` applied to each node directly under it."""

    def visit(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return type(value)(map(visit, value))
        if not isinstance(value, dict):
            return value
        if isinstance(value.get("type"), str):
            return change(value)
        return {key: visit(item) for key, item in value.items()}

    return node | {key: visit(value) for key, value in node.items() if key in _CHILD_KEYS}


def map_all(root: Node, change: Callable[[Node], Node]) -> Node:
    """A copy of `root`, with `change` applied to every node, the innermost first. A shared node stays shared."""
    copies: dict[int, Node] = {}

    def visit(node: Node) -> Node:
        if id(node) not in copies:
            copy = map_children(node, visit)
            if "serialization" in node:
                copy["serialization"] = map_children(node["serialization"], visit)
            copies[id(node)] = change(copy)
        return copies[id(node)]

    return visit(root)


def children(node: Node) -> list[Node]:
    """The nodes directly under `node`."""
    found: list[Node] = []
    map_children(node, lambda child: found.append(child) or child)  # type: ignore[func-returns-value]
    return found


def function_node(mode: str, function: Callable[..., Any], schema: Node | None = None, info: bool = False) -> Node:
    """A node that calls `function` "before" or "after" `schema`, or as a "plain" validator with no schema."""
    node: Node = {
        "type": f"function-{mode}",
        "function": {"type": "with-info" if info else "no-info", "function": function},
    }
    if schema is not None:
        node["schema"] = schema
    return node


def takes_info(node: Node) -> bool:
    """Whether `node` is a validator that is given pydantic's `ValidationInfo`."""
    return bool(node.get("function", {}).get("type") == "with-info")


def without(node: Node, *keys: str) -> Node:
    return {key: value for key, value in node.items() if key not in keys}


def arms(union: Node) -> list[Node]:
    """The members of a union, without their tags or labels."""
    choices = union["choices"]
    if isinstance(choices, dict):
        return list(choices.values())
    return [choice[0] if isinstance(choice, tuple) else choice for choice in choices]


def fields_of(record: Node) -> dict[str, Node]:
    """The fields that `record` holds, by name."""
    fields = record["fields"]
    if isinstance(fields, dict):
        return fields
    return {field["name"]: field for field in fields}


def alias_paths(field: Node) -> list[list[Any]]:
    """The steps to each place where an alias looks for the field. Only an `AliasPath` has more than one step."""
    alias = field.get("validation_alias")
    if alias is None:
        return []
    if not isinstance(alias, list):
        return [[alias]]
    if not isinstance(alias[0], list):
        return [alias]
    return alias


def choice_values(node: Node) -> list[Any]:
    """The plain values of a literal or an enum."""
    choices = node.get("expected") or node.get("members", ())
    return [choice.value if isinstance(choice, enum.Enum) else choice for choice in choices]


def flag_bits(node: Node) -> list[int]:
    """The values of the members if `node` is an `enum.Flag`, and otherwise none."""
    if node["type"] == "enum" and issubclass(node["cls"], enum.Flag):
        return choice_values(node)
    return []


def is_required(field: Node) -> bool:
    return bool(field.get("required", True)) and field["schema"]["type"] != "default"


def item_schema(node: Node) -> Node | None:
    """The schema of the items, if `node` is a collection whose items are all of one type."""
    if shape_of(node) is Shape.COLLECTION:
        return node.get("items_schema", ANY)  # type: ignore[no-any-return]
    if node["type"] == "tuple" and node.get("variadic_item_index") == 0 and len(node["items_schema"]) == 1:
        return node["items_schema"][0]  # type: ignore[no-any-return]
    return None


def class_of(node: Node) -> type | None:
    return node.get("cls") or SCALAR_CLASSES.get(node["type"])


def instance_class(node: Node) -> type | None:
    """`class_of`, but `Page` for `Page[User]`, since `Page(...)` makes an instance of no such subclass."""
    return node.get("generic_origin") or class_of(node)


def converter_of(node: Node, converters: Mapping[type, Converter]) -> Converter | None:
    if converters and (cls := class_of(node)):
        return converters.get(cls)
    return None


class Graph:
    """A core schema, with the definitions that its references point to."""

    def __init__(self, root: Node, definitions: dict[str, Node]) -> None:
        self.root = root
        self.definitions = definitions
        self.hidden: set[int | tuple[int, None]] = set()
        """What the JSON Schema leaves out: fields and union arms by their ids, and a type's None as `(id, None)`.

        Generating it fills this in.
        """
        self.containers: dict[int, Any] = {}
        """By id, the type to write a container by, where pydantic has kept only its class. Results fill this in."""

    def resolve(self, node: Node) -> Node:
        """The definition that `node` refers to, or `node` itself if it is no reference."""
        while node["type"] == "definition-ref":
            node = self.definitions[node["schema_ref"]]
        return node

    def inner(self, node: Node) -> Node | None:
        """What a wrapping node stands for in JSON. None when `node` wraps nothing."""
        match node["type"]:
            case "definition-ref":
                return self.resolve(node)
            case "default" | "custom-error" | "function-after" | "function-before" | "function-wrap":
                return node["schema"]  # type: ignore[no-any-return]
            case "lax-or-strict":
                return node["strict_schema"]  # type: ignore[no-any-return]
            case "json-or-python":
                return node["json_schema"]  # type: ignore[no-any-return]
            case "chain":
                return node["steps"][0]  # type: ignore[no-any-return]
        return None

    def below(self, node: Node) -> list[Node]:
        """The nodes directly under `node` that JSON can reach."""
        if inner := self.inner(node):
            return [inner]
        return children(node)

    def bare(self, node: Node) -> Node:
        """`node` without its wrappers."""
        while inner := self.inner(node):
            node = inner
        return node

    def field_list(self, node: Node) -> Node:
        """The node that holds the fields of `node`, if that is a record."""
        node = self.bare(node)
        if shape_of(node) is Shape.CLASS:
            return self.bare(node["schema"])
        return node

    def allows_none(self, node: Node) -> bool:
        node = self.bare(node)
        if node["type"] == "union":
            return any(map(self.allows_none, arms(node)))
        return node["type"] in ("nullable", "none", "any") or None in choice_values(node)

    def hides_none(self, field: Node) -> bool:
        """Whether the field's type takes None, though its JSON Schema has no null."""
        return (id(field["schema"]), None) in self.hidden

    def null_means_default(self, field: Node) -> bool:
        """Whether null for `field` stands for leaving it out, as it is optional and the model is shown no null for it.

        Strict mode goes by the JSON Schema, and makes the model send null for every such field that it leaves out.
        """
        return not is_required(field) and (self.hides_none(field) or not self.allows_none(field["schema"]))

    def walk(self, node: Node) -> Iterator[Node]:
        """Every node that JSON can reach from `node`, each once."""
        seen, stack = set(), [node]
        while stack:
            node = stack.pop()
            if id(node) not in seen:
                seen.add(id(node))
                yield node
                stack += self.below(node)

    def with_definitions(self, node: Node) -> Any:
        """`node` as a schema that stands alone."""
        if not self.definitions:
            return node
        return {"type": "definitions", "schema": node, "definitions": list(self.definitions.values())}

    def validator(self, node: Node, config: Any = None) -> SchemaValidator:
        """pydantic's validator for `node`."""
        schema = self.with_definitions(node)
        if compatibility.IS_NEEDED:
            schema = map_all(schema, compatibility.to_older_form)
        return SchemaValidator(schema, config)
