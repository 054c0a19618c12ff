"""What becomes of a return value."""

import collections
import dataclasses
import datetime as dt
import enum
import json
import sqlite3
import types
from collections.abc import AsyncIterator, Awaitable, Coroutine, Iterable, Iterator, Mapping, Sequence, ValuesView
from decimal import Decimal
from pathlib import PurePosixPath
from typing import Annotated, Any, Generic, Literal, NamedTuple, TypedDict, TypeVar

import numpy as np
import pydantic
import pytest
from pydantic import BaseModel, Field, PlainSerializer, SecretStr, computed_field, field_serializer

from core.support import SECRET, call, giving, read, shown, withheld
from toolbind import (
    AIContent,
    CancellationToken,
    DataContent,
    ResultError,
    TextContent,
    ToolError,
    Toolset,
    ai_function,
)

T = TypeVar("T")
NAN = float("nan")


class Public(BaseModel):
    name: str


class Stored(Public):
    password: str


@dataclasses.dataclass
class Plain:
    name: str


@dataclasses.dataclass
class PlainStored(Plain):
    password: str


@dataclasses.dataclass
class Login:
    name: str
    token: Annotated[str, Field(exclude=True)]


class Account(BaseModel):
    name: str
    token: str = Field(exclude=True)


class Named(TypedDict):
    name: str


class Box(BaseModel, Generic[T]):
    item: T


@dataclasses.dataclass
class Bag(Generic[T]):
    item: T


class Row(NamedTuple):
    user: Public


class Colour(enum.Enum):
    RED = "red"


class Shout(enum.StrEnum):
    HI = "hi"


class Computed(BaseModel):
    day: dt.date

    @computed_field
    def year(self) -> int:
        return self.day.year

    @field_serializer("day")
    def short(self, day):
        return day.strftime("%d.%m.")


Masked = Annotated[str, PlainSerializer(lambda text: "***")]
WRITTEN = [
    (None, None, "null"),
    (bool, True, "true"),
    (int, 2**70, str(2**70)),
    (str, 'a "b"', 'a "b"'),
    (str, "a\ud83d", r"a\ud83d"),
    (list[str], ["東京", "a\ud83d"], r'["東京","a\ud83d"]'),
    (Shout, Shout.HI, "hi"),
    (list[Colour], [Colour.RED], '["red"]'),
    (list[Decimal], [Decimal("1234567890123456789.01")], '["1234567890123456789.01"]'),
    (list[dt.timedelta], [dt.timedelta(hours=1)], '["PT1H"]'),
    (list[PurePosixPath], [PurePosixPath("a")], '["a"]'),
    (dict[dt.date, int], {dt.date(2030, 1, 2): 1}, '{"2030-01-02":1}'),
    (list[bytes], [b"\xff\xfe"], '["//4="]'),
    (Box[bytes], Box[bytes](item=b"\xff\xfe"), '{"item":"//4="}'),
    (float, NAN, '"NaN"'),
    (dict[str, float], {"a": NAN, "b": -float("inf")}, '{"a":"NaN","b":"-Infinity"}'),
    (Box[float], Box[float](item=NAN), '{"item":"NaN"}'),
    (list[Box[float] | int], [Box[float](item=NAN), 1], '[{"item":"NaN"},1]'),
    (Box[Any], Box[Any](item=[NAN, b"\xff"]), '{"item":["NaN","/w=="]}'),
    (Bag[float], Bag(NAN), '{"item":"NaN"}'),
    (Computed, Computed(day=dt.date(2030, 1, 2)), '{"day":"02.01.","year":2030}'),
    (pydantic.RootModel[list[int]], pydantic.RootModel[list[int]]([1]), "[1]"),
    (Box[pydantic.Json], Box[pydantic.Json](item='{"a": [1]}'), '{"item":{"a":[1]}}'),
    (set[int], {1}, "[1]"),
    (tuple[int, str], (1, "a"), '[1,"a"]'),
    (Sequence[int], range(3), "[0,1,2]"),
    (list[str], {"a": 1}.keys(), '["a"]'),
    (collections.deque[int], collections.deque([1]), "[1]"),
    (collections.Counter[str], collections.Counter("aa"), '{"a":2}'),
    (Mapping[str, int], types.MappingProxyType({"a": 1}), '{"a":1}'),
    (dict[str, list[int]], {"a": range(2)}, '{"a":[0,1]}'),
    (list[SecretStr], [SecretStr(SECRET)], '["**********"]'),
    (dict, {"type": "image", "data": "x"}, '{"type":"image","data":"x"}'),
    (Literal["a"] | None, None, "null"),
]


