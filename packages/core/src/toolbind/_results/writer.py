"""Results to JSON: by the declared type where the value fits it, and by the value's own type elsewhere."""

import binascii
import dataclasses
import datetime as dt
import enum
import os
import uuid
from collections.abc import Callable, Iterator
from decimal import Decimal
from itertools import chain, islice
from typing import Any

import pydantic_core

from .._data.errors import ResultError
from .._data.jsonable import Jsonable, dump_json
from .._types.described import Described, describe
from .._types.nodes import class_of
from .._types.options import SerializerOptions
from .._types.scope import best_effort_fields
from .fitting import fits, is_collection
from .reshaping import Done, Reshaped, with_encodable_keys

_SCALARS = frozenset({str, int, float, bool, type(None), dt.datetime, dt.date, dt.time, Decimal, uuid.UUID})
_LARGEST_BATCH = 1024
_SURROGATE = "surrogates not allowed"


class TooLarge(ResultError):
    def __str__(self) -> str:
        return f"The result is larger than the limit of {self.args[0]:,} bytes."


def batch_sizes() -> Iterator[int]:
    """They start small, so that a few huge items are noticed before many more are pulled."""
    size = 1
    while True:
        yield size
        size = min(size * 2, _LARGEST_BATCH)


class Writer:
    """Writes the results of one function."""

    escapes_keys = False

    def __init__(self, declared: Any, options: SerializerOptions) -> None:
        self._hint, self.options = declared, options
        self.config = {
            "ser_json_bytes": "base64",
            "ser_json_inf_nan": "strings",
            "serialize_by_alias": options.by_alias,
        }
        self._exclude_none, self._fallback = options.exclude_none, self._rest
        self.settings: dict[str, Any] = {
            "exclude_none": options.exclude_none,
            "warnings": False,
            "fallback": self._rest,
        }
        self._scalars = _SCALARS - options.converters.keys()
        self._own_types: dict[type, Reshaped] = {}
        self._drained = 0
        try:
            self._graph = describe(declared)
        except Exception:  # a type that pydantic can't read says nothing about the value
            self._graph = describe(Any)
        self._declared = Reshaped(self._graph, self)
        self._untyped = pydantic_core.SchemaSerializer({"type": "any"}, self.config)  # type: ignore[arg-type]
        root = self._graph.bare(self._graph.root)
        self.usual: object = class_of(root) or {"list": list, "dict": dict}.get(root["type"])

    def to_json(self, value: Any) -> bytes:
        drained = self._drained
        try:
            if type(value) is self.usual or fits(self._graph, self._graph.root, value):
                serializer = self._declared.root
            else:
                serializer, value = self._untyped, self.by_own_type(value)
            text = serializer.to_json(value, exclude_none=self._exclude_none, warnings=False, fallback=self._fallback)
        except (ValueError, TypeError, RecursionError) as error:
            text = self._with_escapes(value, error, can_retry=drained == self._drained)
        if len(text) > self.options.max_result_bytes:
            raise TooLarge(self.options.max_result_bytes)
        return text

    def _with_escapes(self, value: Any, error: Exception, can_retry: bool) -> bytes:
        """Half of a surrogate pair has no UTF-8 form, but JSON can escape it. Any other failure is final."""
        if can_retry and _SURROGATE in str(error):
            return dump_json(self.to_data(value)).encode()
        raise self._failure(error) from error

    def _failure(self, error: Exception) -> ResultError:
        if TooLarge.__name__ in str(error):  # pydantic keeps only the text of what a serializer raises
            return TooLarge(self.options.max_result_bytes)
        return ResultError(f"The result can't be serialized: {error}")

    def to_data(self, value: Any) -> Any:
        drained = self._drained
        try:
            return self._untyped.to_python(self._declared.write(self._graph.root, value), mode="json", **self.settings)
        except (ValueError, TypeError, RecursionError) as error:
            if drained == self._drained and _SURROGATE in str(error) and not self.escapes_keys:
                return _KeyEscaper(self._hint, self.options).to_data(value)
            raise self._failure(error) from error

    def _rest(self, value: object) -> Any:
        """Whatever pydantic doesn't know."""
        if isinstance(value, Done):
            return value.data
        if (data := self.by_own_type(value)) is value:
            raise TypeError(f"{type(value).__qualname__} has no JSON form. Return another type, or add a Converter.")
        return data

    def by_own_type(self, value: Any) -> Any:
        """`value` as data in which nothing is left that pydantic would guess about."""
        cls, scalars = type(value), self._scalars
        if cls in scalars:
            return value
        if cls is dict:
            if scalars.issuperset(map(type, value.values())):
                return value
            return {key: item if type(item) in scalars else self.by_own_type(item) for key, item in value.items()}
        if cls is list:
            return self._list(value)
        if converter := next(filter(None, map(self.options.converters.get, cls.__mro__)), None):
            return self.by_own_type(converter.write(value))
        if isinstance(value, Jsonable):
            return self.by_own_type(value.to_dict())
        if hasattr(cls, "get_secret_value"):
            return "**********"
        if _is_record(cls):
            return self._records(cls, [value])[0]
        if isinstance(value, bytes | bytearray | memoryview):
            return binascii.b2a_base64(value, newline=False).decode()
        if isinstance(value, enum.Enum):
            return self.by_own_type(value.value)
        if hasattr(value, "keys") and hasattr(value, "__getitem__"):  # any mapping, and a database row
            return self.by_own_type(dict(value))
        if isinstance(value, os.PathLike):
            return os.fsdecode(value)
        if hasattr(value, "__array__") and hasattr(value, "tolist"):  # NumPy's arrays and numbers
            return self.by_own_type(value.tolist())
        return self.drain(iter(value), self._list) if is_collection(value) else value

    def _list(self, items: list[Any]) -> Any:
        classes = set(map(type, items))
        if classes <= self._scalars:
            return items
        if len(classes) == 1:
            (cls,) = classes
            if cls is dict and self._scalars.issuperset(map(type, chain.from_iterable(map(dict.values, items)))):
                return items
            if _is_record(cls) and not self.options.converters and not issubclass(cls, Jsonable):
                return self._records(cls, items)
        return [self.by_own_type(item) for item in items]

    def _records(self, cls: type, items: list[Any]) -> Any:
        if (reshaped := self._own_types.get(cls)) is None:
            if len(self._own_types) > 100:  # classes that are made anew for each call must not pile up
                self._own_types.clear()
            reshaped = self._own_types[cls] = Reshaped(_list_of(cls), self)
        return reshaped.root.to_python(items, mode="json", **self.settings)

    def drain(self, items: Iterator[Any], convert: Callable[[list[Any]], Any]) -> list[Any]:
        """Run an iterator to its end, unless its items pass the size limit first."""
        self._drained += 1
        collected = Collected(self.options.max_result_bytes)
        for size in batch_sizes():
            if not (batch := list(islice(items, size))):
                break
            collected.add(convert(batch))
        return collected.items


