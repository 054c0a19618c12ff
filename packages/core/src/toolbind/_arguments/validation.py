"""The arguments of one function: the quick way where it is safe, and the careful way otherwise."""

import contextvars
import functools
from collections.abc import Callable, Mapping
from typing import Any

from pydantic_core import ValidationError

from .._types.nodes import SCALAR_CLASSES, Graph, Node, alias_paths, children
from .._types.options import SerializerOptions
from .containers import CHANGES_TEXT
from .faults import MAX_FAULTS, Faults, Read, faults_of, refusal
from .parsing import ExactFloat, parse_arguments, too_deep
from .readers import root_reader
from .records import own_extra
from .shortcut import Values, shortcut, stop_early
from .site import JSON_TYPES
from .unions import is_tangled

_CLASSES: dict[str, type] = SCALAR_CLASSES | {cls.__name__: cls for cls in (list, set, frozenset, dict, tuple)}


class ArgumentValidator:
    """`graph.root` is a typed dict with a field for each parameter that the model may set."""

    def __init__(self, graph: Graph, options: SerializerOptions) -> None:
        self._graph = graph
        self._options = options
        self.quick: Callable[[str], Values | None] = shortcut(graph, options) or (lambda text: None)

    def parse(self, text: str) -> dict[str, Any]:
        return parse_arguments(text, self._options, self._exact)

    def validate(self, given: str | Mapping[str, Any]) -> Values:
        """The values by parameter name. Those that were left out are absent."""
        if isinstance(given, str) and (values := self.quick(given)) is not None:
            return values
        return self.mend(given)

    def mend(self, given: str | Mapping[str, Any]) -> Values:
        """`validate`, for what `quick` didn't take."""
        if isinstance(given, str):
            values = self.quick_with_slips(given)
            return self._careful(self.parse(given)) if values is None else values
        if type(given) is not dict and not isinstance(given, Mapping):
            raise TypeError(f"Arguments are a mapping or JSON text in a str, not {type(given).__name__}.")
        values = self._careful(given if type(given) is dict else dict(given))
        for key, name, cls in self._kept_as_they_are:
            value = given.get(key)
            is_copied = value is not values.get(name) and isinstance(value, cls) and type(value) is not ExactFloat
            if is_copied and (not hasattr(value, "_fields") or value == values[name]):  # a named tuple may be mended
                values[name] = value  # pydantic made an equal copy
        return values

    def _careful(self, data: dict[str, Any]) -> Values:
        faults: Faults = []
        try:
            data = self._read(data, (), faults)
        except RecursionError:
            data, faults = self._read_on_a_new_stack(data)
        if len(faults) > MAX_FAULTS or (faults and self._is_tangled):
            raise refusal(faults)
        try:
            values = self._validate_mended(data)
        except ValidationError as error:
            raise refusal(faults + self._further(error, data, faults)) from None
        except Exception:
            if not faults:  # else a user's validator tripped over a value that is refused anyway
                raise
        if faults:
            raise refusal(faults)
        return values

    def _read_on_a_new_stack(self, data: dict[str, Any]) -> tuple[dict[str, Any], Faults]:
        """The deepest arguments take nearly all of Python's recursion limit, and the caller has used some of it."""
        from concurrent.futures import ThreadPoolExecutor

        faults: Faults = []
        if not _is_json(data):  # the first attempt may have used up an iterator
            raise too_deep(self._options) from None
        with ThreadPoolExecutor(1) as pool:
            try:
                return pool.submit(contextvars.copy_context().run, self._read, data, (), faults).result(), faults
            except RecursionError:
                raise too_deep(self._options) from None

    def _further(self, error: ValidationError, data: dict[str, Any], known: Faults) -> Faults:
        """pydantic's faults, but for those at or around a place that has one already."""
        if _is_small(data):
            try:
                self._graph.validator(self._graph.root).validate_python(data, **self._overrides)
            except ValidationError as fuller:
                error = fuller
        return [
            (path, problem)
            for path, problem in faults_of(error, data)
            if not any(at and (path[: len(at)] == at or at[: len(path)] == path) for at, _ in known)
        ]

    @functools.cached_property
    def quick_with_slips(self) -> Callable[[str], Values | None]:
        return shortcut(self._graph, self._options, is_lax=True) or (lambda text: None)

    @functools.cached_property
    def _is_tangled(self) -> bool:
        return any(is_tangled(node, self._graph) for node in self._graph.walk(self._graph.root))

    @functools.cached_property
    def _exact(self) -> bool:
        return any(node["type"] in ("decimal", "fraction") for node in self._graph.walk(self._graph.root))

    @functools.cached_property
    def _overrides(self) -> dict[str, Any]:
        """Lax, since the reader has refused all that lax mode would guess at, and applied each class's strictness."""
        extras = {own_extra(node, node.get("config", {})) for node in self._graph.walk(self._graph.root)}
        is_closed = extras <= {None, "forbid"} and self._options.unknown_arguments == "refuse"
        return {
            "strict": False,
            "extra": "forbid" if is_closed else None,
            "by_name": not self._options.by_alias or None,
        }

    @functools.cached_property
    def _read(self) -> Read:
        return root_reader(self._graph, self._options, self._overrides, self._exact)

    @functools.cached_property
    def _validate_mended(self) -> Callable[[Any], Values]:
        graph = stop_early(self._graph)
        overrides = {name: value for name, value in self._overrides.items() if value is not None}
        return functools.partial(graph.validator(graph.root).validate_python, **overrides)

    @functools.cached_property
    def _kept_as_they_are(self) -> list[tuple[str, str, type]]:
        """The parameters whose type is a plain class that validation only checks."""
        kept = []
        for name, field in self._graph.root["fields"].items():
            node: Node = field["schema"]["schema"] if field["schema"]["type"] == "nullable" else field["schema"]
            node = self._graph.resolve(node)
            is_plain = not node.keys() & CHANGES_TEXT and all(each["type"] == "any" for each in children(node))
            if node["type"] == "named-tuple" or (node["type"] in _CLASSES and is_plain):
                keys = [key for (key,) in alias_paths(field)] or [name]
                kept += [(key, name, node.get("cls") or _CLASSES[node["type"]]) for key in keys]
        return kept


def _is_json(data: object) -> bool:
    waiting, seen = [data], set()
    for value in waiting:
        if type(value) not in JSON_TYPES:
            return False
        if isinstance(value, dict | list) and id(value) not in seen:
            seen.add(id(value))
            waiting += value.values() if isinstance(value, dict) else value
    return True


def _is_small(data: object) -> bool:
    """Whether there are so few values that listing every fault is cheap."""
    waiting = [data]
    for value in waiting:
        if isinstance(value, dict | list):
            if len(waiting) + len(value) > 5000:
                return False
            waiting += value.values() if isinstance(value, dict) else value
    return True
