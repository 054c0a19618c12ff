"""pydantic's JSON Schema generator, changed to say exactly what toolbind accepts and returns."""

import copy
import dataclasses
import datetime as dt
import functools
import json
import operator
from typing import Any

from pydantic import BaseModel, PydanticInvalidForJsonSchema
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import PydanticOmit, PydanticSerializationError

from .compatibility import to_older_form
from .durations import without_years
from .json_schemas import Schema, allows_null, transform
from .late_fields import late_fields
from .nodes import ANY, SECRET_MASK, Graph, Node, alias_paths, choice_values, converter_of, fields_of, flag_bits
from .options import SerializerOptions

_RECORDS = ("model", "dataclass", "typed-dict")
_MAX_COMBINATIONS = 32
_KEY_PATTERNS = {"int": "^(0|-?[1-9][0-9]*)$", "float": "^-?(0|[1-9][0-9]*)([.][0-9]+)?$", "bool": "^(true|false)$"}


def in_fixed_order(default: Any) -> Any:
    """`default` with its sets as sorted lists, since a set's order changes from run to run."""
    if isinstance(default, set | frozenset):
        return sorted(map(in_fixed_order, default), key=repr)
    if type(default) is dict:
        return {key: in_fixed_order(item) for key, item in default.items()}
    if type(default) in (list, tuple):
        return type(default)(map(in_fixed_order, default))
    return default


def can_be_sent(default: Any) -> bool:
    """Whether a model could send this JSON data: it has no masked secret, and only finite numbers."""
    try:
        return SECRET_MASK not in json.dumps(default, allow_nan=False)
    except ValueError:
        return False


def may_reveal(default: Any, graph: Graph, node: Node, schema: Schema) -> bool:
    """Whether a default, as JSON data, may hold a secret or a hidden field. `schema` is that of its type, `node`."""
    marks: list[object] = []
    transform(schema, lambda each: marks.append(each.get("writeOnly")))
    if any(marks):
        return True
    has_records = bool(default) and isinstance(default, dict | list)
    return has_records and bool(graph.hidden) and any(id(each) in graph.hidden for each in graph.walk(node))


def _record_classes(default: Any) -> set[type]:
    """The classes of the models and dataclasses in `default`."""
    if isinstance(default, BaseModel) or dataclasses.is_dataclass(default):
        return {type(default)}
    if isinstance(default, dict):
        default = list(default.values())
    if isinstance(default, list | tuple | set | frozenset):
        return set().union(*map(_record_classes, default))
    return set()


def _combinations(bits: list[int]) -> list[int]:
    """Every value of a flag with these members, or none if they are too many to list."""
    values = {0}
    for bit in bits:
        values |= {value | bit for value in values}
        if len(values) > _MAX_COMBINATIONS:
            return []
    return sorted(values)


