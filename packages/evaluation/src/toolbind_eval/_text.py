"""Text for people to read."""

import re
from collections.abc import Iterable, Sequence

from toolbind import FunctionCallContent
from toolbind.kit import dump_json

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def clip(text: str, length: int = 120) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def show(value: object) -> str:
    """A JSON value, short enough for a message."""
    return clip(dump_json(value))


def arguments_text(call: FunctionCallContent) -> str:
    return call.arguments if isinstance(call.arguments, str) else dump_json(call.arguments)


def printable(text: str) -> str:
    """One line that can't steer a terminal: control characters are spelled out."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def some(items: Sequence[str], most: int = 5, separator: str = ", ") -> str:
    """The first few items, and how many more there are."""
    rest = [f"and {len(items) - most} more"] if len(items) > most else []
    return separator.join([*items[:most], *rest])


def table(rows: Iterable[Sequence[str]]) -> list[str]:
    """Rows as lines with aligned columns."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
