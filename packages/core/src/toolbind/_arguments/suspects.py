"""Text on which pydantic may guess. A false alarm only costs the careful pass."""

import re
from collections.abc import Callable

from .._types.nodes import FIELD_LISTS, Graph, Node, children, choice_values, fields_of

_BARE_DIGITS = r'"[-+]?[0-9.]+(?:[eE][-+]?[0-9]+)?"'  # read as seconds since 1970
_LOST_IN_A_FLOAT = r"-?(?:[0-9.]{16}|[0-9.]+[eE]|[0-9]+\.[0-9]*0(?![0-9])|NaN|Infinity)"
_VALUES = {"date": _BARE_DIGITS, "datetime": _BARE_DIGITS, "decimal": _LOST_IN_A_FLOAT, "fraction": _LOST_IN_A_FLOAT}
# What lax mode reads just as the careful pass does. Under these types' keys, anything else is suspect.
_HARMLESS = {
    "int": r'-?[0-9]++(?![.eE])|-?[0-9]{1,15}\.0++(?![0-9eE])|"-?(?:0|[1-9][0-9]{0,17})"',
    "float": r'[-0-9]|"-?(?:0|[1-9][0-9]{0,15})(?:\.[0-9]+)?"',
    "bool": r'[tf]|"true"|"false"',
    **dict.fromkeys(("date", "datetime", "time", "timedelta"), '"'),
}
_ESCAPED_ASCII = r"\\u00[2-7]"  # it could hide a key or a digit from the other patterns
_SAME_PLACE = ("nullable", "union", "tagged-union")

_NUMBER_SHAPES = bytes.maketrans(b"123456789+E", b"0000000000e")
_HUGE_NUMBER = re.compile(r"[:,\[]\s*-?(?:[0-9.]+[eE]\+?[0-9]{3}|[0-9]{200})").search


def suspect_value(node: Node) -> str | None:
    """A pattern for the JSON values that `node` would take by guessing."""
    values = choice_values(node)
    if any(type(value) is bool for value in values):
        return "[-0-9]" if all(type(value) in (bool, str) for value in values) else "[-0-9tf]"
    if any(isinstance(value, int | float) for value in values):
        return "[tf]"
    return _VALUES.get(node["type"])


def searches(graph: Graph, is_lax: bool) -> list[Callable[[str], object]]:
    """Functions that find a suspect value in the text. Each looks after one key where it can, which is much quicker."""
    patterns: set[str] = set()
    seen: set[tuple[int, str | None, bool]] = set()

    def visit(node: Node, key: str | None, is_reshaped: bool) -> None:
        if (id(node), key, is_reshaped) in seen:
            return
        seen.add((id(node), key, is_reshaped))
        if value := suspect_value(node):
            place = rf'"{key}"\s*:\s*' if key else "" if value is _BARE_DIGITS else r"[:,\[]\s*"
            patterns.update([place + value, _ESCAPED_ASCII])
        if is_lax and (harmless := _HARMLESS.get(node["type"])):
            # With no key to look after, all text is suspect, which the empty pattern says.
            patterns.update([rf'"{key}"\s*:\s*+(?!{harmless}|null)' if key else "", _ESCAPED_ASCII])
        # A user's validator may move a value from any key to any other.
        is_reshaped |= node["type"] in ("function-before", "function-wrap")
        if inner := graph.inner(node):
            visit(inner, None if is_reshaped else key, is_reshaped)
        elif node["type"] in FIELD_LISTS:
            for name, field in fields_of(node).items():
                for each in (name, field.get("validation_alias", name)):
                    is_word = isinstance(each, str) and each.isascii() and each.isidentifier()
                    visit(field["schema"], each if is_word and not is_reshaped else None, is_reshaped)
        else:
            for child in children(node):
                visit(child, key if node["type"] in _SAME_PLACE else None, is_reshaped)

    visit(graph.root, None, is_reshaped=False)
    return [re.compile(pattern).search for pattern in sorted(patterns)]


def may_not_be_finite(text: str) -> bool:
    shapes = text.encode(errors="replace").translate(_NUMBER_SHAPES)  # a regular expression alone is ten times slower
    if (b"0e000" in shapes or b"0" * 200 in shapes) and _HUGE_NUMBER(text):
        return True
    return "NaN" in text or "Infinity" in text
