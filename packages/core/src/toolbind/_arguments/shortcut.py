"""The quick way through arguments: one strict `validate_json`, and a cheap proof that it missed nothing.

Strict validation is right for most text. It is blind to duplicate keys and to numbers that aren't finite, and for some
types it guesses. Whenever one of those can't be ruled out, the careful pass takes over, so this decides only speed.
"""

import functools
import re
from collections.abc import Callable
from typing import Any

from .._types.nodes import (
    ANY,
    COLLECTIONS,
    MAPPINGS,
    Graph,
    Node,
    fields_of,
    is_pydantic_class,
    is_required,
    item_schema,
    map_children,
)
from .._types.options import MAX_DEPTH, SerializerOptions
from .containers import keeps_keys_apart
from .parsing import parse
from .records import own_extra
from .unions import FROM_TEXT, is_tangled

Values = dict[str, Any]
_Count = Callable[[Any], float]

_BARE_DIGITS = r'"[-+]?[0-9.]+(?:[eE][-+]?[0-9]+)?"|\\u00[23]'
_FRACTIONAL = r"[0-9][.eE](?![0-9]*\")"
_NOT_FINITE = r"NaN|Infinity|[0-9][eE]\+?[0-9]{3}|[0-9]{200}"
_WRAPPERS = {"definition-ref", "default", "custom-error", "lax-or-strict", "json-or-python", "chain", "nullable"}
_VALIDATORS = {"function-after", "function-before", "function-wrap"}
_RECORDS = {"model", "model-fields", "model-field", "dataclass", "dataclass-args", "dataclass-field", "computed-field"}
_LEAVES = {"none", "bool", "int", "float", "str", "bytes", "time", "timedelta", "uuid", "url", "multi-host-url", "any"}
_SUSPECT = {"date": _BARE_DIGITS, "datetime": _BARE_DIGITS, "decimal": _FRACTIONAL, "fraction": _FRACTIONAL}
_KNOWN = (
    {*_WRAPPERS, *_VALIDATORS, *_RECORDS, *_LEAVES, *_SUSPECT, *MAPPINGS, *COLLECTIONS, "literal", "enum", "tuple"}
    | {"typed-dict", "typed-dict-field", "union", "tagged-union"}
) - {"generator"}
_LONGEST_IN_MODELS = 2 * 1024 * 1024  # a model's lists can't be made to stop at the first of a million faults


def stop_early(graph: Graph) -> Graph:
    """`graph`, with collections that stop at their first fault and floats that must be finite."""

    def tighten(node: Node) -> Node:
        if is_pydantic_class(node):
            return node
        if node["type"] == "float":
            return {**node, "allow_inf_nan": False}
        stops = node["type"] in ("list", "set", "frozenset", "tuple", "dict")
        return map_children(node, tighten) | ({"fail_fast": True} if stops else {})

    return Graph(tighten(graph.root), {ref: tighten(node) for ref, node in graph.definitions.items()})


def shortcut(graph: Graph, options: SerializerOptions) -> Callable[[str], Values | None] | None:
    """A function from text to values, or to None when the careful pass must decide. None if there is no quick way."""
    nodes = list(graph.walk(graph.root))
    if options.converters or not options.by_alias or not all(_is_plain(node, graph) for node in nodes):
        return None
    census = _Census(graph)
    count = census.of_root()
    patterns = {pattern for node in nodes if (pattern := _suspect_text(node))} | census.patterns
    suspect = re.compile("|".join(sorted(patterns))).search if patterns else None
    depth = options.max_depth if census.is_unbounded or options.max_depth < MAX_DEPTH else None
    longest = options.max_argument_bytes // 4  # at most four bytes a character
    if any(is_pydantic_class(node) and any(map(item_schema, graph.walk(node))) for node in nodes):
        longest = min(longest, _LONGEST_IN_MODELS)

    tight = stop_early(graph)
    validate: Callable[[str], Values]
    if any("config" in node or "strict" in node or "schema_ref" in node for node in nodes[1:]):
        validate = functools.partial(tight.validator(tight.root).validate_json, strict=True, extra="forbid")
    else:  # settings cost less when they are built in than when they are passed with each call
        validate = tight.validator({**tight.root, "config": {"strict": True}, "extra_behavior": "forbid"}).validate_json

    def read(text: str) -> Values | None:
        if len(text) > longest or (suspect and suspect(text)) or (depth and text.count("[") + text.count("{") > depth):
            return None
        try:
            values = validate(text)
        except Exception:  # the careful pass meets the same fault, and reports it properly
            return None
        keys = count(values)
        return values if keys == text.count(":") or _has_no_duplicates(text, keys) else None

    return read


def _is_plain(node: Node, graph: Graph) -> bool:
    if node["type"] in MAPPINGS and not keeps_keys_apart(node, graph):
        return False
    if node["type"] == "union" and (is_tangled(node, graph) or any(map(_sways_unions, graph.walk(node)))):
        return False
    return node["type"] in _KNOWN and own_extra(node, node.get("config", {})) != "allow"


