"""Resolving quoted and deferred annotations."""

import contextlib
import inspect
import re
import types
import typing
from collections.abc import Mapping
from typing import Any, get_args, get_origin

from .unresolved import placeholder, with_placeholders


def is_resolved(hint: Any) -> bool:
    """Whether `hint` has no quoted name in it."""
    if type(hint) is type or (origin := get_origin(hint)) is typing.Literal:
        return True
    if isinstance(hint, str | typing.ForwardRef):
        return False
    if origin is typing.Annotated:
        return is_resolved(get_args(hint)[0])
    return all(map(is_resolved, get_args(hint)))


def resolve(hint: Any, global_names: dict[str, Any], local_names: Mapping[str, Any]) -> Any:
    """`hint` with its quoted names resolved. Raises `NameError` for one that isn't defined, or not yet."""
    holder = types.SimpleNamespace(__annotations__={"hint": hint})
    return typing.get_type_hints(holder, global_names, dict(local_names), include_extras=True)["hint"]


def resolve_local_classes(hint: Any, global_names: dict[str, Any], local_names: Mapping[str, Any]) -> None:
    """Resolve, in place, the fields of local records within `hint`. pydantic can't see the names around them."""
    seen, waiting = set(), [hint]
    while waiting:
        hint = waiting.pop()
        waiting += get_args(hint)
        cls: Any = get_origin(hint) or hint
        if not isinstance(cls, type) or cls in seen or cls.__name__ not in local_names:
            continue
        seen.add(cls)
        fields = getattr(cls, "__dataclass_fields__", {})
        if not (fields or issubclass(cls, dict | tuple)):
            continue
        with contextlib.suppress(Exception):  # whatever is wrong is reported when the class is described
            annotations, names = cls.__annotations__, {**local_names, **_types_in(vars(cls))}
            for name, written in annotations.items():
                if not is_resolved(written):
                    annotations[name] = resolve(written, global_names, names)
                if name in fields:
                    fields[name].type = annotations[name]
                waiting.append(annotations[name])


def best_effort(hint: Any, global_names: dict[str, Any], local_names: Mapping[str, Any]) -> Any:
    """`resolve`, with a `Placeholder` for each name that isn't defined, or for all of `hint` if it is no type."""
    try:
        return with_placeholders(lambda missing: resolve(hint, global_names, {**local_names, **missing}))
    except Exception:
        return placeholder(str(hint))


def enclosing_frames(function: Any) -> list[types.FrameType]:
    """The running function and class bodies within which `function` was defined, the outermost first."""
    frames: dict[str, types.FrameType] = {}
    qualname = getattr(function, "__qualname__", "")
    if "." not in qualname:
        return []
    frame, global_names = inspect.currentframe(), getattr(function, "__globals__", None)
    while frame:
        if frame.f_globals is global_names and qualname.startswith(frame.f_code.co_qualname + "."):
            frames.setdefault(frame.f_code.co_qualname, frame)
        frame = frame.f_back
    return list(frames.values())[::-1]


def closure_of(function: Any) -> dict[str, Any]:
    """The variables that `function` closes over, but for those that have no value yet."""
    names = {}
    if closure := getattr(function, "__closure__", None):
        for name, cell in zip(function.__code__.co_freevars, closure, strict=True):
            with contextlib.suppress(ValueError):
                names[name] = cell.cell_contents
    return names


def local_names(function: Any, owner: type | None, frames: list[types.FrameType], hint: Any) -> dict[str, Any]:
    """What `hint`, an annotation of `function`, can see besides the function's globals."""
    names: dict[str, Any] = {}
    mentioned = set(re.findall(r"\w+", repr(hint)))
    # Before Python 3.13, reading a frame's variables refreshes its `locals()`, so it is done only where needed.
    if any(_may_define(frame, mentioned) for frame in frames):
        for frame in frames:
            names |= _types_in(frame.f_locals) if _is_class_body(frame) else frame.f_locals
    names |= closure_of(function)
    for cls in reversed((owner or object).__mro__[:-1]):
        names |= {cls.__name__: cls} | _types_in(vars(cls)) | _type_parameters(cls)
    return names | _type_parameters(function)


def _is_class_body(frame: types.FrameType) -> bool:
    return not frame.f_code.co_flags & inspect.CO_OPTIMIZED


def _may_define(frame: types.FrameType, names: set[str]) -> bool:
    if _is_class_body(frame):
        return not names.isdisjoint(frame.f_locals)
    code = frame.f_code
    return not names.isdisjoint((*code.co_varnames, *code.co_cellvars, *code.co_freevars))


def _types_in(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """The types and constants in a class body. A method called `list` must not hide the type of that name."""
    return {
        name: value
        for name, value in namespace.items()
        if isinstance(value, type) or get_origin(value) or type(value).__module__.startswith("typing") or name.isupper()
    }


def _type_parameters(generic: Any) -> dict[str, Any]:
    return {parameter.__name__: parameter for parameter in getattr(generic, "__type_params__", ())}
