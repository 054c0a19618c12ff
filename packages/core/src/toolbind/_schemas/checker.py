"""The arguments of a tool that has a JSON Schema and no signature."""

import copy
import functools
import json
import logging
from collections.abc import Callable, Mapping, Set
from decimal import Decimal
from itertools import chain, islice, repeat
from typing import Any, NoReturn

import pydantic_core

from .._arguments.context import ReaderContext
from .._arguments.faults import MAX_FAULTS, Faults, Path, Read, refusal
from .._arguments.parsing import ExactFloat, check_size, may_lose_digits, parse_arguments, too_deep
from .._arguments.readers import build_reader
from .._arguments.unions import UnionWork, union_work
from .._data.declaration import NoSchema
from .._data.errors import DefinitionError
from .._types.json_schemas import Schema
from .._types.nodes import ANY, Node, arms
from .._types.options import SerializerOptions
from .explanation import faults_in, for_explaining
from .nodes import BY_KEY, schema_graph, takes_name


class SchemaChecker:
    """Coerces slips and refuses unknown names as for a signature, validates by `schema`, and adds its defaults."""

    def __init__(self, schema: Schema, options: SerializerOptions, hidden: Set[str] = frozenset()) -> None:
        self._schema, self._options, self._hidden = schema, options, hidden
        is_open = isinstance(schema, NoSchema) and not schema["properties"]
        self._graph = schema_graph({} if is_open else schema)
        self._read = ReaderContext(self._graph, options, {"extra": None}, _build_reader).reader(self._graph.root)

    def parse(self, text: str) -> dict[str, Any]:
        return parse_arguments(text, self._options, may_lose_digits(text))

    def check_schema(self) -> None:
        """Raise `DefinitionError` if the schema isn't valid, or refers to another document."""
        self._validator = _compile(self._schema)

    @functools.cached_property
    def _validator(self) -> Any:
        try:
            return _compile(self._schema)
        except DefinitionError as error:  # the schema may be a server's, which the application can't change
            logging.getLogger("toolbind").warning("%s Only names and types are checked.", error)
            return None

    @functools.cached_property
    def _explainer(self) -> Any:
        return _compile(for_explaining(self._schema))

    def validate(self, given: str | Mapping[str, Any]) -> dict[str, Any]:
        """The checked arguments, as JSON data of their own."""
        sent = self.parse(given) if isinstance(given, str) else dict(given)
        data, faults = self._coerce(sent)
        if not self._hidden.isdisjoint(data):
            faults.append(((), "one of the names is unknown"))
        if faults:
            raise refusal(faults)
        try:
            text = pydantic_core.to_json(data, bytes_mode="base64", inf_nan_mode="strings")
            data = json.loads(text)
        except ValueError:
            raise refusal([((), "a value has no JSON form, or holds half of a Unicode surrogate pair")]) from None
        if not isinstance(given, str):
            check_size(len(text), self._options)
        if self._validator and not self._validator.is_valid(data):
            faults = list(islice(faults_in(self._explainer.iter_errors(data)), MAX_FAULTS))
            raise refusal(faults or [((), "they don't fit the schema")])  # the oldest drafts have no `if`
        checked = self._with_valid_defaults(data)
        if isinstance(given, str) and not may_lose_digits(given):
            return checked
        return _with_all_digits(checked, sent)  # type: ignore[no-any-return]

    def _with_valid_defaults(self, data: dict[str, Any]) -> dict[str, Any]:
        left_out: dict[int, None] = {}
        filled: dict[str, Any] = self._with_defaults(data, self._graph.root, lambda key: not left_out.setdefault(key))
        if not left_out or self._is_valid(filled):
            return filled
        # Real schemas have defaults that they themselves forbid, so each field's is tried alone.
        usable: set[int] = set()
        for key in left_out:
            if self._is_valid(self._with_defaults(data, self._graph.root, {*usable, key}.__contains__)):
                usable.add(key)
        return self._with_defaults(data, self._graph.root, usable.__contains__)  # type: ignore[no-any-return]

    def _is_valid(self, data: Any) -> bool:
        if self._validator:
            return bool(self._validator.is_valid(data))
        return self._coerce(data) == (data, [])

    def _coerce(self, data: Any) -> tuple[Any, Faults]:
        faults: Faults = []
        reset_token = union_work.set(UnionWork())
        try:
            return self._read(data, (), faults), faults
        except RecursionError:
            raise too_deep(self._options) from None
        finally:
            union_work.reset(reset_token)

    def _with_defaults(self, value: Any, node: Node, fills: Callable[[int], bool], is_nested: bool = False) -> Any:
        """`value` with the default of each missing field whose `id` passes `fills`.

        A nested object gets no default of null, since in a patch null clears a field, and absence keeps it.
        """
        if not isinstance(value, dict | list):
            return value
        node = self._graph.resolve(node)
        if node["type"] == "nullable":
            node = node["schema"]
        if node["type"] == "union":
            fitting = [arm for arm in arms(node) if self._has_outline(value, arm)]
            node = _shared_by(fitting)
        if node["type"] == "tuple" and isinstance(value, list):
            nodes = chain(node["items_schema"], repeat(node["items_schema"][-1]))
            return [self._with_defaults(item, each, fills, True) for item, each in zip(value, nodes, strict=False)]
        if node["type"] != "typed-dict" or isinstance(value, list):
            return value
        fields = node["fields"]
        result = {
            name: self._with_defaults(item, _property_node(node, name), fills, True) for name, item in value.items()
        }
        for name, field in fields.items():
            if name not in value and "default" in field["metadata"]:
                default = field["metadata"]["default"]
                takes_null = not is_nested and self._graph.allows_none(field["schema"])
                if (default is not None or takes_null) and fills(id(field)):
                    result[name] = copy.deepcopy(default)
        return result

    def _has_outline(self, value: Any, arm: Node) -> bool:
        """Whether `value` is the sort of container that `arm` is, with its names and tags if it is an object."""
        if isinstance(value, list) or "fields" not in arm:
            return isinstance(value, list) and "items_schema" in arm
        for name, field in arm["fields"].items():
            choices = self._graph.resolve(field["schema"]).get("expected")
            if name in value and choices and value[name] not in choices:
                return False
            if name not in value and field["required"]:
                return False
        return all(takes_name(arm, name) for name in value)