@pytest.mark.parametrize("is_declared", [True, False])
@pytest.mark.parametrize(("hint", "value", "text"), WRITTEN, ids=ascii)
def test_a_result_is_compact_json(hint, value, text, is_declared):
    tool = giving(value, hint if is_declared else ...)
    assert tool.invoke_json("") == text
    assert tool.invoke() == (text if isinstance(value, str) else json.loads(text))


STORED = Stored(name="a", password=SECRET)
NARROWED = [
    (Public, STORED),
    (Plain, PlainStored("a", SECRET)),
    (Named, {"name": "a", "password": SECRET}),
    (Account, Account(name="a", token=SECRET)),
    (Login, Login("a", SECRET)),
    (Any, Login("a", SECRET)),
    (Public, {"name": "a", "password": SECRET}),
    (Named, STORED),
    (Public, Account(name="a", token=SECRET)),
]
CONTAINERS = {
    "bare": (lambda t: t, lambda v: v, "%s"),
    "optional": (lambda t: t | None, lambda v: v, "%s"),
    "union": (lambda t: str | t | list[t], lambda v: v, "%s"),
    "annotated": (lambda t: Annotated[t, "doc"], lambda v: v, "%s"),
    "list": (lambda t: list[t], lambda v: [v], "[%s]"),
    "list with a misfit": (lambda t: list[t], lambda v: [v, 1], "[%s,1]"),
    "list of optionals": (lambda t: list[t | None], lambda v: [v, None], "[%s,null]"),
    "tuple for a list": (lambda t: list[t], lambda v: (v,), "[%s]"),
    "list for a tuple": (lambda t: tuple[t, int], lambda v: [v, 1], "[%s,1]"),
    "longer tuple": (lambda t: tuple[t, int], lambda v: (v, 1, 2), "[%s,1,2]"),
    "sequence": (lambda t: Sequence[t], lambda v: collections.deque([v]), "[%s]"),
    "iterator": (lambda t: Iterator[t], lambda v: iter([v]), "[%s]"),
    "union of lists": (lambda t: list[float] | list[t], lambda v: [v], "[%s]"),
    "mapping": (lambda t: Mapping[str, t], lambda v: types.MappingProxyType({"k": v}), '{"k":%s}'),
    "dict with a misfit": (lambda t: dict[str, t], lambda v: {"k": v, "n": 1}, '{"k":%s,"n":1}'),
    "nested generator": (lambda t: dict[str, Iterable[t]], lambda v: {"k": iter([v])}, '{"k":[%s]}'),
    "dataclass": (lambda t: Bag[list[t]], lambda v: Bag([v]), '{"item":[%s]}'),
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(("hint", "value"), NARROWED, ids=lambda each: getattr(each, "__name__", ""))
def test_nothing_hidden_is_shown(hint, value, container):
    declare, wrap, text = CONTAINERS[container]
    assert giving(wrap(value), declare(hint)).invoke_json("") == text % '{"name":"a"}'


@pytest.mark.parametrize(
    ("hint", "value"),
    [
        (Box[Public], Box[Public](item=STORED)),
        (Bag[Public], Bag(STORED)),
        (Bag[Public | None], Bag(Login("a", SECRET))),
        (collections.defaultdict[str, Public], collections.defaultdict(list, a=STORED)),
        (collections.defaultdict[str, Public], {"a": STORED}),
        (collections.ChainMap[str, Public], collections.ChainMap({"a": STORED})),
        (collections.UserList[Public] | None, collections.UserList([STORED])),
        (ValuesView[Public], {"a": STORED}.values()),
        (Annotated[Awaitable[Public], "doc"] | None, STORED),
        (pydantic.Secret[str], pydantic.Secret[str](SECRET)),
        (Row, Row(STORED)),
        (Row, (STORED,)),
        (Masked, SECRET),
        (list[Masked], (SECRET,)),
        (Annotated[PurePosixPath, PlainSerializer(lambda path: path.name)], PurePosixPath(SECRET, "a")),
        (Bag[SecretStr], Bag(SecretStr(SECRET))),
        (Named | Public, {"name": "a", "password": SECRET}),
        (Public | sqlite3.Connection, STORED),
        (Any, Box[Any](item=Login("a", SECRET))),
        (dict[str, Any], {"rows": [{"login": Login("a", SECRET)}]}),
    ],
)
def test_more_ways_to_hide(hint, value):
    assert SECRET not in giving(value, hint).invoke_json("")


@pytest.mark.parametrize(
    ("hint", "value", "text"),
    [
        (Public, "No such user.", "No such user."),
        (list[Public], [404, None], "[404,null]"),
        (None, [1], "[1]"),
        (int, "text", "text"),
        (str, Public(name="a"), '{"name":"a"}'),
        (list[int], [Login("a", SECRET)], '[{"name":"a"}]'),
        (Bag[list[Public]], Bag(None), '{"item":null}'),
        (Bag[dict[str, Public]], Bag(1), '{"item":1}'),
        (Bag[list[int]], Bag(range(2)), '{"item":[0,1]}'),
        (dict[str, str], {"a": b"\xff\xfe"}, '{"a":"//4="}'),
        (dt.date, dt.datetime(2030, 1, 2, 3), '"2030-01-02T03:00:00"'),
        (TextContent, {"a": 1}, '{"a":1}'),
    ],
    ids=repr,
)
def test_a_misfit_goes_by_its_own_type(hint, value, text):
    assert giving(value, hint).invoke_json("") == text


def test_database_rows_are_objects():
    connection = sqlite3.connect(":memory:")
    connection.row_factory = sqlite3.Row
    assert giving(connection.execute("select 1 as n")).invoke() == [{"n": 1}]
    connection.close()


def test_numpy_values_are_plain_numbers():

    value = {"n": np.int64(1), "ok": np.bool_(True), "grid": np.eye(2), "mean": np.float64("nan")}
    assert giving(value).invoke() == {"n": 1, "ok": True, "grid": [[1, 0], [0, 1]], "mean": "NaN"}
    assert giving(Bag(np.int64(1)), Bag[int]).invoke() == {"item": 1}


def test_exclude_none():
    assert giving([Box(item=None), Bag(None)], exclude_none=True).invoke() == [{}, {}]
    assert "required" not in giving(None, Box[int | None], exclude_none=True).return_json_schema


async def test_generators_become_lists_and_their_errors_are_the_functions():
    def numbers(fail: bool) -> Iterator[int]:
        yield from range(5)
        if fail:
            raise ToolError("no more")

    async def anumbers(fail: bool) -> AsyncIterator[int]:
        for number in numbers(fail):
            yield number

    def nested(fail: bool) -> dict[str, Any]:
        return {"all": numbers(fail)}

    for function, text in (numbers, "[0,1,2,3,4]"), (anumbers, "[0,1,2,3,4]"), (nested, '{"all":[0,1,2,3,4]}'):
        tool = ai_function(function)
        assert tool.invoke_json('{"fail": false}') == await tool.ainvoke_json('{"fail": false}') == text
        with pytest.raises(ResultError if function is nested else ToolError):
            tool.invoke({"fail": True})


CYCLE = []
CYCLE.append(CYCLE)


@pytest.mark.parametrize("hint", [..., list[int], Public])
@pytest.mark.parametrize("value", [object(), [object()], {object(): 1}, CYCLE, dict])
def test_what_has_no_json_form_is_a_result_error(value, hint):
    with pytest.raises(ResultError):
        giving(value, hint).invoke_json("")
    with pytest.raises(ResultError):
        giving(iter([value]), hint).invoke_json("")


@pytest.mark.parametrize(
    "value", ["é" * 51, ["x" * 101], TextContent("x" * 101), iter("x" * 99), {"a": iter("x" * 99)}]
)
def test_a_large_result_is_a_result_error(value):
    with pytest.raises(ResultError, match="larger than the limit of 100 bytes"):
        giving(value, max_result_bytes=100).invoke()


TEXT, IMAGE = TextContent("hi"), DataContent(b"\x89PNG", "image/png")


@pytest.mark.parametrize(
    ("hint", "value"),
    [
        (AIContent, TEXT),
        (DataContent, IMAGE),
        (list[AIContent], [TEXT, IMAGE]),
        (list[AIContent], []),
        (Iterable[TextContent], collections.deque([TEXT])),
        (tuple[TextContent, DataContent], (TEXT, IMAGE)),
        (Annotated[DataContent, "doc"] | str, IMAGE),
        (..., IMAGE),
        (Any, [TEXT]),
        (Any | None, TEXT),
        (object, TEXT),
        (Annotated[Any, "doc"], TEXT),
    ],
    ids=repr,
)
async def test_content_is_returned_as_it_is(hint, value):
    tool = giving(value, hint)
    assert tool.invoke() is tool.invoke_json("") is await tool.ainvoke() is value
    assert Toolset([tool]).call([call("probe")])[0].result == (value if isinstance(value, AIContent) else list(value))


def test_a_generator_of_content_is_run_to_a_list():
    async def stream() -> AsyncIterator[AIContent]:
        yield IMAGE

    assert giving(iter([TEXT, IMAGE]), Iterator[AIContent]).invoke() == [TEXT, IMAGE]
    assert ai_function(stream).invoke()[0] is IMAGE
    assert giving(["hi", IMAGE]).invoke() == [TEXT, IMAGE]


def test_the_declared_type_decides_what_is_content():
    assert giving([TEXT], list[dict]).invoke() == [{"kind": "text", "text": "hi"}]
    assert giving(TEXT, int).invoke() == {"kind": "text", "text": "hi"}
    assert giving({"a": 1}, DataContent | dict).invoke_json("") == '{"a":1}'
    assert giving([], list[str] | DataContent).invoke_json("") == giving([]).invoke_json("") == "[]"


@pytest.mark.parametrize("hook_is_async", [False, True])
@pytest.mark.parametrize(
    ("hint", "declared"),
    [(None, None), (Public, Public), (Awaitable[int], int), (Coroutine[Any, Any, None], None), (TextContent,) * 2],
)
async def test_marshal_result_replaces_serialization(hint, declared, hook_is_async):
    def hook(*given):
        return given

    async def ahook(*given):
        return given

    def f() -> hint:
        return STORED

    async def af() -> hint:
        return STORED

    token = CancellationToken()
    for function in f, af:
        tool = ai_function(function, marshal_result=ahook if hook_is_async else hook)
        assert tool.invoke(None, token) == (STORED, declared, token)
        assert (await tool.ainvoke())[0] is STORED


def test_what_marshal_result_gives_is_serialized_where_text_is_due():
    tool = ai_function(lambda: 1, name="f", marshal_result=lambda result, *_: {"wrapped": result})
    assert tool.invoke_json("") == Toolset([tool]).call([call("f")])[0].text == '{"wrapped":1}'


class Listing(BaseModel, Generic[T]):
    items: list[T]


@dataclasses.dataclass
class Parcel(Generic[T]):
    items: list[T]


@pytest.mark.parametrize(
    ("hint", "cls"),
    [
        (Listing[Public], Listing),
        (Listing[Public], Listing[Stored]),
        (Listing[Public] | None, Listing),
        (Listing[Plain] | Listing[Public], Listing),
        (Parcel[Plain] | Parcel[Public], Parcel),
    ],
)
def test_a_generic_class_is_narrowed_by_its_declared_arguments(hint, cls):
    assert giving(cls(items=[Stored(name="a", password=SECRET)]), hint).invoke() == {"items": [{"name": "a"}]}


@pytest.mark.parametrize("hint", [..., list[dict[str, int]]])
def test_half_a_surrogate_pair_in_a_key_is_escaped(hint):
    assert giving([{"a\ud83d": 1}], hint).invoke() == [{"a\\ud83d": 1}]


def test_an_integer_that_python_will_not_read_back_is_a_result_error():
    with pytest.raises(ResultError):
        giving(10**5000).invoke()


def test_the_defaults_of_fields_leak_nothing_into_schemas():
    class Settings(BaseModel):
        key: str = Field(SECRET, exclude=True)
        owner: Public = Stored(name="a", password=SECRET)
        guests: list[Public] = [Public(name="b")]

    def save(settings: Settings) -> Settings: ...

    tool = ai_function(save)
    assert SECRET not in json.dumps([tool.json_schema, tool.return_json_schema])
    assert tool.return_json_schema["properties"]["guests"]["default"] == [{"name": "b"}]


class Folder(BaseModel):
    name: str
    below: "list[Folder]" = []


class Vault(Folder):
    key: str = "made-up-key"


def test_a_recursive_type_is_narrowed_at_every_level_and_refuses_a_cycle():
    def tree(leaf):
        return Folder(name="a", below=[Folder(name="b", below=[leaf(name="c")])])

    assert giving(tree(Vault), Folder).invoke() == giving(tree(Folder), Folder).invoke() == tree(Folder).model_dump()
    cycle = Folder(name="a")
    cycle.below += [cycle, cycle]
    with pytest.raises(ResultError, match="refers to itself"):
        giving(cycle, Folder).invoke()
    deep = Folder(name="a")
    for _ in range(100):
        deep = Folder(name="a", below=[deep])
    assert giving(deep, Folder).invoke_json("{}").count("name") == 101


@pytest.mark.parametrize(
    ("kind", "given", "text"),
    [
        (pydantic.HttpUrl, "https://example.com/a", "https://example.com/a"),
        (pydantic.PostgresDsn, "postgres://a,b/shop", "postgres://a,b/shop"),
        (pydantic.Base64Bytes, "aGk=", "aGk="),
        (pydantic.Base64UrlBytes, "__4=", "__4="),
        (dt.timedelta, "P364DT1H", "P364DT1H"),
        (dt.timedelta, "P365D", "P365D"),
        (dt.timedelta, "-P400DT1H0.5S", "-P400DT1H0.5S"),
    ],
)
def test_a_value_goes_out_as_a_model_could_send_it_back(kind, given, text):
    cls = pydantic.create_model("Holder", value=kind)
    holder = cls(value=given)
    assert shown(holder, cls) == shown(holder) == shown(dict(holder), cls | Public) == {"value": text}
    assert shown([holder.value], list[kind]) == shown([holder.value], list[kind | Public]) == [text]
    assert read(kind, json.dumps(text)) == holder.value


def test_a_url_is_a_string_wherever_it_stands():
    url = pydantic.HttpUrl("https://example.com/")
    assert shown({"name": url}) == shown({"name": url}, Public) == {"name": "https://example.com/"}


def test_a_long_duration_is_a_default_in_days():
    class Policy(BaseModel):
        keep: dt.timedelta = dt.timedelta(days=730)

    @ai_function
    def archive(policy: Policy, after: dt.timedelta = dt.timedelta(days=365)): ...

    properties = archive.json_schema["properties"]
    assert (properties["policy"]["properties"]["keep"]["default"], properties["after"]["default"]) == ("P730D", "P365D")


def test_a_class_keeps_its_own_encoding_of_durations():
    class Job(BaseModel, ser_json_timedelta="float"):
        took: list[dt.timedelta]

    assert shown(Job(took=[dt.timedelta(days=365), dt.timedelta(seconds=1)]), Job) == {"took": [31_536_000, 1]}


@dataclasses.dataclass
class Invoice:
    net: int
    total: int = dataclasses.field(init=False)
    payer: Public = dataclasses.field(init=False)
    number: int = dataclasses.field(init=False)
    previous: "Invoice" = dataclasses.field(init=False)
    token: Annotated[str, Field(exclude=True)] = dataclasses.field(init=False)
    signature: str = dataclasses.field(init=False, repr=False)
    _key: str = dataclasses.field(init=False)

    def __post_init__(self):
        self.total, self.payer, self.previous = self.net * 2, STORED, self
        self.token = self.signature = self._key = SECRET


def test_a_dataclass_shows_the_public_fields_that_it_sets_after_init():
    expected = {"net": 2, "total": 4, "payer": {"name": "a"}}
    assert shown(Invoice(2), Invoice) == shown(Invoice(2)) == expected
    assert shown([{"net": 2, "number": 7}], list[Invoice]) == [expected | {"number": 7}]
    assert list(giving(None, Invoice).return_json_schema["properties"]) == ["net", "total", "payer", "number"]


def test_a_default_never_stands_in_for_a_property_that_fails():
    class Summary(BaseModel):
        name: str
        balance: int = 0

    class Customer:
        name = "a"

    class Broken(Customer):
        @property
        def balance(self):
            return self.acount.total

    assert shown(Customer(), Summary) == {"name": "a", "balance": 0}
    assert "'balance'" in withheld(Broken(), Summary)


def test_an_awaitable_that_gives_itself_is_awaited_once():
    class Row:
        """As Tortoise ORM's rows are."""

        name, awaited = "a", 0

        def __await__(self):
            self.awaited += 1
            assert self.awaited == 1
            yield from ()
            return self

    assert shown(Row(), Public) == {"name": "a"}


class Card(BaseModel):
    number: str
    kind: str = "visa"

    @pydantic.field_validator("number")
    @classmethod
    def mask(cls, number):
        return "*" + number[-4:] * (len(number) > 5)


@pytest.mark.parametrize("declared", [list[Card], Sequence[Card], tuple[Card, ...]], ids=str)
@pytest.mark.parametrize("collection", [list, tuple, collections.UserList])
@pytest.mark.parametrize("row", [dict, types.SimpleNamespace])
def test_a_computed_field_reads_nested_rows_as_their_declared_type(declared, collection, row):
    class Wallet(BaseModel):
        main: Card | None
        cards: declared

        @computed_field
        def labels(self) -> list[str]:
            return [f"{card.kind} {card.number}" for card in (self.main, *self.cards)]

    card = {"number": "*1234", "kind": "visa"}
    wallet = row(main=row(number=SECRET), cards=collection([row(number=SECRET)]))
    assert shown(wallet, Wallet) == {"main": card, "cards": [card], "labels": ["visa *1234"] * 2}


@pytest.mark.parametrize("stored", [STORED.model_dump_json(), STORED.model_dump(), STORED])
def test_a_json_column_is_narrowed(stored):
    class Event(BaseModel):
        user: pydantic.Json[Public]
        by: pydantic.Json[Public] | None = None

    assert shown({"user": stored, "by": stored}, Event) == {"user": {"name": "a"}, "by": {"name": "a"}}
