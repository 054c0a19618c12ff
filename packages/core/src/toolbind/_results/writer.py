"""Results to JSON: by the declared type, and by the value's own type where that says nothing."""

import binascii
import datetime as dt
import enum
import os
from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from itertools import chain
from types import GenericAlias
from typing import Any

import pydantic_core

from .._data.errors import ResultError
from .._data.jsonable import Jsonable, dump_json, encodable
from .._types.durations import without_years
from .._types.nodes import SECRET_MASK, is_record, item_schema
from .._types.options import SerializerOptions
from .containers import with_plain_containers
from .declared import DeclaredTypeWriter
from .layout import names_fields, underlying
from .libraries import to_builtin
from .limits import TooLarge, write_items
from .records import RecordWriter, Write
from .return_types import describe_result
from .values import (
    BINARY,
    SCALARS,
    as_dict,
    has_fields,
    is_collection,
    is_mapping,
    is_record_class,
    is_url_class,
    pairs,
)

_MAX_CLASSES = 100  # classes that are made anew for each call must not pile up


class ResultWriter:
    """Writes the results of one declared type. Whatever goes wrong is a `ResultError`."""

    def __init__(self, declared: Any, options: SerializerOptions) -> None:
        self._options = options
        graph = describe_result(with_plain_containers(declared))
        self._declared = DeclaredTypeWriter(graph, OwnTypeWriter(options), names_fields(graph, graph.root))
        self._exact = self._declared.exact

    def to_json(self, value: Any) -> str:
        """`value` as compact JSON text, within the limit on size."""
        if self._exact and self._exact.accepts(value):
            try:
                return within_limit(self._exact.to_json(value).decode(), self._options.max_result_bytes)
            except ValueError:  # such as half of a surrogate pair, which the other way can escape
                pass
        return within_limit(_or_result_error(dump_json, self.to_data(value)), self._options.max_result_bytes)

    def to_data(self, value: Any) -> Any:
        """`value` as data for `dump_json`, which shares no list or dict with it."""
        return _or_result_error(self._declared.writer(self._declared.graph.root), value)

    def item_to_data(self, item: Any) -> Any:
        """`to_data`, for one item of a result that is an iterator."""
        return _or_result_error(self._declared.write_item, item)


def within_limit(text: str, limit: int) -> str:
    if len(text) * 4 > limit and len(text.encode()) > limit:
        raise TooLarge(limit)
    return text


def _or_result_error(write: Write, value: Any) -> Any:
    """`write(value)`, with any failure as a `ResultError`."""
    try:
        return write(value)
    except ResultError:
        raise
    except RecursionError as error:
        raise ResultError("The result is nested too deeply, or refers to itself.") from error
    except Exception as error:
        raise ResultError(f"The result can't be serialized: {error}") from error


