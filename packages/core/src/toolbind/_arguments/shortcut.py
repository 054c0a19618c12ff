"""The quick way through arguments: one strict `validate_json`, and a cheap proof that it missed nothing.

Strict validation is right for most text. It is blind to duplicate keys and to numbers that aren't finite, and for some
types it guesses. Whenever one of those can't be ruled out, the careful pass takes over, so this decides only speed.
"""

from collections.abc import Callable
from typing import Any

from .._types.nodes import (
    COLLECTIONS,
    FIELD_LISTS,
    MAPPINGS,
    Graph,
    Node,
    alias_paths,
    arms,
    fields_of,
    is_pydantic_class,
    is_required,
    item_schema,
    map_children,
)
from .._types.options import MAX_DEPTH, SerializerOptions
from .census import Census
from .containers import keeps_keys_apart
from .parsing import parse
from .records import own_extra
from .suspects import may_not_be_finite, searches, suspect_value
from .unions import FROM_TEXT, LOSES_TO_SLIPS, is_tangled

Values = dict[str, Any]

_WRAPPERS = {"definition-ref", "default", "custom-error", "lax-or-strict", "json-or-python", "chain", "nullable"}
_VALIDATORS = {"function-after", "function-before", "function-wrap"}
_RECORDS = {"model", "model-fields", "model-field", "dataclass", "dataclass-args", "dataclass-field", "computed-field"}
_LEAVES = {*FROM_TEXT, "none", "bool", "int", "float", "fraction", "str", "bytes", "literal", "url", "any"}
_OTHERS = {"tuple", "typed-dict", "typed-dict-field", "union", "tagged-union"}
_KNOWN = {*_WRAPPERS, *_VALIDATORS, *_RECORDS, *_LEAVES, *_OTHERS, *MAPPINGS, *COLLECTIONS} - {"generator"}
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


def shortcut(
    graph: Graph, options: SerializerOptions, *, is_lax: bool = False
) -> Callable[[str], Values | None] | None:
    """A function from text to values, or to None when the careful pass must decide. None if there is no quick way.

    With `is_lax` it also takes the commonest slips, such as "3" for 3, at the cost of a search for each scalar's key.
    """
    nodes = list(graph.walk(graph.root))
    if options.converters or not options.by_alias or not all(_is_plain(node, graph) for node in nodes):
        return None
    if is_lax and any(map(_guesses_when_lax, nodes)):
        return None
    census = Census(graph)
    count, is_unbounded = census.count, census.is_unbounded
    suspects = searches(graph, is_lax) + ([may_not_be_finite] if census.misses_floats else [])
    if options.max_depth < MAX_DEPTH:
        suspects.append(lambda text: text.count("[") + text.count("{") > options.max_depth)
    longest = options.max_argument_bytes // 4  # at most four bytes a character
    if any(is_pydantic_class(node) and any(map(item_schema, graph.walk(node))) for node in nodes):
        longest = min(longest, _LONGEST_IN_MODELS)
    # In strict mode a model sends null for each optional parameter that it leaves out, so that must be quick too.
    optional = [name for name, field in graph.root["fields"].items() if graph.null_means_default(field)]
    closed = _validator(graph, nodes, optional, "forbid", is_lax)
    # Refusing unknown keys costs pydantic a quarter more, and a count that comes out right shows that there are none.
    validate = closed if census.misses_keys else _validator(graph, nodes, optional, None, is_lax)

    def confirmed(text: str, values: Values, keys: float) -> Values | None:
        """`values`, though the text has more colons than they have keys, if that does no harm."""
        if keys != keys:  # NaN: some float isn't finite
            return None
        if _has_this_many_keys(keys, text) and not (is_unbounded and _may_be_deep(text)):
            return values
        return None if not _parses(text) else values if validate is closed else closed(text)

    def read(text: str) -> Values | None:
        try:
            if len(text) > longest:
                return None
            for suspect in suspects:
                if suspect(text):
                    return None
            keys = count(values := validate(text))
            is_proven = keys == text.count(":") and not (is_unbounded and _may_be_deep(text))
            if (checked := values if is_proven else confirmed(text, values, keys)) is None:
                return None
        except Exception:  # the careful pass meets the same fault, and reports it properly
            return None
        for name in optional:
            if name in checked and checked[name] is None:
                del checked[name]
        return checked

    def read_flat(text: str) -> Values | None:
        """`read`, where most of it has nothing to do."""
        try:
            if len(text) > longest:
                return None
            values = validate(text)
            return values if len(values) == text.count(":") else confirmed(text, values, len(values))
        except Exception:
            return None

    return read if suspects or optional or is_unbounded or count is not len else read_flat


