"""Tables, as spreadsheets save them. Every cell is text."""

from __future__ import annotations

import csv
import io
import itertools
from typing import Any

from .fields import Entry, Fault, field_of, without_repeats

_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 30


def read_csv(text: str) -> tuple[list[Entry], dict[str, Any]]:
    lines = io.StringIO(text).readlines()
    limit = csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    try:
        return _entries(lines, *_find_header(lines)), {}
    finally:
        csv.field_size_limit(limit)


def _find_header(lines: list[str]) -> tuple[int, str]:
    """The line and the separator that give the most known columns, the input among them."""
    best, most = None, (0, 0)
    for (index, line), separator in itertools.product(enumerate(lines[:_LINES_ABOVE_HEADER]), _SEPARATORS):
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        known = set(map(field_of, cells)) - {None}
        # On one line, the separator that gives more cells wins. Between lines, a tie goes to the earlier.
        rank = (len(known), len(cells) if best is None or best[0] == index else 0)
        if "input" in known and rank > most:
            best, most = (index, separator), rank
    if best is None:
        first = next(line for line in lines if line.strip()).strip()
        raise Fault(
            1, f"no header row has a column named input (or prompt, or question). The file starts {first[:60]!r}"
        )
    return best


def _entries(lines: list[str], start: int, separator: str) -> list[Entry]:
    rows = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=True)
    entries, line = [], start + 1
    try:
        header = [cell.strip() for cell in next(rows)]
        without_repeats([(heading, None) for heading in header if heading])
        line = start + rows.line_num + 1
        for row in rows:
            cells = [cell.strip() for cell in row]
            if any(cells) and cells != header:
                entries.append((line, _fields(header, cells, separator)))
            line = start + rows.line_num + 1
    except csv.Error as error:
        raise Fault(line, f'a quote is misplaced or never closed ({error}). Inside quotes, write " twice') from error
    except ValueError as error:
        raise Fault(line, str(error)) from error
    return entries


def _fields(header: list[str], cells: list[str], separator: str) -> dict[str, str]:
    if any(cells[len(header) :]) or (header[-1] == "" and len(cells) >= len(header) and cells[len(header) - 1]):
        raise ValueError(f"this row has more cells than the header. Put quotes round a value that holds {separator!r}")
    return {heading: cell for heading, cell in zip(header, cells, strict=False) if heading}
