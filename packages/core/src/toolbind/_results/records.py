"""Writing a value as a declared model, dataclass, typed dict or named tuple: its fields, and no others."""

import functools
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, Protocol

from .._types.classes import proxy_class
from .._types.late_fields import late_fields
from .._types.nodes import ANY, Graph, Node, fields_of, instance_class, is_required
from .conversion import RecordConverter, mismatch_error
from .fields import ABSENT, read_step, source_paths
from .layout import is_built_in, schema_written_by, serialized_node, without_serialization
from .values import repeated_key

Write = Callable[[Any], Any]

_ENCODING_SETTINGS = {"ser_json_bytes": "bytes", "ser_json_timedelta": "timedelta", "ser_json_temporal": "timedelta"}
_AROUND_ENCODED = {"default", "nullable", "list", "dict", "str", "function-after", "function-before"}


class TypeWriting(Protocol):
    """What a record needs from the writer of the type that it is part of."""

    graph: Graph

    def writer(self, node: Node) -> Write: ...
    def schema(self, node: Node) -> Node: ...
    def serializer(self, schema: Node, config: Node) -> Callable[..., Any]: ...
    def customised(self, custom: Node, standard: Callable[[], Node]) -> Node: ...
    def config_for(self, node: Node) -> Node: ...
    def record(self, node: Node) -> "RecordWriter": ...
    def own_record(self, cls: type) -> "RecordWriter | None": ...
    def is_leaf(self, value: Any) -> bool: ...
    def declared_as(self, base: Any, arguments: tuple[Any, ...]) -> Write: ...


