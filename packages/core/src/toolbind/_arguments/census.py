"""Counts the keys that validated values must have had in their text, which is far cheaper than parsing it again.

The count is never too high. So when it equals the number of colons in the text, no key was unknown or sent twice. Each
float that pydantic didn't check is added as `0 * x`, which makes the count NaN unless the float is finite.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from .._types.nodes import ANY, Graph, Node, arms, fields_of, is_pydantic_class, is_required, item_schema

Count = Callable[[Any], float]

_SENT = "__pydantic_fields_set__"
_zero_times: Count = (0.0).__mul__


@dataclass
class _Tally:
    """The count of one value: `fixed`, plus each function's count of the attribute at its path ("" is the value)."""

    fixed: int = 0
    parts: list[tuple[str, Count]] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.fixed or self.parts)

    def under(self, name: str) -> list[tuple[str, Count]]:
        return [(f"{name}.{path}".rstrip("."), count) for path, count in self.parts]

    def of_one(self) -> Count:
        if not self.fixed and len(self.parts) == 1 and not self.parts[0][0]:
            return self.parts[0][1]
        fixed, parts = self.fixed, [(attrgetter(path) if path else None, count) for path, count in self.parts]

        def count(value: Any) -> float:
            total: float = fixed
            for get, each in parts:
                total += each(get(value) if get else value)
            return total

        return count

    def of_many(self) -> Count:
        """Column by column, so that the loops over the items run in C."""
        fixed, parts = self.fixed, [(attrgetter(path) if path else None, count) for path, count in self.parts]

        def count(values: Any) -> float:
            total: float = fixed * len(values)
            for get, each in parts:
                column: Iterable[Any] = map(get, values) if get else values
                total += 0 * sum(column) if each is _zero_times else sum(map(each, column))
            return total

        return count


def _by(count: Count) -> _Tally:
    return _Tally(parts=[("", count)])


class Census:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._open: set[str] = set()
        self.misses_keys = False
        """The count may be too low even for faultless text."""
        self.misses_floats = False
        """Some floats are neither checked by pydantic nor counted."""
        self.is_unbounded = False
        """The type sets no limit on nesting."""
        self.count = self._tally(graph.root, in_model=False).of_one()

    def _tally(self, node: Node, in_model: bool) -> _Tally:
        kind = node["type"]
        if kind == "definition-ref" and (ref := node["schema_ref"]) not in self._open:
            self._open.add(ref)
            tally = self._tally(self._graph.resolve(node), in_model)
            self._open.remove(ref)
            return tally
        if kind == "float":
            return _by(_zero_times) if in_model else _Tally()
        if kind == "default":
            return self._tally(node["schema"], in_model)
        if kind == "nullable":
            present = (tally := self._tally(node["schema"], in_model)).of_one()
            return tally and _by(lambda value: 0 if value is None else present(value))
        if items := item_schema(node):
            return (tally := self._tally(items, in_model)) and _by(tally.of_many())
        if kind == "dict":
            each = (tally := self._tally(node.get("values_schema", ANY), in_model)).of_many()
            return _by((lambda mapping: len(mapping) + each(mapping.values())) if tally else len)
        if kind == "typed-dict" and all(each["schema"]["type"] != "default" for each in node["fields"].values()):
            return self._typed_dict(node, in_model)
        if self._is_plain_class(node):
            return self._class(node, in_model or is_pydantic_class(node))
        if kind in ("union", "tagged-union"):
            options = [self._graph.resolve(arm) for arm in arms(node)]
            if all(map(self._is_plain_class, options)) and not any("generic_origin" in each for each in options):
                counts = {
                    each["cls"]: self._tally(arm, in_model).of_one()
                    for each, arm in zip(options, arms(node), strict=True)
                }
                return _by(lambda value: counts[type(value)](value))
        return self._unseen(node, in_model)

    def _is_plain_class(self, node: Node) -> bool:
        """Whether no code of the user's can have changed an instance since it was validated."""
        is_class = node["type"] in ("model", "dataclass") and "fields" in node["schema"]
        return is_class and not node.get("post_init")

    def _typed_dict(self, node: Node, in_model: bool) -> _Tally:
        tallies = {name: self._tally(each["schema"], in_model) for name, each in node["fields"].items()}
        nested = [(name, tally.of_one()) for name, tally in tallies.items() if tally]

        def count(values: dict[str, Any]) -> float:
            total: float = len(values)
            for name, each in nested:
                if name in values:
                    total += each(values[name])
            return total

        if len(nested) == 1 and is_required(node["fields"][nested[0][0]]):
            ((only, inside),) = nested
            return _by(lambda values: len(values) + inside(values[only]))
        return _by(count if nested else len)

    def _class(self, node: Node, in_model: bool) -> _Tally:
        fields = fields_of(node["schema"])
        required = [name for name, each in fields.items() if is_required(each) and each.get("init", True)]
        # A dataclass doesn't remember which of its optional fields were sent.
        remembers = node["type"] == "model" and len(required) < len(fields)
        result = _Tally(parts=[(_SENT, len)]) if remembers else _Tally(len(required))
        for name, each in fields.items():
            if not name.isidentifier() or not (remembers or name in required):
                self.misses_keys = True
                self._unseen(each["schema"], in_model)
            elif (tally := self._tally(each["schema"], in_model)) and name in required:
                result.fixed += tally.fixed
                result.parts += tally.under(name)
            elif tally:
                result.parts.append(("", _if_sent(name, tally.of_one())))
        return result

    def _unseen(self, node: Node, in_model: bool) -> _Tally:
        inside = list(self._graph.walk(node))
        kinds = {each["type"] for each in inside}
        self.misses_keys |= "any" in kinds or any(each.keys() & {"fields", "values_schema"} for each in inside)
        self.is_unbounded |= bool(kinds & {"any", "definition-ref"})
        self.misses_floats |= "any" in kinds or ("float" in kinds and (in_model or any(map(is_pydantic_class, inside))))
        return _Tally()


def _if_sent(name: str, count: Count) -> Count:
    return lambda model: count(model.__dict__[name]) if name in model.__pydantic_fields_set__ else 0