def _validator(
    graph: Graph, nodes: list[Node], nullable: list[str], extra: Any, is_lax: bool
) -> Callable[[str], Values]:
    tight = stop_early(graph)
    for name in nullable:
        field = tight.root["fields"][name]
        field["schema"] = {"type": "nullable", "schema": field["schema"]}
    if any("config" in node or "strict" in node or "schema_ref" in node for node in nodes[1:]):
        validate, strict = tight.validator(tight.root).validate_json, None if is_lax else True
        return lambda text: validate(text, strict=strict, extra=extra)
    # Settings cost less when they are built in than when they are passed with each call.
    return tight.validator(
        {**tight.root, "config": {"strict": not is_lax}, "extra_behavior": extra or "ignore"}
    ).validate_json


def _is_plain(node: Node, graph: Graph) -> bool:
    if node["type"] in MAPPINGS and not keeps_keys_apart(node, graph):
        return False
    if node["type"] == "union" and (is_tangled(node, graph) or _may_be_swayed(node, graph)):
        return False
    if _hides_faults(node) or (node["type"] in FIELD_LISTS and not _has_own_keys(node)):
        return False
    return node["type"] in _KNOWN and own_extra(node, node.get("config", {})) != "allow"


def _guesses_when_lax(node: Node) -> bool:
    """In ways that no search of the text rules out."""
    if node["type"] == "enum":
        return not all(type(member.value) is str for member in node["members"])
    return node["type"] in (
        "union",
        "tagged-union",
        "function-before",
        "function-wrap",
        "lax-or-strict",
        "fraction",
        "counter",
    )


def _hides_faults(node: Node) -> bool:
    """Whether a strict refusal may never come out: it is caught, or an `__init__` validates on its own terms."""
    if node["type"] == "function-wrap":  # pydantic's own, as for a URL, catch nothing
        return not str(getattr(node["function"]["function"], "__module__", "")).startswith("pydantic.")
    return node.get("on_error", "raise") != "raise" or bool(node.get("custom_init"))


def _has_own_keys(record: Node) -> bool:
    """Whether each field is a key of its own, as the census takes for granted."""
    keys: list[str] = []
    for name, field in fields_of(record).items():
        paths = alias_paths(field)
        if any(len(path) > 1 for path in paths):
            return False
        keys += {name, *(path[0] for path in paths)}
    return len(set(keys)) == len(keys)


def _may_be_swayed(union: Node, graph: Graph) -> bool:
    """Whether pydantic may pick another arm for JSON text than for Python data, as it ranks some types otherwise."""
    tags = [_tags(graph.resolve(arm)) for arm in arms(union)]
    for name in set(tags[0]).intersection(*tags):
        values = [value for each in tags for value in each[name]]
        if all(type(value) is str for value in values) and len(set(values)) == len(values):
            return False  # only one arm can fit
    if union.get("mode") == "left_to_right" or any(graph.bare(arm)["type"] == "any" for arm in arms(union)):
        return True
    return any(node["type"] in FROM_TEXT | LOSES_TO_SLIPS or suspect_value(node) for node in graph.walk(union))


def _tags(arm: Node) -> dict[str, list[Any]]:
    record = arm["schema"] if arm["type"] in ("model", "dataclass") else arm
    fields = fields_of(record) if "fields" in record else {}
    plain = {
        name: each["schema"] for name, each in fields.items() if is_required(each) and "validation_alias" not in each
    }
    return {name: schema["expected"] for name, schema in plain.items() if schema["type"] == "literal"}


def _has_this_many_keys(keys: float, text: str) -> bool:
    """Colons inside strings spoil the first count. But without white space before a colon, each key ends in `":`."""
    return keys == text.count('":') and " :" not in text and "\n" not in text and "\t" not in text and "\r" not in text


def _may_be_deep(text: str) -> bool:
    """With every key counted, the objects are ones that the type spells out, so only arrays can nest without end."""
    return text.count("[") > MAX_DEPTH // 2


def _parses(text: str) -> bool:
    try:
        parse(f"[{text}]")  # one level more, since the parser's limit on depth is one too lenient for `[]` and `{}`
    except ValueError:
        return False
    return True
