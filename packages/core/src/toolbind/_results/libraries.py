"""Values of pandas, NumPy and their like as ordinary ones. Whoever has such a value has imported its library."""

import sys
from typing import Any

from .values import as_dict

_CONVERSIONS = [
    ("polars", "DataFrame", "to_dicts"),
    ("polars", "Series", "to_list"),
    ("pyarrow", "Table", "to_pylist"),
    ("django.db.models.manager", "BaseManager", "all"),  # what a to-many field of a row holds
]
_BUILT_IN = frozenset({dict, list, tuple, set, str, int, float, bool, type(None)})


def to_builtin(value: Any) -> Any:
    """`value` in Python's own types at its outermost level, if it is a table, an array or a lazy string."""
    cls = type(value)
    if cls in _BUILT_IN or hasattr(cls, "__pydantic_serializer__"):
        return value
    if (pandas := sys.modules.get("pandas")) and (converted := _from_pandas(pandas, value)) is not value:
        return converted
    if (numpy := sys.modules.get("numpy")) and isinstance(value, numpy.ndarray | numpy.generic):
        return _from_numpy(numpy, value)
    for library, name, method in _CONVERSIONS:
        if isinstance(value, getattr(sys.modules.get(library), name, ())):
            as_dict([(column, None) for column in getattr(value, "column_names", ())])  # refuses repeated names
            return getattr(value, method)()
    if hasattr(cls, "__array__") and hasattr(cls, "tolist") and not hasattr(cls, "keys"):  # an index, or a tensor
        return value.tolist()
    if hasattr(cls, "casefold") and not isinstance(value, str):
        return str(value)
    return value


def _from_pandas(pandas: Any, value: Any) -> Any:
    if value is pandas.NaT or value is pandas.NA:
        return None
    if isinstance(value, pandas.DataFrame):
        return _records(pandas, value)
    if isinstance(value, pandas.Series) and value.hasnans:
        return value.astype(object).where(value.notna(), None)
    if isinstance(value, pandas.Timestamp) and not value.nanosecond:
        return value.to_pydatetime()
    if isinstance(value, pandas.Timedelta) and not value.nanoseconds:
        return value.to_pytimedelta()
    if isinstance(value, pandas.Timestamp | pandas.Timedelta):  # Python's own types would lose the nanoseconds
        return value.isoformat()
    if isinstance(value, pandas.Period | pandas.Interval):
        return str(value)
    return value


def _records(pandas: Any, frame: Any) -> list[dict[Any, Any]]:
    """A row each. The index gives columns too, unless it only numbers the rows or repeats a column."""
    columns = list(frame.items())
    levels = []
    for place, name in enumerate(frame.index.names):
        level = frame.index.get_level_values(place)
        if name is None:
            if frame.index.nlevels == 1 and level.dtype.kind in "iu":
                continue
            name = "index" if frame.index.nlevels == 1 else f"level_{place}"
        if not any(name == label and level.equals(pandas.Index(column)) for label, column in columns):
            levels.append((name, level))
    table = as_dict([(label, _cells(column)) for label, column in levels + columns])
    return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]


def _cells(column: Any) -> list[Any]:
    return [None if missing else cell for cell, missing in zip(column.tolist(), column.isna().tolist(), strict=True)]


def _from_numpy(numpy: Any, value: Any) -> Any:
    if value is numpy.ma.masked:
        return None
    is_time = value.dtype.kind in "Mm"
    if not is_time and not value.dtype.names:
        return value.tolist()
    if value.ndim:
        return list(value)
    if not is_time:
        return {name: value[name] for name in value.dtype.names}
    if numpy.isnat(value):
        return None
    if not isinstance(item := value.item(), int):
        return item
    # `item` gives a bare count for what Python's own types can't hold, such as nanoseconds.
    unit, _ = numpy.datetime_data(value.dtype)
    if value.dtype.kind == "m" and unit in ("Y", "M"):
        return f"P{item}{unit}"
    coarse = value.astype(f"{value.dtype.kind}8[us]")
    if coarse == value and not isinstance(coarse.item(), int):
        return coarse.item()
    if value.dtype.kind == "M":
        return str(value)
    return f"{'-' if item < 0 else ''}PT{abs(value) / numpy.timedelta64(1, 's'):.9f}S"
