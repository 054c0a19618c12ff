"""Reading a declared type's fields from a value of another class, by key or by attribute."""

import inspect
from collections.abc import Iterable
from typing import Any

from .._data.errors import ResultError
from .._types.nodes import Node, alias_paths
from .libraries import to_builtin
from .values import is_mapping, pairs, repeated_key

ABSENT: Any = object()
_REPEATED = object()


def source_paths(name: str, field: Node) -> list[list[Any]]:
    """Where a field's value may stand in a value of another class, in the order of preference."""
    paths = [*alias_paths(field), [name]]
    if "serialization_alias" in field:
        paths.append([field["serialization_alias"]])
    return paths


def as_source(value: Any) -> Any:
    """A dict in place of a mapping or a row, and any other value as it is."""
    if type(value) is dict or not is_mapping(value):
        return value
    columns: dict[Any, Any] = {}
    for key, item in pairs(value):
        columns[key] = _REPEATED if key in columns else item
    return columns


def read_field(source: Any, paths: Iterable[list[Any]]) -> Any:
    """The value at the first of `paths` that `source` has, or `ABSENT`. `source` has been through `as_source`."""
    for first, *rest in paths:
        found = read_step(source, first)
        for step in rest:
            if found is not ABSENT:
                found = read_step(as_source(found), step)
        if found is not ABSENT:
            return to_builtin(found)
    return ABSENT


def read_step(source: Any, key: str | int) -> Any:
    """The key, item or attribute `key` of `source`, or `ABSENT`."""
    if type(source) is dict:
        if (found := source.get(key, ABSENT)) is _REPEATED:
            raise repeated_key(key)
        return found
    if isinstance(key, int):
        if isinstance(source, list | tuple) and -len(source) <= key < len(source):
            return source[key]
        return ABSENT
    if _is_excluded(type(source), key):
        return ABSENT
    try:
        found = getattr(source, key)
    except Exception as error:
        # An error about another name comes from within a property, and a default must not stand in for its value.
        if isinstance(error, AttributeError) and error.name in (key, None):
            return ABSENT
        raise ResultError(
            f"The field {key!r} of a {type(source).__qualname__} can't be read ({type(error).__name__}). "
            "If it is a database row, load it while its session is open, or set expire_on_commit=False."
        ) from error
    if inspect.isroutine(found):
        return ABSENT
    return found


def _is_excluded(cls: type, name: str) -> bool:
    """Whether a model of pydantic 2 or 1 keeps this field out of its own output."""
    if field := getattr(cls, "__pydantic_fields__", {}).get(name):
        return field.exclude is True
    return name in (getattr(cls, "__exclude_fields__", None) or ())
