"""Types that pydantic builds differently before 2.14. These tests matter most at the lowest bounds."""

import collections
import datetime as dt
from decimal import Decimal
from fractions import Fraction
from typing import Annotated, Generic, NamedTuple, TypeVar

import pytest
from pydantic import AfterValidator, BaseModel, Field, PlainSerializer, computed_field

from core.support import SECRET, read, refusal, shown
from toolbind import ai_function

T = TypeVar("T")


class Public(BaseModel):
    name: str


class Stored(Public):
    password: str = SECRET


class Entry(NamedTuple):
    user: Public
    since: dt.date | int = 0


class Held(NamedTuple, Generic[T]):
    item: T


class Chain(NamedTuple):
    user: Public
    next: "Chain | None" = None


class Team(BaseModel):
    lead: Entry

    @computed_field
    def deputy(self) -> Entry:
        return Entry(ANN)


ANN, NAME = Stored(name="ann"), {"name": "ann"}


@pytest.mark.parametrize(
    ("hint", "value", "expected"),
    [
        (Entry, Entry(ANN), [NAME, 0]),
        (Entry, {"user": ANN, "token": SECRET}, [NAME, 0]),
        (Entry | str, (ANN, 1), [NAME, 1]),
        (Held[Public], Held(ANN), [NAME]),
        (Chain, Chain(ANN, Chain(ANN)), [NAME, [NAME, None]]),
        (Team, Team(lead=Entry(ANN)), {"lead": [NAME, 0], "deputy": [NAME, 0]}),
        (Annotated[int, PlainSerializer(lambda n: Entry(ANN, n), return_type=Entry)], 1, [NAME, 1]),
        (collections.deque[Public], collections.deque([ANN]), [NAME]),
        (collections.OrderedDict[str, Entry], {"a": Entry(ANN)}, {"a": [NAME, 0]}),
        (Fraction, Fraction(1, 3), "1/3"),
        (..., [Fraction(1, 3)], ["1/3"]),
    ],
)
def test_results_show_only_what_is_declared(hint, value, expected):
    assert shown(value, hint) == expected


@pytest.mark.parametrize(
    ("hint", "text", "expected"),
    [
        (Entry, '[{"name": "ann"}, 20300102]', Entry(Public(name="ann"), 20300102)),
        (Held[Annotated[int, AfterValidator(lambda n: n + 1)]], '["1"]', Held(2)),
        (Held[Fraction], "[0.1]", Held(Fraction(1, 10))),
        (collections.deque[dt.date | str], '["86400"]', collections.deque(["86400"])),
        (collections.OrderedDict[str, dt.date | str], '{"a": "86400"}', collections.OrderedDict(a="86400")),
    ],
)
def test_arguments_are_read_by_the_same_rules(hint, text, expected):
    assert repr(read(hint, text)) == repr(expected)


@pytest.mark.parametrize(
    ("hint", "text"),
    [
        (Held[int], "[true]"),
        (Entry, '[{"name": "ann", "password": "x"}]'),
        (Fraction, '"1/0"'),
        (Fraction, "true"),
        (Annotated[Fraction, Field(gt=0)], '"-1/2"'),
        (collections.deque[int], "[true]"),
        (collections.Counter[int], '{"1": 1, "1.0": 1}'),
    ],
)
def test_guesses_are_refused(hint, text):
    assert "value" in refusal(hint, text)


def test_a_decimal_has_one_schema_which_its_results_fit():
    @ai_function
    def rounded(amount: Annotated[Decimal, Field(decimal_places=2)]) -> Decimal:
        return amount.normalize()

    assert rounded.invoke({"amount": "1000"}) == "1E+3"
    assert rounded.return_json_schema == {"type": "string"}
    assert rounded.json_schema["properties"]["amount"]["anyOf"][1]["pattern"] == "^-?[0-9]+([.][0-9]+)?$"