class OwnTypeWriter:
    """Writes a value by its own class, leaving nothing in it for pydantic to guess about."""

    def __init__(self, options: SerializerOptions) -> None:
        self.options = options
        self.scalars = SCALARS.difference(options.converters, [dt.timedelta])
        self._types: dict[tuple[Any, bool], DeclaredTypeWriter] = {}

    def write(self, value: Any) -> Any:
        cls = type(value)
        if cls in self.scalars:
            return value
        if cls is dict:
            return self.mapping(value, self.write, self.write)
        if cls is list:
            return self._list(value)
        if converter := self._converter(value):
            return self.write(converter(value))
        if isinstance(value, Jsonable):
            return self.write(value.to_dict())
        if hasattr(cls, "get_secret_value"):
            return SECRET_MASK
        if is_record_class(value.__class__):
            return self._list_of(value.__class__).write([value])[0]
        if isinstance(value, BINARY):
            return binascii.b2a_base64(value, newline=False).decode()
        if isinstance(value, enum.Enum):
            return self.write(value.value)
        if (builtin := to_builtin(value)) is not value and type(builtin) is not cls:
            return self.write(builtin)
        if isinstance(value, dt.timedelta):
            return without_years(value)
        if is_mapping(builtin):
            return self.mapping(builtin, self.write, self.write)
        if is_collection(value):
            return write_items(value, self.write, self.options.max_result_bytes)
        if isinstance(value, os.PathLike):
            return os.fsdecode(value)
        if isinstance(value, Fraction):
            return str(value)
        if isinstance(value, Iterator):
            _no_json_form(value)
        return pydantic_core.to_jsonable_python(value, fallback=_no_json_form)

    def _list(self, items: list[Any]) -> Any:
        classes = set(map(type, items))
        if classes <= self.scalars:
            return items.copy()
        if len(classes) == 1:
            (cls,) = classes
            if cls is dict and _are_plain_keys(chain.from_iterable(items)):
                if self.scalars.issuperset(map(type, chain.from_iterable(map(dict.values, items)))):
                    return list(map(dict.copy, items))
            elif is_record_class(cls) and not self.is_leaf(items[0]) and not issubclass(cls, Jsonable):
                return self._list_of(cls).write(items)
        return list(map(self.write, items))

    def mapping(self, value: Any, write_key: Write, write_value: Write) -> dict[str, Any]:
        if type(value) is dict and write_key == self.write and _are_plain_keys(value):
            return dict(zip(value, map(write_value, value.values()), strict=True))
        return as_dict([(self._key(key, write_key), write_value(item)) for key, item in pairs(value)])

    def _key(self, key: Any, write: Write) -> str:
        data = write(key)
        if type(data) is str:
            return encodable(data)
        if isinstance(data, list):
            return ",".join(self._key(part, self.write) for part in data)
        if isinstance(data, dict):
            raise ResultError(f"A {type(key).__qualname__} can't be a key in JSON. Use strings or numbers as keys.")
        (text,) = pydantic_core.to_jsonable_python({data: None}, inf_nan_mode="strings")
        return text  # type: ignore[no-any-return]

    def _converter(self, value: Any) -> Callable[[Any], Any] | None:
        converters = self.options.converters
        if not converters:
            return None
        return next((converters[base].write for base in type(value).__mro__ if base in converters), None)

    def has_converter(self, value: Any) -> bool:
        return self._converter(value) is not None

    def is_leaf(self, value: Any) -> bool:
        """Whether `value` is written whole, as a string or a number is, or as its converter says."""
        cls = type(value)
        if cls in SCALARS or self.has_converter(value) or hasattr(cls, "get_secret_value") or is_url_class(cls):
            return True
        if isinstance(value, enum.Enum):
            return self.is_leaf(value.value)
        return not has_fields(value) and isinstance(value, (*SCALARS, *BINARY, os.PathLike))

    def record(self, cls: type) -> RecordWriter | None:
        """The writer of a model or a dataclass, which knows what the class excludes. None for any other class."""
        if not is_record_class(cls):
            return None
        writer = self._list_of(cls)
        node = item_schema(writer.graph.root)
        if node and is_record(underlying(writer.graph, node)):
            return writer.record(node)
        return None

    def declared_as(self, base: Any, arguments: tuple[Any, ...]) -> Write:
        """Writes values as if `base[arguments]` had been declared."""
        hint = base
        if arguments:
            is_plain_generic = issubclass(base, Mapping) or not hasattr(base, "__class_getitem__")
            hint = GenericAlias(base, arguments) if is_plain_generic else base[arguments]
        return self._writer(hint, is_allow_list=True).write

    def _list_of(self, cls: Any) -> DeclaredTypeWriter:
        return self._writer(GenericAlias(list, cls), is_allow_list=False)

    def _writer(self, hint: Any, is_allow_list: bool) -> DeclaredTypeWriter:
        if (writer := self._types.get((hint, is_allow_list))) is None:
            if len(self._types) > _MAX_CLASSES:
                self._types.clear()
            graph = describe_result(with_plain_containers(hint) if is_allow_list else hint)
            writer = self._types[hint, is_allow_list] = DeclaredTypeWriter(graph, self, is_allow_list)
        return writer


def _are_plain_keys(keys: Any) -> bool:
    try:
        return "".join(keys).isascii()
    except TypeError:
        return False


def _no_json_form(value: object) -> Any:
    raise ResultError(
        f"A {type(value).__qualname__} has no JSON form. Return its content, such as a string, bytes or a list, "
        "declare a return type that names the fields to show, or add a Converter."
    )
