"""A digest of evaluators and a judge, which is the same in every process until one of them changes."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import re
import sys
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

from toolbind import EvaluationContext

from .._calling import code_in
from .._evaluators.base import Evaluator

_SHOWN_BY_REPR = ("datetime", "decimal", "fractions", "pathlib", "uuid")
_DEPTH = 40
_SETTINGS = ("Namespace", "SimpleNamespace")

# For a digest that a run left behind, the one that it began with.
_began_as: dict[bytes, bytes] = {}


@contextmanager
def fingerprinted(evaluator: Evaluator, judge: object, source: str | None = None) -> Iterator[bytes]:
    """The digest for a run. What evaluators and judges do to themselves in it, such as counting, is no change."""
    first = fingerprint(evaluator, judge, source)
    first = _began_as.get(first, first)
    try:
        yield first
    finally:
        with suppress(RuntimeError):  # after an interruption, a thread may still be changing a dict
            if (last := fingerprint(evaluator, judge, source)) != first:
                _began_as[last] = first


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
        case list() | tuple() | deque():
            return list(value)
        case Mapping():
            return list(value.items())
        case CodeType():
            return [value.co_code, value.co_consts, value.co_names]
        case FunctionType():
            names = [name for code in code_in(value.__code__) for name in code.co_names]
            closure = [_contents(cell) for cell in value.__closure__ or ()]
            used = _used(value.__globals__, names, set()) if _is_users(value.__module__) else None
            return [value.__code__, value.__defaults__, value.__kwdefaults__, closure, used]
        case MethodType():
            return [value.__func__, value.__self__]
        case functools.partial():
            return [value.func, value.args, value.keywords]
        case staticmethod() | classmethod():
            return [value.__func__]
        case property():
            return [value.fget]
        case type():
            bodies = [vars(base) for base in value.__mro__ if _is_followed(base)]
            kept = ("__init__", "__call__")
            return [value.__qualname__, *(item for body in bodies for item in body.items() if _counts(item[0], kept))]
    kind = type(value)
    if dataclasses.is_dataclass(value):
        return [kind, {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}]
    is_data = kind.__module__.startswith("toolbind._data") or kind.__name__ in _SETTINGS
    if is_data or isinstance(value, Evaluator | EvaluationContext) or _is_users(kind.__module__):
        slots = [name for base in kind.__mro__ for name, one in vars(base).items() if type(one) is MemberDescriptorType]
        fields = {name: getattr(value, name, None) for name in slots} | getattr(value, "__dict__", {})
        return [kind, {name: item for name, item in fields.items() if _counts(name)}]
    return [kind.__qualname__, getattr(value, "__wrapped__", None), getattr(value, "identity", None)]


def _counts(name: str, kept: tuple[str, ...] = ()) -> bool:
    return name in kept or not (name.startswith(("__", "_abc_")) or name == "_quick")


def _contents(cell: Any) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # the variable isn't assigned yet
        return None


def _used(namespace: dict[str, Any], names: list[str], entered: set[str]) -> dict[str, Any]:
    """What code with these names can read of a module, and of the user's modules that it reaches through that."""
    used = {name: namespace[name] for name in names if name in namespace}
    for name, value in used.items():
        if isinstance(value, ModuleType) and _is_users(value.__name__) and value.__name__ not in entered:
            entered.add(value.__name__)
            used[name] = _used(vars(value), names, entered)
    return used


def _is_followed(kind: type) -> bool:
    """The user's classes, and evaluators from an installed package, which may be the user's too."""
    installed = issubclass(kind, Evaluator) and not kind.__module__.startswith("toolbind_eval.")
    return installed or _is_users(kind.__module__)


@functools.cache
def _is_users(module: str | None) -> bool:
    package = (module or "").partition(".")[0]
    if package in sys.stdlib_module_names or package in ("toolbind", "toolbind_eval"):
        return False
    file = getattr(sys.modules.get(module or ""), "__file__", None) or ""
    return not re.search(r"[\\/](site|dist)-packages[\\/]", file)