class SchemaGenerator(GenerateJsonSchema):
    """Generates the JSON Schema of a node of `graph`, and notes in `graph.hidden` what it leaves out."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default", "skipped-discriminator"}  # noqa: RUF012

    def __init__(self, graph: Graph, options: SerializerOptions) -> None:
        super().__init__(by_alias=options.by_alias)
        self._graph = graph
        self._options = options
        self._outermost: Any = None
        self._fields: list[tuple[Node, Schema]] = []
        """The type of each field so far, with its JSON Schema."""

    def generate_inner(self, schema: Any) -> dict[str, Any]:
        self._outermost = self._outermost or schema
        try:
            result = self._generate(schema)
        except PydanticOmit:
            self._hide(schema)
            raise
        if schema is self._outermost:  # only now can every reference be followed, and is all that is hidden known
            self._drop_revealing_defaults()
            self._hide_unlisted_nones(schema["schema"] if schema["type"] == "definitions" else schema, result)
        return result

    def _drop_revealing_defaults(self) -> None:
        for node, shown in self._fields:
            if shown.get("default") and may_reveal(shown["default"], self._graph, node, shown):
                del shown["default"]

    def _hide_unlisted_nones(self, outermost: Node, result: Schema) -> None:
        """A type may take None and show no null, as `str | SkipJsonSchema[None]` does."""
        if self.mode != "validation":
            return
        root = {"$defs": self.definitions}
        for node, shown in [*self._fields, (outermost, result)]:
            if self._graph.allows_none(node) and not allows_null(shown, root):
                self._graph.hidden.add((id(node), None))

    def _hide(self, node: Node) -> None:
        if self.mode == "validation":
            self._graph.hidden.add(id(node))

    def _generate(self, schema: Any) -> dict[str, Any]:
        if converter := converter_of(schema, self._options.converters):
            described = copy.deepcopy(dict(converter.schema))
            if "ref" in schema:
                return self._define(schema["ref"], described)
            return described
        if schema.get("serialization_exclude"):  # its value is shown nowhere, so neither is its default
            return {key: item for key, item in super().generate_inner(schema).items() if key != "default"}
        schema = to_older_form(schema)
        if "cls" not in schema:
            return super().generate_inner(schema)

        config, outer = schema.get("config", {}), self.by_alias
        setting = "validate_by_alias" if self.mode == "validation" else "serialize_by_alias"
        self.by_alias = config.get(setting, self._options.by_alias)
        result = super().generate_inner(schema)
        self.by_alias = outer

        described = self.definitions.get(self.json_to_defs_refs.get(result.get("$ref")), result)  # type: ignore[arg-type]
        if described.get("title") == getattr(schema["cls"], "__name__", None):
            described.pop("title", None)
        if schema["type"] in _RECORDS and "properties" in described:
            self._hide_unlisted(schema, described["properties"])
            if self.mode == "serialization":
                described["properties"] |= {name: {} for name in late_fields(schema)}
        is_open = "extra_fields_behavior" in config
        if self.mode == "validation" and schema["type"] in _RECORDS and "properties" in described and not is_open:
            described.setdefault("additionalProperties", False)
        return result

    def _hide_unlisted(self, record: Node, properties: dict[str, Any]) -> None:
        """A class may take properties out of its schema by itself, as with `json_schema_extra`."""
        fields = self._graph.field_list(record)
        if record.get("root_model") or "fields" not in fields:
            return
        for name, field in fields_of(fields).items():
            if keys := properties.keys() & {name, *(path[0] for path in alias_paths(field))}:
                self._fields += [(field["schema"], properties[key]) for key in keys if type(properties[key]) is dict]
            else:
                self._hide(field)

    def _define(self, core_ref: Any, described: dict[str, Any]) -> dict[str, Any]:
        name, reference = self.get_cache_defs_ref_schema(core_ref)
        self.definitions[name] = described
        return reference

    def encode_default(self, dft: Any) -> Any:
        if isinstance(dft, dt.timedelta):
            dft = without_years(dft)
        classes = _record_classes(dft)  # pydantic writes each by its own class, so it would show a subclass's fields
        is_undeclared = classes and not classes <= {node.get("cls") for node in self._graph.walk(self._graph.root)}
        if is_undeclared or not can_be_sent(data := super().encode_default(in_fixed_order(dft))):
            raise PydanticSerializationError("The default is left out.")
        return data

    def decimal_schema(self, schema: Any) -> dict[str, Any]:
        # pydantic 2.12 has a pattern of its own, with lookaheads, which a result such as "1E+3" doesn't fit.
        result = super().decimal_schema(schema)
        result.pop("pattern", None)
        for option in result.get("anyOf", ()):
            if option["type"] == "string":
                option["pattern"] = "^-?[0-9]+([.][0-9]+)?$"
        return result

    def enum_schema(self, schema: Any) -> dict[str, Any]:
        result = super().enum_schema(schema)
        if not (bits := flag_bits(schema)):
            return result
        members = ", ".join(f"{name}={member.value}" for name, member in schema["cls"].__members__.items())
        result["description"] = f"{result.get('description', '')} A bitwise OR of: {members}.".strip()
        if combinations := _combinations(bits):
            return result | {"enum": combinations}
        del result["enum"]
        return result | {"minimum": 0, "maximum": functools.reduce(operator.or_, bits)}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def field_is_required(self, field: Any, total: bool) -> bool:
        if self.mode == "serialization" and self._options.exclude_none and self._graph.allows_none(field["schema"]):
            return False
        return super().field_is_required(field, total)

    def is_instance_schema(self, schema: Any) -> dict[str, Any]:
        raise PydanticInvalidForJsonSchema(f"{getattr(schema['cls'], '__name__', schema['cls'])} has no JSON form")

    def bytes_schema(self, schema: Any) -> dict[str, Any]:
        if self.mode == "serialization":
            return {"type": "string", "contentEncoding": "base64"}
        return super().bytes_schema(schema)

    def dict_schema(self, schema: Any) -> dict[str, Any]:
        result = super().dict_schema(schema)
        if "patternProperties" in result:
            result.setdefault("additionalProperties", False)
        key = self._graph.bare(schema.get("keys_schema", ANY))
        if bits := flag_bits(key):
            listed = [str(value) for value in _combinations(bits)]
            result["propertyNames"] = {"enum": listed} if listed else {"pattern": _KEY_PATTERNS["int"]}
        elif values := choice_values(key):
            result["propertyNames"] = {
                "enum": [value if isinstance(value, str) else json.dumps(value, default=str) for value in values]
            }
        elif self.mode == "validation" and key["type"] in _KEY_PATTERNS:
            result["propertyNames"] = {"pattern": _KEY_PATTERNS[key["type"]]}
        return result

    def tagged_union_schema(self, schema: Any) -> dict[str, Any]:
        result = super().tagged_union_schema(schema)
        if tag := result.pop("discriminator", None):  # an OpenAPI keyword, which means nothing in JSON Schema
            result["required"] = [tag["propertyName"]]  # even where the arms give it a default
        elif "oneOf" in result:
            result["anyOf"] = result.pop("oneOf")  # a function picks the arm, so the arms may overlap
        return result