class _KeyEscaper(Writer):
    """The slow second attempt, for half of a surrogate pair in a key, which pydantic can't even pass through."""

    escapes_keys = True

    def by_own_type(self, value: Any) -> Any:
        return super().by_own_type(with_encodable_keys(value) if type(value) is dict else value)

    def _list(self, items: list[Any]) -> Any:
        return [self.by_own_type(item) for item in items]


class Collected:
    """Items of JSON data or content, up to a limit on their size."""

    def __init__(self, limit: int) -> None:
        self.items: list[Any] = []
        self._limit = self._room = limit

    def add(self, batch: list[Any], size: int | None = None) -> None:
        try:
            self._room -= len(dump_json(batch)) - 1 if size is None else size
        except ValueError as error:
            raise ResultError(f"The result can't be serialized: {error}") from error
        if self._room < 0:
            raise TooLarge(self._limit)
        self.items += batch


def _is_record(cls: type) -> bool:
    is_model = hasattr(cls, "__pydantic_serializer__") and not hasattr(cls, "get_secret_value")
    return is_model or dataclasses.is_dataclass(cls)


def _list_of(cls: Any) -> Described:
    try:
        return describe(list[cls])
    except NameError:
        # A field's type exists only for the type checker. A twin with the types that do resolve keeps exclusions.
        twin: Any = dataclasses.make_dataclass(cls.__name__, best_effort_fields(cls), kw_only=True)
        graph = Described(list[twin])
        graph.resolve(graph.root["items_schema"])["cls"] = cls
        return graph
