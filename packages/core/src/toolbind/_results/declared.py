"""Writing a value by its declared type. Where that type names fields, it is an allow-list."""

import functools
from collections.abc import Callable
from itertools import chain, repeat
from typing import Any, Protocol

from pydantic_core import PydanticSerializationError, SchemaSerializer

from .._data.errors import ResultError
from .._types.kinds import Shape
from .._types.nodes import ANY, SECRET_MASK, Graph, Node, arms, class_of, converter_of, is_record, item_schema, shape_of
from .._types.options import SerializerOptions
from .._types.unresolved import Placeholder
from .containers import UNREADABLE, is_written_as_any
from .conversion import mismatch_error
from .exact import ExactWriter
from .fitting import ArmChooser
from .layout import (
    is_built_in,
    is_encoded_bytes,
    is_secret,
    names_fields,
    placeholder_of,
    schema_written_by,
    serialized_node,
    underlying,
    without_serialization,
)
from .libraries import to_builtin
from .limits import write_items
from .records import RecordWriter, Write
from .values import BINARY, SCALARS, can_be_listed, has_fields, is_collection, is_mapping


class OwnTypeWriting(Protocol):
    """Writes values by their own classes, where the declared type says nothing about them."""

    options: SerializerOptions
    scalars: frozenset[type]

    def write(self, value: Any) -> Any: ...
    def mapping(self, value: Any, write_key: Write, write_value: Write) -> dict[str, Any]: ...
    def has_converter(self, value: Any) -> bool: ...
    def is_leaf(self, value: Any) -> bool: ...
    def record(self, cls: type) -> RecordWriter | None: ...
    def declared_as(self, base: type, arguments: tuple[Any, ...]) -> Write: ...