class RecordWriter:
    """Writes values as `record`. `outer` is the record with any validators around it."""

    def __init__(self, types: TypeWriting, outer: Node, record: Node) -> None:
        self._types, self._outer, self._record = types, outer, record
        self._kind = record["type"]
        self._cls: Any = dict if self._kind == "typed-dict" else instance_class(record)
        self._field_list = types.graph.field_list(record)
        self._fields = {} if record.get("root_model") else fields_of(self._field_list)
        self._late_fields = late_fields(record)
        written = {name: field for name, field in self._fields.items() if not field.get("serialization_exclude")}
        self._required_names = {name for name, field in written.items() if self._kind == "model" or is_required(field)}

    def is_instance(self, value: Any) -> bool:
        return isinstance(value, self._cls)

    def write(self, value: Any) -> Any:
        hidden, masked = self._own_restrictions(value)
        instance = self.instance(value, hidden)
        written = {self._keys[name]: self._field_writers[name](item) for name, item in masked.items()}
        if self._kind == "named-tuple":
            left = [name for name in self._fields if name in instance and name not in hidden and name not in masked]
            written |= {name: self._field_writers[name](instance[name]) for name in left}
            return [written.get(name) for name in self._fields]
        self._refuse_repeated_keys(instance)
        data = self._serialize(instance, exclude=hidden | masked.keys() or None)
        if self._late_fields:
            data |= self._write_late_fields(value, instance)
        if written and isinstance(data, dict):
            return {key: None for key in self._keys.values() if key in data or key in written} | data | written
        return data

    def _write_late_fields(self, value: Any, instance: Any) -> dict[str, Any]:
        """Those of `late_fields` that have been set. `instance` is `value`, converted if it was of another class."""
        written = {}
        for name, hint in self._late_fields.items():
            item = read_step(instance, name)
            if item is ABSENT and type(value) is dict:
                item = read_step(value, name)
            if item is not ABSENT:
                written[name] = self._types.declared_as(hint, ())(item)
        return written

    def instance(self, value: Any, hidden: Any = ()) -> Any:
        """`value` as an instance that has every field. A named tuple's is a dict."""
        if self._record.get("root_model"):
            if self.is_instance(value):
                return value
            return self._record["cls"].model_construct(value)
        if self._kind == "named-tuple" and (self.is_instance(value) or type(value) in (tuple, list)):
            return self._by_position(value)
        if self._kind == "typed-dict" and type(value) is dict and value and self._required_names <= value.keys():
            if self._fields and self._fields.keys().isdisjoint(value):
                raise mismatch_error(self._record["cls"].__name__, value, "it has none of its fields")
            return value
        if self._kind == "typed-dict" or not self.is_instance(value):
            return self._conversion.convert(value, hidden)
        if self._kind == "model" and not self._required_names <= value.__dict__.keys():
            self._load(value)
        return value

    def _by_position(self, value: Any) -> Any:
        if len(value) > len(self._fields):
            raise mismatch_error(self._cls.__name__, value, f"it has {len(value)} items")
        values = dict(zip(self._fields, value, strict=False))
        if len(values) < len(self._fields):
            return self._conversion.convert(values)
        return values

    def _load(self, model: Any) -> None:
        """Read each missing attribute, which makes an ORM load a row that has expired."""
        for name in self._required_names - model.__dict__.keys():
            read_step(model, name)
        if missing := self._required_names - model.__dict__.keys():
            raise mismatch_error(self._cls.__name__, model, f"its {min(missing)!r} was never set")

    def _refuse_repeated_keys(self, instance: Any) -> None:
        keys = self._keys.values()  # reading them checks the fields against each other
        if not self._is_open:
            return
        extras = instance.keys() - self._fields.keys() if self._kind == "typed-dict" else instance.model_extra
        for key in extras or ():
            if key in keys:
                raise repeated_key(key)

    def _own_restrictions(self, value: Any) -> tuple[set[str], dict[str, Any]]:
        """The fields that the value's own class excludes, and what it writes for those that it has serializers for."""
        hidden: set[str] = set()
        masked: dict[str, Any] = {}
        if type(value) in (dict, self._record.get("cls")):
            return hidden, masked
        own = self._types.own_record(value.__class__)
        if own is None:
            return hidden, masked
        is_rewritten = own.model_serializer not in (None, self.model_serializer)
        if not is_rewritten and not own.restricted_fields:
            return hidden, masked
        output = own.written_fields(value) if is_rewritten else None
        for name, key in self._sources:
            if name not in self._keys or name in masked or not own.has_field(key):
                continue
            if own.excludes(key, value) or (output is not None and key not in output):
                hidden.add(name)
            elif name in self.customised_fields:
                continue
            elif output is not None:
                masked[name] = output[key]
            elif key in own.customised_fields:
                masked[name] = own.write_field(key, value)
        if output is not None and hidden and not masked:
            raise mismatch_error(self._record["cls"].__name__, value, "its own serializer shows none of those fields")
        return hidden, masked

    @functools.cached_property
    def _sources(self) -> list[tuple[str, str]]:
        """Each field, with each name that it may have in another class."""
        fields = self._fields.items()
        return [(name, path[0]) for name, field in fields for path in source_paths(name, field) if len(path) == 1]

    @property
    def model_serializer(self) -> object:
        function = self._record.get("serialization", {}).get("function")
        return getattr(function, "__func__", function)

    def has_field(self, name: str) -> bool:
        return name in self._fields

    def written_fields(self, instance: Any) -> dict[str, Any]:
        """What is written for each field of `instance` that is written at all."""
        data = self.write(instance)
        return {name: data[key] for name, key in self._keys.items() if isinstance(data, dict) and key in data}

    def excludes(self, name: str, instance: Any) -> bool:
        field = self._fields[name]
        condition = field.get("serialization_exclude_if")
        return bool(field.get("serialization_exclude") or (condition and condition(getattr(instance, name))))

    def write_field(self, name: str, instance: Any) -> Any:
        return self._serialize(instance, include={name}).get(self._keys[name])

    @functools.cached_property
    def customised_fields(self) -> set[str]:
        """The fields that have a serializer of the user's."""
        customs = {name: serialized_node(self._types.graph, field["schema"]) for name, field in self._fields.items()}
        return {name for name, node in customs.items() if not is_built_in(node.get("serialization", {}))}

    @functools.cached_property
    def restricted_fields(self) -> set[str]:
        """The fields that the class excludes or has a serializer for."""
        marks = {"serialization_exclude", "serialization_exclude_if"}
        excluded = {name for name, field in self._fields.items() if any(map(field.get, marks))}
        return excluded | self.customised_fields

    @functools.cached_property
    def _is_open(self) -> bool:
        """Whether the class allows extra keys."""
        config = self._record.get("config", {})
        allows_extras = "allow" in (config.get("extra_fields_behavior"), self._field_list.get("extra_behavior"))
        return allows_extras and self._kind in ("model", "typed-dict")

    @functools.cached_property
    def _keys(self) -> Mapping[str, str]:
        """The key in JSON of each field that is written."""
        by_alias = self._types.config_for(self._record)["serialize_by_alias"] and self._kind != "named-tuple"
        return output_keys(self._field_list, self._fields, by_alias)

    @functools.cached_property
    def _field_writers(self) -> dict[str, Write]:
        return {name: self._types.writer(field["schema"]) for name, field in self._fields.items()}

    @functools.cached_property
    def _conversion(self) -> RecordConverter:
        def nested(node: Node, value: Any) -> Any:
            record = self._types.record(node)
            if record.is_class:
                return record.instance(value)
            return value

        return RecordConverter(self._types.graph, self._outer, self._record, nested, self._types.is_leaf)

    @property
    def is_class(self) -> bool:
        return self._kind in ("model", "dataclass")

    @functools.cached_property
    def _serialize(self) -> Callable[..., Any]:
        """pydantic's serializer for the record's aliases, exclusions and serializers. It calls us for each value."""
        custom, config = self._record.get("serialization"), self._types.config_for(self._record)
        if custom:
            return self._types.serializer(self._types.customised(custom, self._layout), config)
        return self._types.serializer(self._layout(), config)

    def _layout(self) -> Node:
        """The record's own schema, with each value in it written by us, unless its class says how to encode that."""
        encoded = {kind for setting, kind in _ENCODING_SETTINGS.items() if setting in self._record.get("config", {})}

        def schema(node: Node) -> Node:
            kinds = {each["type"] for each in self._types.graph.walk(node)}
            if kinds & encoded and kinds <= encoded | _AROUND_ENCODED:
                return node
            return self._types.schema(node)

        if self._record.get("root_model"):
            inner = schema(self._record["schema"])
        else:
            fields = {name: field | {"schema": schema(field["schema"])} for name, field in self._fields.items()}
            inner = without_serialization(self._field_list) | {
                "fields": fields if isinstance(self._field_list["fields"], dict) else list(fields.values()),
                "computed_fields": [
                    field | {"return_schema": schema(field["return_schema"])}
                    for field in self._field_list.get("computed_fields", ())
                ],
            }
            if self._is_open:
                inner["extras_schema"] = schema_written_by(
                    self._types.writer(self._field_list.get("extras_schema", ANY))
                )
        config: Node = {"config": self._types.config_for(self._record)}
        if not self.is_class:
            return inner | config
        if self._kind == "dataclass":  # pydantic reads each attribute that is listed, and a late one may be unset
            config["fields"] = [name for name in self._record["fields"] if name in self._fields]
        return without_serialization(self._record) | config | {"cls": proxy_class(self._record), "schema": inner}


def output_keys(field_list: Node, fields: dict[str, Node], by_alias: bool) -> dict[str, str]:
    """The key in JSON of each field that is written. Raises `ResultError` if two have the same."""
    aliases = {name: each.get("serialization_alias") for name, each in fields.items()}
    aliases = {name: alias for name, alias in aliases.items() if not fields[name].get("serialization_exclude")}
    aliases |= {each["property_name"]: each.get("alias") for each in field_list.get("computed_fields", ())}
    keys = {name: (by_alias and alias) or name for name, alias in aliases.items()}
    for key, count in Counter(keys.values()).items():
        if count > 1:
            raise repeated_key(key)
    return keys
