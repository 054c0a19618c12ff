"""A digest of evaluators and a judge, which is the same in every process until one of them changes."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import re
import sys
import sysconfig
from collections.abc import Mapping
from types import CodeType, FunctionType, MethodType
from typing import Any

from .._evaluators.base import Evaluator

_SHOWN_BY_REPR = ("datetime", "decimal", "fractions", "pathlib", "uuid")
_DEPTH = 40


def fingerprint(evaluator: Evaluator, judge: object, source: str | None = None) -> bytes:
    """`source` names the run whose responses are scored again, if any."""
    identity = getattr(judge, "identity", None)
    described = _Describer().describe([evaluator, judge if identity is None else identity, source])
    return hashlib.sha256(ascii(described).encode()).digest()


class _Describer:
    """Follows settings, closures and the user's own code. Of other libraries' objects it takes only the type."""

    def __init__(self) -> None:
        self._seen: dict[int, object] = {}  # holding each object keeps its id from being used again

    def describe(self, value: Any, depth: int = 0) -> object:
        kind = type(value)
        if value is None or isinstance(value, str | bytes | int | float | complex | range):
            return repr(value)
        if kind.__module__.partition(".")[0] in _SHOWN_BY_REPR:
            return str(value)
        if isinstance(value, re.Pattern):
            return value.pattern, value.flags
        if isinstance(value, set | frozenset):
            return sorted(ascii(_Describer().describe(item, depth + 1)) for item in value)
        if depth > _DEPTH or (id(value) in self._seen and not isinstance(value, tuple)):
            return getattr(value, "__qualname__", kind.__qualname__)
        self._seen[id(value)] = value
        return [self.describe(part, depth + 1) for part in _parts(value)]


def _parts(value: Any) -> list[Any]:
    match value:
        case list() | tuple():
            return list(value)
        case Mapping():
            return list(value.items())
        case CodeType():
            return [value.co_code, value.co_consts, value.co_names]
        case FunctionType():
            used = {name: value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__}
            closure = [_contents(cell) for cell in value.__closure__ or ()]
            own = _is_users(value.__module__)
            return [value.__code__, value.__defaults__, value.__kwdefaults__, closure, used if own else None]
        case MethodType():
            return [value.__func__, value.__self__]
        case functools.partial():
            return [value.func, value.args, value.keywords]
        case staticmethod() | classmethod():
            return [value.__func__]
        case property():
            return [value.fget]
        case type():
            bodies = [vars(base) for base in value.__mro__ if _is_users(base.__module__)]
            kept = ("__init__", "__call__")
            return [value.__qualname__, *(item for body in bodies for item in body.items() if _counts(item[0], kept))]
    kind = type(value)
    if dataclasses.is_dataclass(value):
        return [kind, {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}]
    if _is_users(kind.__module__) or isinstance(value, Evaluator) or kind.__module__.startswith("toolbind._data"):
        return [kind, {name: item for name, item in getattr(value, "__dict__", {}).items() if _counts(name)}]
    return [kind.__qualname__, getattr(value, "__wrapped__", None), getattr(value, "identity", None)]


def _counts(name: str, kept: tuple[str, ...] = ()) -> bool:
    return name in kept or not (name.startswith(("__", "_abc_")) or name == "_quick")


def _contents(cell: Any) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # the variable isn't assigned yet
        return None


def _names(code: CodeType) -> list[str]:
    return [
        *code.co_names,
        *(name for inner in code.co_consts if isinstance(inner, CodeType) for name in _names(inner)),
    ]


@functools.cache
def _is_users(module: str | None) -> bool:
    package = (module or "").partition(".")[0]
    if package in sys.stdlib_module_names or package in ("toolbind", "toolbind_eval"):
        return False
    file = getattr(sys.modules.get(module or ""), "__file__", None) or ""
    return not file.startswith((sysconfig.get_path("purelib"), sysconfig.get_path("platlib")))
