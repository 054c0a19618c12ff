"""Argument text to JSON data, refusing whatever JSON parsers usually let through."""

import json
from typing import Any, Self

import jiter

from .._data.errors import ArgumentError
from .._types.options import SerializerOptions


class ExactFloat(float):
    """A number that remembers how it was written, so that a `Decimal` needn't pass through a float."""

    __slots__ = ("text",)
    text: str

    def __new__(cls, text: str | float) -> Self:
        number = super().__new__(cls, text)
        number.text = str(text)
        return number


def parse(text: str, exact: bool = False) -> Any:
    """Raises `ValueError` for broken JSON, duplicate keys, NaN and the like."""
    data = jiter.from_json(text.encode(), catch_duplicate_keys=True, allow_inf_nan=False)
    return json.loads(text, parse_float=ExactFloat) if exact else data


def parse_arguments(text: str, options: SerializerOptions, exact: bool) -> dict[str, Any]:
    limit = options.max_argument_bytes
    if len(text) > limit or (len(text) * 4 > limit and len(text.encode(errors="replace")) > limit):
        raise ArgumentError(f"The arguments are too large: the limit is {limit:,} bytes.")
    try:
        data = parse(text, exact)
    except UnicodeEncodeError:
        raise ArgumentError("The arguments hold half of a Unicode surrogate pair.") from None
    except ValueError as error:
        if not text.strip():
            return {}
        if str(error).startswith("recursion limit"):
            raise too_deep(options) from None
        if str(error).startswith("Detected duplicate key"):  # its name isn't repeated: it may be a hidden one
            where = str(error).rpartition(" at ")[2]
            raise ArgumentError(f"The arguments have a duplicate key at {where}. Send each key once.") from None
        raise ArgumentError(f"The arguments are not valid JSON: {error}. Send one whole JSON object.") from None
    if not isinstance(data, dict):
        raise ArgumentError('The arguments must be a JSON object, such as {"name": "value"}.')
    return data


def too_deep(options: SerializerOptions) -> ArgumentError:
    return ArgumentError(f"The arguments are nested too deeply: the limit is {options.max_depth} levels.")
