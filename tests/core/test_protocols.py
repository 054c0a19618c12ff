"""A `Protocol` that names attributes is an allow-list, as a model is."""

import dataclasses
import functools
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, ClassVar, Protocol, Self, TypeVar, runtime_checkable

import pytest
from pydantic import BaseModel, ConfigDict, Field
from typing_extensions import TypeAliasType

from core.support import SECRET, giving, shown, withheld
from toolbind import ResultError

T = TypeVar("T")
ANN = {"name": "ann"}


class Named(Protocol):
    name: str


@runtime_checkable
class Checked(Protocol):
    name: str


class ReadOnly(Protocol):
    table: ClassVar[str]
    on_change: Callable[[], None]
    _password: str

    @property
    def name(self) -> str: ...

    def password(self) -> str: ...


class Cached(Protocol):
    @functools.cached_property
    def name(self) -> str: ...


class Holds(Protocol[T]):
    item: T


class HoldsNamed(Holds[Named], Protocol):
    pass


class Chain(Named, Protocol):
    boss: "Chain | None"
    peers: Sequence[Self]


class Greets(Protocol):
    def greet(self) -> str: ...


class Stored(BaseModel):
    name: str = "ann"
    password: str = SECRET


@dataclasses.dataclass
class Row:
    name: str = "ann"
    password: str = SECRET


class Team(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True)
    lead: Checked


@dataclasses.dataclass
class Pair:
    lead: Checked


Bound = TypeVar("Bound", bound=Named)
USERS = [Stored(), Row(), Stored().model_dump(), types.SimpleNamespace(name="ann", password=SECRET)]
Alias = TypeAliasType("Alias", Named)


@pytest.mark.parametrize("user", USERS, ids=lambda user: type(user).__name__)
@pytest.mark.parametrize(
    "hint", [Named, Checked, ReadOnly, Cached, Named | None, Named | str, Annotated[Named, "x"], Bound, Alias]
)
def test_only_its_attributes_go_out(hint, user):
    assert shown(user, hint) == ANN
    assert shown([user], list[hint]) == shown(iter([user]), Iterator[hint]) == [ANN]
    assert shown({"item": user}, dict[str, hint]) == shown({"item": user, "more": 1}, Holds[hint]) == {"item": ANN}


def test_it_may_be_a_field_of_a_record():
    assert shown(Team(lead=Stored()), Team) == shown(Team(lead=Row()), ...) == {"lead": ANN}
    assert shown(Pair(Stored()), Pair) == shown(Pair(Row()), ...) == {"lead": ANN}


def test_as_a_field_it_must_be_runtime_checkable():
    unchecked = dataclasses.make_dataclass("Unchecked", [("lead", Named)])
    assert "needs @runtime_checkable" in withheld(unchecked(Row()), unchecked)


def test_it_may_be_an_alias_or_a_base_with_arguments():
    assert shown([Row()], TypeAliasType("Many", list[Named])) == [ANN]
    assert shown({"item": Row()}, HoldsNamed) == {"item": ANN}


def test_it_may_refer_to_itself():
    boss = types.SimpleNamespace(name="bob", password=SECRET, boss=None, peers=[])
    clerk = types.SimpleNamespace(name="ann", password=SECRET, boss=boss, peers=[boss])
    bob = {"name": "bob", "boss": None, "peers": []}
    assert shown(clerk, Chain) == {"name": "ann", "boss": bob, "peers": [bob]}


def test_a_value_without_its_attributes_is_refused():
    with pytest.raises(ResultError, match="can't be written as Named: it has no 'name'"):
        shown({"password": SECRET}, Named)


def test_what_the_value_excludes_is_not_shown():
    class Private(BaseModel):
        name: str = Field(SECRET, exclude=True)

    assert shown(Private(), Named) == {}


def test_one_with_only_methods_names_no_fields():
    assert shown(Row(), Greets) == dataclasses.asdict(Row())


def test_the_return_schema_lists_its_attributes():
    schema = giving(Row(), ReadOnly).return_json_schema
    assert (schema["properties"], schema["required"]) == ({"name": {"type": "string"}}, ["name"])
