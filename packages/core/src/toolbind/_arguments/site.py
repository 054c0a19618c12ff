"""What every reader knows about where it stands."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .._types.nodes import Graph, Node, converter_of
from .._types.options import SerializerOptions
from .faults import Faults, Path, Read, expected
from .objects import to_json_data
from .parsing import ExactFloat, parse, too_deep
from .scalars import Guess, Mismatch

JSON_TYPES = frozenset({str, int, float, ExactFloat, bool, type(None), list, dict})
_UNTOUCHED: dict[str, set[type]] = {"str": {str}, "int": {int}, "bool": {bool}, "any": {str, int, bool, type(None)}}


@dataclass(frozen=True)
class Site:
    graph: Graph
    options: SerializerOptions
    overrides: dict[str, Any]
    """What pydantic is told when it validates afterwards."""
    exact: bool
    """Whether numbers keep their text."""
    build: Callable[[Node, Site], Read]
    defined: dict[tuple[object, ...], Read]
    config: Node = field(default_factory=dict)
    """That of the nearest class."""
    lenient: bool = False
    """A user's validator sees the value first and may reshape it, so only guesses are refused."""

    def reader(self, node: Node) -> Read:
        return self.build(node, self)

    def untouched(self, node: Node) -> frozenset[type]:
        """The types that the reader of `node` lets through, so that a loop needn't call it."""
        if converter_of(node, self.options.converters):
            return frozenset()
        if node["type"] in ("default", "function-after"):
            return self.untouched(node["schema"])
        if node["type"] == "nullable":
            return self.untouched(node["schema"]) | {type(None)}
        return frozenset(_UNTOUCHED.get(node["type"], ()))

    def is_strict(self, node: Node) -> bool:
        return bool(node.get("strict", self.config.get("strict")))

    def refuse(self, mismatch: Mismatch, value: Any, path: Path, faults: Faults) -> Any:
        if not self.lenient or isinstance(mismatch, Guess):
            faults.append((path, expected(str(mismatch), value)))
        return value

    def container(self, cls: type, value: Any, path: Path, faults: Faults) -> Any:
        """`value` as a list or a dict, which it may hold as JSON text. None, after a fault, when it is neither."""
        if len(path) >= self.options.max_depth:
            raise too_deep(self.options)
        if type(value) is cls:
            return value
        data = value
        try:
            if type(value) is str and not self.config.get("strict"):
                with contextlib.suppress(ValueError):
                    data = parse(value, self.exact)
            elif type(value) not in JSON_TYPES:
                data = to_json_data(value, self.options)
            if type(data) is not cls:
                raise Mismatch("an array" if cls is list else "an object")
        except Mismatch as mismatch:
            self.refuse(mismatch, value, path, faults)
            return None
        return data
