"""Lets pydantic read `typing.TypedDict` on Python 3.11, where it takes only the one from typing_extensions."""

import dataclasses
import functools
import types
import typing
from collections.abc import Iterable
from typing import Any, Generic, NotRequired, Required, get_args, get_origin

import typing_extensions

from .hints import types_within
from .unresolved import with_placeholders


def _hints(cls: type, member: Any, names: dict[str, Any]) -> dict[str, Any]:
    return typing.get_type_hints(member, localns={cls.__name__: cls, **names}, include_extras=True)


def known_hints(cls: type, method: Any = None) -> dict[str, Any]:
    """The annotations of `cls`, or of one of its methods, with a placeholder for each name that isn't defined."""
    return with_placeholders(functools.partial(_hints, cls, method or cls))


def typed_dict_fields(cls: Any) -> dict[str, tuple[Any, bool]]:
    """Each key's type, and whether it is required. The class's own record is wrong for quoted annotations."""
    fields = {}
    for name, hint in _hints(cls, cls, {}).items():
        required, metadata = name in cls.__required_keys__, []
        while (origin := get_origin(hint)) in (Required, NotRequired, typing_extensions.ReadOnly, typing.Annotated):
            required = origin is Required or (required and origin is not NotRequired)
            hint, *found = get_args(hint)
            metadata += found
        if metadata:
            hint = typing.Annotated[hint, *metadata]
        fields[name] = hint, required
    return fields


def add_typed_dict_hooks(hint: Any) -> None:
    """Give each `typing.TypedDict` within `hint` the hook by which a class describes itself to pydantic."""
    for cls in types_within(hint, _record_fields):
        if typing.is_typeddict(cls):
            cls.__get_pydantic_core_schema__ = classmethod(_describe_by_equivalent)


def _record_fields(cls: type) -> Iterable[Any]:
    is_record = dataclasses.is_dataclass(cls) or issubclass(cls, dict | tuple)
    return known_hints(cls).values() if is_record else ()


def _describe_by_equivalent(cls: Any, source: Any, handler: Any) -> Any:
    equivalent = vars(cls).get("__toolbind_equivalent__") or _equivalent_class(cls)
    cls.__toolbind_equivalent__ = equivalent  # pydantic detects recursion by identity, so there must be only one
    return handler.generate_schema(equivalent[args] if (args := get_args(source)) else equivalent)


def _equivalent_class(cls: Any) -> Any:
    """A `typing_extensions.TypedDict` with the name, keys and configuration of `cls`."""
    try:
        declared = typed_dict_fields(cls)
    except NameError:  # pydantic resolves the annotations itself, or reports the name
        declared = {name: (hint, name in cls.__required_keys__) for name, hint in cls.__annotations__.items()}
    fields = {name: hint if required else NotRequired[hint] for name, (hint, required) in declared.items()}
    body = {"__annotations__": fields, "__doc__": cls.__doc__, "__module__": cls.__module__}
    bases: tuple[Any, ...] = (typing_extensions.TypedDict,)
    if parameters := getattr(cls, "__parameters__", ()):
        bases += (Generic[parameters],)  # type: ignore[index]
    equivalent: Any = types.new_class(cls.__name__, bases, exec_body=lambda namespace: namespace.update(body))
    if hasattr(cls, "__pydantic_config__"):
        equivalent.__pydantic_config__ = cls.__pydantic_config__
    return equivalent