def _shared_by(fitting: list[Node]) -> Node:
    """A node for what all the `fitting` arms of a union agree on."""
    if len(fitting) == 1:
        return fitting[0]
    if not fitting or "fields" not in fitting[0]:
        return ANY
    fields = {}
    for name, field in fitting[0]["fields"].items():
        others = [arm["fields"].get(name, {}) for arm in fitting]
        if all(other.get("schema") == field["schema"] for other in others):
            fields[name] = field
    return {"type": "typed-dict", "fields": fields}


def _with_all_digits(data: Any, sent: Any) -> Any:
    """`data`, in which a number that a float has rounded is an `ExactFloat` again, whose `repr` is as it was sent."""
    if isinstance(data, dict) and isinstance(sent, dict):
        return {name: _with_all_digits(item, sent.get(name)) for name, item in data.items()}
    if isinstance(data, list) and isinstance(sent, list) and len(data) == len(sent):
        return list(map(_with_all_digits, data, sent))
    if type(data) is float and data and isinstance(sent, ExactFloat | str):
        exact = Decimal(str(sent))
        if exact != Decimal(repr(data)):
            return ExactFloat(str(exact))
    return data


def _build_reader(node: Node, context: ReaderContext) -> Read:
    if node["type"] == BY_KEY:
        return lambda value, path, faults: context.reader(node["schema_of"](path[-1]))(value, path, faults)
    read = build_reader(node, context)
    is_refusing = context.options.unknown_arguments == "refuse"
    if node["type"] != "typed-dict" or node["is_open"] or (is_refusing and not node["patterns"]):
        return read
    valid = ", ".join([*node["fields"], *(f"any that matches {pattern}" for pattern in node["patterns"])])

    def read_known_names(value: Any, path: Path, faults: Faults) -> Any:
        """Refuse or drop unknown names. A record's reader knows no patterns, and leaves dropping to pydantic."""
        data = read(value, path, faults)
        if type(data) is not dict or not (unknown := [name for name in data if not takes_name(node, name)]):
            return data
        if is_refusing:
            faults += [((*path, name), f"unknown name. The valid names are: {valid}") for name in unknown[:MAX_FAULTS]]
        return {name: item for name, item in data.items() if takes_name(node, name)}

    return read_known_names


def _property_node(record: Node, name: str) -> Any:
    if name in record.get("fields", ()):
        return record["fields"][name]["schema"]
    extras = record.get("extras_schema", ANY)
    if extras["type"] == BY_KEY:
        return extras["schema_of"](name)
    return extras


def _compile(schema: Schema) -> Any:
    import jsonschema_rs

    try:
        return jsonschema_rs.validator_for(dict(schema), validate_formats=False, retriever=_fetch_nothing)
    except Exception as error:
        cause = str(error).partition("\n")[0]
        raise DefinitionError(f"The json_schema can't be used: {cause}.") from error


def _fetch_nothing(uri: str) -> NoReturn:
    raise LookupError("only references within the schema are followed")
