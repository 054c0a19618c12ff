"""Making an instance of a declared record from a value of another class: a mapping, a row, or any object.

The record's own validators run, since one may mask or derive a field. Its types don't refuse anything: a scalar is
converted where pydantic can do that, as from SQLite's 1 to true, and otherwise goes as it is.
"""

import contextvars
import functools
from collections.abc import Callable, Container
from typing import Any

from pydantic_core import ValidationError, from_json

from .._data.errors import ResultError
from .._types.kinds import Shape
from .._types.nodes import (
    ANY,
    Graph,
    Node,
    fields_of,
    function_node,
    is_record,
    is_required,
    item_schema,
    map_children,
    shape_of,
)
from .fields import ABSENT, as_source, read_field, source_paths
from .layout import names_fields, underlying, without_serialization
from .libraries import to_builtin
from .values import can_be_listed, has_fields, is_collection, is_mapping

_VALIDATING = ("default", "nullable", "function-before", "function-after", "function-wrap")
_hidden: contextvars.ContextVar[Container[str]] = contextvars.ContextVar("hidden_fields")


def mismatch_error(declared: str, value: object, reason: str) -> ResultError:
    """The error for a value that doesn't fit its declared type."""
    return ResultError(
        f"A {type(value).__qualname__} can't be written as {declared}: {reason}. "
        "Return the declared type, or declare the type that is returned."
    )


class RecordConverter:
    """Converts values to `record`. `outer` is the record with any validators around it.

    `nested` converts a value that stands for a record within this one, since validators and computed fields read it.
    `is_leaf` says whether a value is written whole.
    """

    def __init__(
        self,
        graph: Graph,
        outer: Node,
        record: Node,
        nested: Callable[[Node, Any], Any],
        is_leaf: Callable[[Any], bool],
    ) -> None:
        self._graph, self._record, self._nested, self._is_leaf = graph, record, nested, is_leaf
        self._name = getattr(record.get("cls"), "__name__", "the declared type")
        self._fields = fields_of(graph.field_list(record))
        self._paths = {name: source_paths(name, field) for name, field in self._fields.items()}
        self._is_open = record["type"] == "model" and record.get("config", {}).get("extra_fields_behavior") == "allow"
        self._validator = graph.validator(self._around(outer, record, self._instance))

    def convert(self, value: Any, hidden: Container[str] = ()) -> Any:
        """`hidden` names the fields that must not be read."""
        reset_token = _hidden.set(hidden)
        try:
            return self._validator.validate_python(value)
        except ValidationError as error:
            fault = error.errors(include_input=False)[0]
            raise mismatch_error(
                self._name, value, f"{'.'.join(map(str, fault['loc']))} {fault['msg']}".strip()
            ) from error
        finally:
            _hidden.reset(reset_token)

    def _around(self, node: Node, target: Node, replacement: Callable[[], Node]) -> Node:
        """The validators between `node` and `target`, around a schema that replaces `target`."""
        if node is target or not (inner := self._graph.inner(node)):
            return replacement()
        inner = self._around(inner, target, replacement)
        if node["type"].startswith("function-"):
            return without_serialization(node) | {"schema": inner}
        return inner

    def _instance(self) -> Node:
        fields = self._graph.field_list(self._record)
        inner = self._around(self._record.get("schema", fields), fields, self._field_values)
        return function_node("after", self._construct, inner)

    def _field_values(self) -> Node:
        fields = {
            name: {"type": "typed-dict-field", "schema": self._lenient(field["schema"]), "required": False}
            for name, field in self._fields.items()
        }
        values = {"type": "typed-dict", "fields": fields, "extra_behavior": "allow"}
        return function_node("before", self._read, values)

    def _read(self, value: Any) -> dict[str, Any]:
        source, hidden, values = as_source(value), _hidden.get(), {}
        for name, paths in self._paths.items():
            if name in hidden:
                continue
            found = read_field(source, paths)
            if found is not ABSENT:
                values[name] = found
            elif is_required(self._fields[name]) and self._fields[name].get("init", True):
                raise mismatch_error(self._name, value, f"it has no {name!r}")
        if self._is_open and type(source) is dict:
            taken = {path[0] for paths in self._paths.values() for path in paths}
            values |= {key: read_field(source, [[key]]) for key in source if key not in taken}
        if not values and not hidden and not (type(source) is dict and not source):
            raise mismatch_error(self._name, value, "it has none of its fields")
        return values

    def _construct(self, values: dict[str, Any]) -> Any:
        if shape_of(self._record) is not Shape.CLASS:
            return values
        cls = self._record["cls"]
        if self._record["type"] == "model":
            return cls.model_construct(**values)
        instance = object.__new__(cls)
        for name in self._fields:
            object.__setattr__(instance, name, values.get(name))
        if self._record.get("post_init") and not any(field.get("init_only") for field in self._fields.values()):
            instance.__post_init__()
        return instance

    def _lenient(self, node: Node) -> Node:
        """`node` with its validators and defaults, but taking any value."""
        target, resolved = underlying(self._graph, node), self._graph.resolve(node)
        if node["type"] == "json" and names_fields(self._graph, node):
            return function_node("before", _parsed, self._lenient(node["schema"]))
        if is_record(target) and node["type"] != "default" and self._graph.bare(node)["type"] != "json":
            return function_node("plain", functools.partial(self._convert_nested, node))
        if node["type"] in _VALIDATING and not _is_built_in_validator(node):
            return without_serialization(node) | {"schema": self._lenient(node["schema"])}
        if not names_fields(self._graph, node) and any(map(_is_users_validator, self._graph.walk(node))):
            return without_serialization(node)
        if shape_of(resolved) is Shape.SCALAR:
            typed = without_serialization(resolved) | {"strict": False}
        elif (items := item_schema(target)) and names_fields(self._graph, items):
            records = {"type": "list", "items_schema": self._lenient(items), "strict": True}
            typed = function_node("before", self._listed, records)
        elif node["type"] in ("list", "dict"):
            typed = map_children(without_serialization(node), self._lenient) | {"strict": True}
        else:
            return ANY
        return {"type": "union", "choices": [typed, ANY], "mode": "left_to_right"}

    def _convert_nested(self, node: Node, value: Any) -> Any:
        # A model or a dataclass is converted as it is written, where its own exclusions and masks apply.
        is_plain_object = not (has_fields(value) or can_be_listed(value) or self._is_leaf(to_builtin(value)))
        if is_mapping(value) or is_plain_object:
            return self._nested(node, value)
        return value

    def _listed(self, value: Any) -> Any:
        """A collection as a list. An iterator may be endless, so it is left for the writer, which has a limit."""
        if is_collection(value) and hasattr(value, "__len__") and not has_fields(value) and not self._is_leaf(value):
            return list(value)
        return value


def _parsed(value: Any) -> Any:
    """The data in the text of a `Json[...]` field."""
    if isinstance(value, str | bytes):
        return from_json(value)
    return value


def _is_built_in_validator(node: Node) -> bool:
    """Whether `node` is a validator that makes one of pydantic's own types, such as a URL."""
    function = node.get("function", {}).get("function")
    return "serialization" in node and str(getattr(function, "__module__", "")).startswith("pydantic.")


def _is_users_validator(node: Node) -> bool:
    function = node.get("function", {}).get("function")
    return function is not None and not str(getattr(function, "__module__", "")).startswith(("pydantic.", "functools"))