class DeclaredTypeWriter:
    """Turns each node of a type into a function that writes its values as JSON data.

    With `is_allow_list`, a value that has fields is refused wherever the type has no place for them.
    """

    def __init__(self, graph: Graph, own: OwnTypeWriting, is_allow_list: bool) -> None:
        self.graph, self._own, self._is_allow_list = graph, own, is_allow_list
        self._options, self._limit = own.options, own.options.max_result_bytes
        self._writers: dict[int, tuple[Node, Write]] = {}
        self._records: dict[int, RecordWriter] = {}
        self.own_record, self.declared_as, self.is_leaf = own.record, own.declared_as, own.is_leaf

    @functools.cached_property
    def exact(self) -> ExactWriter | None:
        """The quick writer. There is none with converters, which may stand for any class."""
        if self._options.converters:
            return None
        return ExactWriter(self.graph, self.config_for, self._options.exclude_none)

    def write(self, value: Any) -> Any:
        if self.exact and self.exact.accepts(value):
            return self.exact.to_data(value)
        return self.writer(self.graph.root)(value)

    @functools.cached_property
    def write_item(self) -> Write:
        """Writes one item of a result that is an iterator."""
        options = [item for node in self._alternatives(self.graph.root) if (item := _items_of(node))]
        if len(options) == 1:
            return self.writer(options[0])
        if options:
            return self.writer({"type": "union", "choices": options})
        if not self._is_allow_list:
            return self._own.write
        return functools.partial(self._only_leaf, "a type that is no collection", is_item=True)

    def _alternatives(self, node: Node) -> list[Node]:
        node = underlying(self.graph, node)
        if shape_of(node) is Shape.NULLABLE:
            return self._alternatives(node["schema"])
        if shape_of(node) is Shape.UNION:
            return [each for arm in arms(node) for each in self._alternatives(arm)]
        return [node]

    def writer(self, node: Node) -> Write:
        """The function that writes the values of `node`."""
        if "serialization" not in node:
            node = self.graph.resolve(node)
        if id(node) not in self._writers:
            # A recursive type meets itself while it is being built, so until then it is looked up at each use.
            self._writers[id(node)] = node, lambda value: self._writers[id(node)][1](value)
            self._writers[id(node)] = node, self._build(node)
        return self._writers[id(node)][1]

    def _build(self, outer: Node) -> Write:
        node = serialized_node(self.graph, outer)
        if converter := converter_of(node, self._options.converters):
            return functools.partial(self._converted, class_of(node) or (), converter.write)
        hint = self.graph.containers.get(id(node))
        if hint and ("serialization" not in node or is_written_as_any(node)):
            return lambda value: self._own.declared_as(hint, ())(value)
        if is_written_as_any(node):
            return self._own.write
        if is_record(node):
            return self._record_or_leaf(outer, node)
        if "serialization" in node:
            return self._custom(node)
        if unresolved := placeholder_of(node):
            return functools.partial(self._unresolved, unresolved)
        if items := item_schema(node):
            return self._collection(items)
        match shape_of(node):
            case Shape.ANY | Shape.FUNCTION | Shape.PYTHON_ONLY:
                return self._own.write
            case Shape.NULLABLE:
                write = self.writer(node["schema"])
                return lambda value: None if value is None else write(value)
            case Shape.UNION:
                return self._union(node)
            case Shape.TUPLE:
                return self._tuple(node)
            case Shape.MAPPING:
                return self._mapping(node)
            case Shape.SCALAR:
                return self._fieldless
        return functools.partial(self._only_leaf, f"pydantic's {node['type']!r} schema, for which there is no rule")

    def _converted(self, cls: type | tuple[()], convert: Write, value: Any) -> Any:
        if isinstance(value, cls):
            return self._own.write(convert(value))
        return self._fieldless(value)

    def _fieldless(self, value: Any) -> Any:
        """Write a value in a place where the type names no fields."""
        if type(value) in self._own.scalars:
            return value
        if not self._is_allow_list or self._own.is_leaf(value := to_builtin(value)):
            return self._own.write(value)
        if has_fields(value):
            raise mismatch_error("the declared type", value, "it has fields in a place where that type names none")
        if is_collection(value):
            return write_items(value, self._fieldless, self._limit)
        return self._own.write(value)

    def _only_leaf(self, declared: str, value: Any, is_item: bool = False) -> Any:
        """Write a value that has no parts, and refuse any other."""
        if is_item or not self._own.is_leaf(value := to_builtin(value)):
            raise mismatch_error(declared, value, "nothing says which of its parts may be shown")
        return self._own.write(value)

    def record(self, node: Node) -> RecordWriter:
        """The writer of the record that `node` stands for."""
        node = self.graph.resolve(node)
        if id(node) not in self._records:
            self._records[id(node)] = RecordWriter(self, node, underlying(self.graph, node))
        return self._records[id(node)]

    def _record_or_leaf(self, outer: Node, node: Node) -> Write:
        record, cls = self.record(outer), node.get("cls")
        is_polymorphic = node.get("config", {}).get("polymorphic_serialization")
        takes_lists = node["type"] == "named-tuple" or node.get("root_model")

        def write(value: Any) -> Any:
            if type(value) is cls:
                return record.write(value)
            if record.is_instance(value):
                if is_polymorphic:
                    return self._own.write(value)
                return record.write(value)
            value = to_builtin(value)
            if self._own.is_leaf(value) and not has_fields(value) and not node.get("root_model"):
                return self._own.write(value)
            if is_collection(value) and not has_fields(value) and not takes_lists:
                return self._only_leaf(getattr(cls, "__name__", "the declared type"), value)
            return record.write(value)

        return write

    def _collection(self, items: Node) -> Write:
        write_item, is_narrowing = self.writer(items), names_fields(self.graph, items)
        is_untyped = write_item == self._own.write

        def write(value: Any) -> Any:
            if type(value) is list and is_untyped:
                return self._own.write(value)
            value = to_builtin(value)
            if _is_series(value) and not (is_narrowing and any(map(self._is_cell, value.tolist()))):
                value = value.tolist()
            # A row is a sequence too, but its columns are not records.
            if not can_be_listed(value) or (is_narrowing and has_fields(value)) or self._own.has_converter(value):
                return self._fieldless(value)
            return write_items(value, write_item, self._limit)

        return write

    def _is_cell(self, item: Any) -> bool:
        """Whether `item` shows that its `Series` is one row of a table, and no column of records."""
        return item is not None and self._own.is_leaf(to_builtin(item))

    def _tuple(self, node: Node) -> Write:
        writers = [self.writer(item) for item in node["items_schema"]]
        variadic = node.get("variadic_item_index")

        def write(value: Any) -> Any:
            value = to_builtin(value)
            if not is_collection(value) or (has_fields(value) and len(value) != len(writers)):
                return self._fieldless(value)
            each = chain(writers, repeat(self._fieldless))
            if variadic is not None:
                repeats = [writers[variadic]] * (len(value) - len(writers) + 1)
                each = chain(writers[:variadic], repeats, writers[variadic + 1 :], repeat(self._fieldless))
            return write_items(value, lambda item: next(each)(item), self._limit)

        return write

    def _mapping(self, node: Node) -> Write:
        write_key, write_value = self.writer(node.get("keys_schema", ANY)), self.writer(node.get("values_schema", ANY))
        is_untyped = write_value == self._own.write

        def write(value: Any) -> Any:
            value = to_builtin(value)
            if is_mapping(value) and not self._own.has_converter(value):
                return self._own.mapping(value, write_key, write_value)
            if is_untyped and has_fields(value):
                return self._own.write(value)
            return self._fieldless(value)

        return write

    def _union(self, node: Node) -> Write:
        chooser = ArmChooser(self.graph, arms(node))
        is_custom = any("serialization" in serialized_node(self.graph, arm) for arm in arms(node))
        has_record = any(is_record(each) or placeholder_of(each) for each in self._alternatives(node))

        def write(value: Any) -> Any:
            if type(value) in self._own.scalars and not is_custom:
                return value
            if arm := chooser.own_arm(value) or chooser.choose(to_builtin(value)):
                return self.writer(arm)(value)
            if has_record:
                return self._only_leaf("any arm of the declared union", value)
            return self._fieldless(value)

        return write

    def _unresolved(self, unresolved: Placeholder, value: Any) -> Any:
        """Write a value whose declared type is known only by its name."""
        if base := unresolved.named_base(value):
            return self._own.declared_as(base, unresolved.arguments)(value)
        value = to_builtin(value)
        is_plain_list = type(value) is list and SCALARS.issuperset(map(type, value))
        is_container = unresolved.container() and (is_collection(value) or is_mapping(value))
        if self._own.is_leaf(value) or is_plain_list or is_container:
            return self._own.write(value)
        if unresolved is UNREADABLE:
            raise ResultError(
                f"pydantic can't read the declared type, so nothing says which parts of a {type(value).__qualname__} "
                "may be shown. Check the types of its fields. A Protocol among them needs @runtime_checkable."
            )
        raise ResultError(
            f"The return type {unresolved.__name__} can't be resolved, so nothing says which parts of a "
            f"{type(value).__qualname__} may be shown. Import it at run time, outside `if TYPE_CHECKING:`."
        )

    def _custom(self, node: Node) -> Write:
        """The writer for a node that has a serializer of its own."""
        if is_secret(node):
            return self._masked
        if is_encoded_bytes(node):
            return functools.partial(self._encoded, node["serialization"]["function"])
        serialize = self.serializer(self._customised(node), self.config_for({}))
        if not is_built_in(node["serialization"]):
            return serialize

        def write(value: Any) -> Any:
            if has_fields(value) or is_collection(value):  # pydantic's own would write it by `str`
                return self._fieldless(value)
            return serialize(value)

        return write

    def _encoded(self, encode: Callable[[Any], bytes], value: Any) -> Any:
        if isinstance(value, BINARY):
            return encode(value).decode()
        return self._fieldless(value)

    def _masked(self, value: Any) -> Any:
        if value is None or hasattr(value, "get_secret_value"):
            return self._own.write(value)
        return SECRET_MASK

    def schema(self, node: Node) -> Node:
        """A schema that writes a field's value. A field serializer stays in it, since pydantic gives it the model."""
        target = serialized_node(self.graph, node)
        if target.get("serialization", {}).get("is_field_serializer"):
            return self._customised(target)
        return schema_written_by(self.writer(node))

    def _customised(self, node: Node) -> Node:
        return self.customised(node["serialization"], lambda: self.schema(without_serialization(node)))

    def customised(self, custom: Node, standard: Callable[[], Node]) -> Node:
        """A schema that runs the serializer `custom`. If it wraps another, that is `standard()`."""
        if "function" in custom:
            custom = custom | {"return_schema": schema_written_by(self.writer(custom.get("return_schema", ANY)))}
        if custom["type"] == "function-wrap":
            custom["schema"] = self.schema(custom["schema"]) if "schema" in custom else standard()
        return {"type": "any", "serialization": custom}

    def config_for(self, node: Node) -> Node:
        """pydantic's configuration for writing `node`: its class's own, over our defaults."""
        ours = {"ser_json_bytes": "base64", "ser_json_inf_nan": "strings", "serialize_by_alias": self._options.by_alias}
        return ours | node.get("config", {}) | {"polymorphic_serialization": False}  # type: ignore[no-any-return]

    def serializer(self, schema: Node, config: Node) -> Callable[..., Any]:
        """pydantic's serializer for `schema`, which lets a `ResultError` from within pass."""
        to_python = SchemaSerializer(schema, config).to_python  # type: ignore[arg-type]
        exclude_none = self._options.exclude_none

        def serialize(value: Any, **selection: Any) -> Any:
            try:
                return to_python(value, mode="json", exclude_none=exclude_none, warnings=False, **selection)
            except PydanticSerializationError as error:
                if isinstance(error.__cause__, ResultError):
                    raise error.__cause__ from error.__cause__.__cause__
                if str(error).endswith("`: RecursionError"):  # pydantic keeps no cause for this one
                    raise RecursionError from None
                raise

        return serialize


def _items_of(node: Node) -> Node | None:
    """The schema of the items, if `node` may be a collection."""
    unresolved = placeholder_of(node)
    if shape_of(node) is Shape.ANY or (unresolved and unresolved.container()):
        return ANY
    return item_schema(node)


def _is_series(value: object) -> bool:
    return hasattr(type(value), "tolist") and is_mapping(value)
