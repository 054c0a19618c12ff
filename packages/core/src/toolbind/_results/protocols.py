"""A `Protocol` that has attributes or properties, as the typed dict that it is written as."""

import collections.abc as abc
import functools
import inspect
from collections.abc import Callable
from typing import Any, ClassVar, Self, get_args, get_origin

from typing_extensions import TypedDict, get_protocol_members, is_protocol

from .._types.hints import substituted, unwrap_hint
from .._types.typed_dicts import known_hints

Records = dict[Any, Any]
"""The typed dicts made so far, by their protocols, which may refer to themselves."""


def names_attributes(cls: Any) -> bool:
    """Whether `cls` is a protocol that has data, and not only methods. An iterable one is written as its items."""
    if not is_protocol(cls) or hasattr(cls, "__iter__") or hasattr(cls, "__aiter__"):
        return False
    return bool(_attributes(cls))


def as_typed_dict(hint: Any, records: Records, convert: Callable[[Any], Any]) -> Any:
    """A typed dict with the attributes of the protocol `hint`. `convert` is applied to the type of each."""
    if hint not in records:
        attributes = {name: substituted(each, {Self: hint}) for name, each in _with_type_arguments(hint).items()}
        record = records[hint] = TypedDict(hint.__name__, dict.fromkeys(attributes, Any))  # type: ignore[operator]
        record.__annotations__ = {name: convert(each) for name, each in attributes.items()}
    return records[hint]


def _with_type_arguments(hint: Any) -> dict[str, Any]:
    """`_attributes`, with the type arguments that `hint` has, or that its class gives to a base."""
    cls = get_origin(hint) or hint
    given = dict(zip(getattr(cls, "__parameters__", ()), get_args(hint), strict=False))
    written = _attributes(cls)
    attributes = {name: substituted(each, given) for name, each in written.items()}
    for base in reversed(vars(cls).get("__orig_bases__", cls.__bases__)):
        if is_protocol(origin := get_origin(base) or base):
            inherited = _with_type_arguments(substituted(base, given))
            attributes |= {
                name: inherited[name] for name, each in _attributes(origin).items() if written.get(name) == each
            }
    return attributes


def _attributes(cls: type) -> dict[str, Any]:
    """The type of each public attribute and property, but for class variables and callables."""
    hints = known_hints(cls)
    for name in sorted(get_protocol_members(cls)):
        member = inspect.getattr_static(cls, name, None)
        if isinstance(member, property | functools.cached_property):
            getter = member.fget if isinstance(member, property) else member.func
            hints[name] = known_hints(cls, getter).get("return", Any)
    return {name: hint for name, hint in hints.items() if not name.startswith("_") and _is_data(hint)}


def _is_data(hint: Any) -> bool:
    bare = unwrap_hint(hint)[0]
    return (get_origin(bare) or bare) not in (ClassVar, abc.Callable)
