"""What a returned value is, whichever library made it: a scalar, a row, a record or a collection."""

import array
import collections.abc as abc
import dataclasses
import datetime as dt
import itertools
import uuid
from collections import Counter
from decimal import Decimal
from typing import Any

from .._data.errors import ResultError

SCALARS: frozenset[type] = frozenset(
    {str, int, float, bool, type(None), dt.datetime, dt.date, dt.time, dt.timedelta, Decimal, uuid.UUID}
)
BINARY = (bytes, bytearray, memoryview)
GROUP = type(next(itertools.groupby([0]))[1])

_COLLECTIONS = (abc.Sequence, abc.Set, abc.ValuesView, abc.Iterator, array.array)
# Strings, files, XML elements and emails can be iterated or indexed, but their items are not their content.
_NOT_CONTAINERS = ("casefold", "read", "itertext", "get_payload")


def is_record_class(cls: type) -> bool:
    """Whether `cls` is a pydantic model or a dataclass."""
    return (hasattr(cls, "__pydantic_serializer__") and not is_url_class(cls)) or dataclasses.is_dataclass(cls)


def is_url_class(cls: type) -> bool:
    """Whether `cls` is one of pydantic's URLs, which have a serializer as a model does, and no public base class."""
    return hasattr(cls, "unicode_string") and hasattr(cls, "query_params")


def _may_be_container(cls: type) -> bool:
    return not issubclass(cls, BINARY) and not any(hasattr(cls, name) for name in _NOT_CONTAINERS)


def is_mapping(value: object) -> bool:
    """Whether `value` is written as a JSON object of its keys: any mapping, or a database row."""
    cls = value.__class__
    if cls is dict or isinstance(value, abc.Mapping) or is_sqlalchemy_row(cls):
        return True
    return callable(getattr(cls, "keys", None)) and hasattr(cls, "__getitem__") and _may_be_container(cls)


def is_sqlalchemy_row(cls: type) -> bool:
    return hasattr(cls, "_mapping") and hasattr(cls, "_fields")


def is_named_tuple(value: object) -> bool:
    return isinstance(value, tuple) and hasattr(value, "_fields")


def has_fields(value: object) -> bool:
    cls = value.__class__
    is_v1_model = hasattr(cls, "__fields_set__") and hasattr(cls, "__config__")
    return is_mapping(value) or is_named_tuple(value) or is_record_class(cls) or is_v1_model


def is_collection(value: object) -> bool:
    """Whether `value` is known to be nothing but its items. Rows count, since they are sequences too."""
    cls = value.__class__
    if cls is list or cls is tuple:
        return True
    is_query_set = hasattr(cls, "iterator") and hasattr(cls, "__len__")
    is_known = isinstance(value, _COLLECTIONS) or abc.Collection in cls.__mro__ or is_query_set
    return is_known and not isinstance(value, abc.Mapping) and _may_be_container(cls)


def can_be_listed(value: object) -> bool:
    """Whether `value` can be taken for a collection where its declared type says that it is one."""
    if is_collection(value):
        return True
    return isinstance(value, abc.Iterable) and _may_be_container(value.__class__) and not has_fields(value)


def pairs(mapping: Any) -> list[tuple[Any, Any]]:
    """The keys and values of a mapping or a row. Unlike `dict(mapping)`, it keeps those that are repeated."""
    cls = mapping.__class__
    if is_sqlalchemy_row(cls):
        return list(zip(mapping._fields, mapping, strict=True))
    if hasattr(cls, "multi_items"):  # a query string, or headers
        return list(mapping.multi_items())
    if hasattr(cls, "getlist"):  # a form
        return [(key, item) for key in mapping for item in mapping.getlist(key)]
    if isinstance(mapping, abc.Sequence) and not isinstance(mapping, abc.Mapping):
        return list(zip(mapping.keys(), mapping, strict=True))  # type: ignore[attr-defined]
    if hasattr(cls, "items"):
        return list(mapping.items())
    return [(key, mapping[key]) for key in mapping.keys()]  # noqa: SIM118


def as_dict(items: list[tuple[Any, Any]]) -> dict[Any, Any]:
    """`dict(items)`, or a `ResultError` where that would lose a value."""
    result = dict(items)
    if len(result) < len(items):
        raise repeated_key(Counter(key for key, _ in items).most_common(1)[0][0])
    return result


def repeated_key(key: object) -> ResultError:
    return ResultError(
        f"Two columns or keys of the result are both {key!r} in JSON, so one would be lost. Give each its own name."
    )