def _sways_unions(node: Node) -> bool:
    """Whether pydantic ranks this type otherwise in JSON text than in Python data, and so may pick another arm."""
    return node["type"] in FROM_TEXT or _suspect_text(node) is not None


def _suspect_text(node: Node) -> str | None:
    values = [getattr(choice, "value", choice) for choice in node.get("expected") or node.get("members", ())]
    if any(type(value) is bool for value in values):
        return "[01]"
    if any(isinstance(value, int | float) for value in values):
        return "true|false"
    return _SUSPECT.get(node["type"])


def _has_no_duplicates(text: str, keys: float) -> bool:
    if keys != keys:  # NaN: some float isn't finite
        return False
    # Colons inside strings spoil the first count. Without white space before a colon, each key ends in `":`.
    if keys == text.count('":') and " :" not in text and "\n" not in text and "\t" not in text and "\r" not in text:
        return True
    try:
        parse(text)
    except ValueError:
        return False
    return True


class _Census:
    """Builds a function that counts the keys which a validated value must have had in its text.

    The count is never too high. So when it equals the number of colons, no key was sent twice. Each float that pydantic
    didn't check is added as `0 * x`, which makes the count NaN unless it is finite.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._open: set[str] = set()
        self.patterns: set[str] = set()
        self.is_unbounded = False

    def of_root(self) -> _Count:
        return self._count(self._graph.root, in_model=False) or len

    def _count(self, node: Node, in_model: bool) -> _Count | None:
        """None stands for a count of zero."""
        kind = node["type"]
        if kind == "definition-ref":
            if (ref := node["schema_ref"]) in self._open:
                self.is_unbounded = True
                return self._unseen(node, in_model)
            self._open.add(ref)
            count = self._count(self._graph.resolve(node), in_model)
            self._open.remove(ref)
            return count
        if kind == "float":
            return (0.0).__mul__ if in_model else None
        if kind == "default":
            return self._count(node["schema"], in_model)
        if kind == "nullable":
            present = self._count(node["schema"], in_model)
            return present and (lambda value: 0 if value is None else present(value))
        if items := item_schema(node):
            item = self._count(items, in_model)
            return item and (lambda values: sum(map(item, values)))
        if kind == "dict":
            each = self._count(node.get("values_schema", ANY), in_model)
            return (lambda mapping: len(mapping) + sum(map(each, mapping.values()))) if each else len
        if kind == "typed-dict" and all(field["schema"]["type"] != "default" for field in node["fields"].values()):
            return _sent_keys(self._fields(node, in_model))
        if kind in ("model", "dataclass") and "fields" in node["schema"]:
            record, in_model = node["schema"], in_model or is_pydantic_class(node)
            if not node.get("post_init") and not node.get("custom_init"):
                if kind == "model":
                    return _set_fields(self._fields(record, in_model))
                return self._required_fields(record, in_model)
        return self._unseen(node, in_model)

    def _fields(self, record: Node, in_model: bool) -> list[tuple[str, _Count]]:
        counts = ((name, self._count(field["schema"], in_model)) for name, field in fields_of(record).items())
        return [(name, count) for name, count in counts if count]

    def _required_fields(self, record: Node, in_model: bool) -> _Count:
        """A dataclass doesn't remember which of its optional fields were sent."""
        required = {
            name: field for name, field in fields_of(record).items() if is_required(field) and field.get("init", True)
        }
        for name in fields_of(record).keys() - required.keys():
            self._unseen(fields_of(record)[name]["schema"], in_model)
        nested, own = self._fields({"fields": required}, in_model), len(required)
        if not nested:
            return lambda value: own
        return lambda value: own + sum([count(getattr(value, name)) for name, count in nested])

    def _unseen(self, node: Node, in_model: bool) -> _Count | None:
        """Nothing is counted under `node`, so floats there are looked for in the text."""
        inside = list(self._graph.walk(node))
        kinds = {each["type"] for each in inside}
        self.is_unbounded |= bool(kinds & {"any", "definition-ref"})
        if "any" in kinds or ("float" in kinds and (in_model or any(map(is_pydantic_class, inside)))):
            self.patterns.add(_NOT_FINITE)
        return None


def _sent_keys(nested: list[tuple[str, _Count]]) -> _Count:
    def count(values: Values) -> float:
        total: float = len(values)
        for name, each in nested:
            if name in values:
                total += each(values[name])
        return total

    return count if nested else len


def _set_fields(nested: list[tuple[str, _Count]]) -> _Count:
    def count(model: Any) -> float:
        sent = model.__pydantic_fields_set__
        total: float = len(sent)
        for name, each in nested:
            if name in sent:
                total += each(model.__dict__[name])
        return total

    return count
