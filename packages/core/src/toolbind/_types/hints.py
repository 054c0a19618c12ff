"""Taking annotations apart."""

import collections.abc as abc
import functools
import operator
import sys
import types
import typing
from collections.abc import Callable
from typing import Annotated, Any, get_args, get_origin

import typing_extensions

ALIASES = (typing_extensions.TypeAliasType, getattr(typing, "TypeAliasType", typing_extensions.TypeAliasType))
ITERATORS = (abc.Iterator, abc.Generator)
ITERABLES = (
    *(*ITERATORS, abc.Iterable, abc.Collection, abc.Reversible, abc.KeysView, abc.ValuesView),
    *(abc.AsyncIterable, abc.AsyncIterator, abc.AsyncGenerator),
)


def is_union(hint: object) -> bool:
    return get_origin(hint) in (typing.Union, types.UnionType)


def union_of(hints: abc.Iterable[Any]) -> Any:
    return functools.reduce(operator.or_, hints)


def unalias(hint: Any) -> Any:
    """What a `type` statement stands for."""
    while isinstance(alias := get_origin(hint) or hint, ALIASES):
        value = alias.__value__
        given = dict(zip(alias.__type_params__, get_args(hint), strict=False))
        if given and (wanted := getattr(value, "__parameters__", ())):
            value = value[tuple(given.get(parameter, parameter) for parameter in wanted)]
        if isinstance(value, typing.TypeVar):
            value = given.get(value, value)
        hint = value
    return hint


def unwrap_hint(hint: Any) -> tuple[Any, list[Any]]:
    """`X` and its metadata, from `X`, `X | None`, `Annotated[X, ...]`, an alias, or any nesting of those."""
    metadata: list[Any] = []
    while type(hint) is not type:
        hint = unalias(hint)
        if get_origin(hint) is Annotated:
            hint, *found = get_args(hint)
            metadata += found
        elif is_union(hint) and len(rest := [arm for arm in get_args(hint) if arm is not type(None)]) == 1:
            (hint,) = rest
        else:
            break
    return hint, metadata


def awaited(hint: Any) -> Any:
    """The type that is left once whatever is awaitable has been awaited."""
    origin, args = get_origin(hint) or hint, get_args(hint)
    if origin is Annotated or is_union(hint):
        return map_arguments(hint, awaited)
    if not (isinstance(origin, type) and hasattr(origin, "__await__")):
        return hint
    if not args:
        return Any
    return awaited(args[-1])


def replace_iterables(hint: Any, replace: Callable[[Any, Any], Any]) -> Any:
    """`hint`, with each abstract iterable in it swapped for `replace(its origin, its item type)`."""
    if type(hint) is type:
        return hint
    meant = unalias(hint)
    origin, args = get_origin(meant) or meant, get_args(meant)
    if origin in ITERABLES:
        if not args:
            return replace(origin, Any)
        if meant is not hint:  # no further, since an alias may be recursive
            return replace(origin, args[0])
        return replace(origin, replace_iterables(args[0], replace))
    return map_arguments(hint, lambda argument: replace_iterables(argument, replace))


def map_arguments(hint: Any, change: Callable[[Any], Any]) -> Any:
    """`hint`, with `change` applied to each type directly within it. The very same object if nothing changes."""
    origin, args = get_origin(hint), get_args(hint)
    if origin is None or origin is typing.Literal:
        return hint
    if is_union(hint):
        origin = typing.Union
    changed = (change(args[0]), *args[1:]) if origin is Annotated else tuple(map(change, args))
    if all(map(operator.is_, changed, args)):
        return hint
    return origin[changed]


def substituted(hint: Any, given: abc.Mapping[Any, Any]) -> Any:
    """`hint`, with what is `given` in place of its type variables and of `Self`."""
    if isinstance(hint, typing.TypeVar) or hint is typing.Self:
        return given.get(hint, hint)
    return map_arguments(hint, lambda argument: substituted(argument, given))


def types_within(hint: Any, fields_of: Callable[[type], abc.Iterable[Any]]) -> abc.Iterator[Any]:
    """The class or origin of each type in `hint`, at any depth. `fields_of` gives the types to look at in a class."""
    seen, waiting = [], [hint]
    while waiting:
        if (hint := unalias(waiting.pop())) in seen:
            continue
        seen.append(hint)
        waiting += get_args(hint)
        origin = get_origin(hint) or hint
        yield origin
        if isinstance(origin, type):
            waiting += fields_of(origin)


def is_importable(value: Any) -> bool:
    """Whether `value` is found again under its own module and name."""
    found: Any = sys.modules.get(getattr(value, "__module__", None) or "")
    for part in (getattr(value, "__qualname__", None) or getattr(value, "__name__", "")).split("."):
        found = getattr(found, part, None)
    return found is value


def is_permanent(hint: Any) -> bool:
    """Whether `hint` holds nothing that would ever be freed, so that a global cache may keep it."""
    if hint is None or hint is ... or hint is type(None) or type(hint) in (str, int, float, bool):
        return True
    if origin := get_origin(hint):
        return all(map(is_permanent, get_args(hint))) and (is_union(hint) or is_importable(origin))
    if type(hint).__module__ == "annotated_types" or hasattr(hint, "pattern"):  # constraints
        names = getattr(hint, "__dataclass_fields__", None) or getattr(hint, "__dict__", ())
        return not isinstance(hint, type) and all(is_permanent(getattr(hint, name)) for name in names)
    return is_importable(hint)
