"""Durations as ISO 8601 text that a model can send back."""

import datetime as dt

import pydantic_core

_YEAR = dt.timedelta(days=365)


def without_years(duration: dt.timedelta) -> dt.timedelta | str:
    """A long `duration` as text in days, and any other as it is.

    pydantic would write 365 days as `P1Y`. A year has no fixed length, so arguments refuse that.
    """
    if -_YEAR < duration < _YEAR:
        return duration
    sign = "-" if duration.days < 0 else ""
    days, rest = divmod(abs(duration), dt.timedelta(days=1))
    time = pydantic_core.to_jsonable_python(rest).removeprefix("P") if rest else ""
    return f"{sign}P{days}D{time}"
