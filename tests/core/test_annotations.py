"""Annotations that are strings at run time, and what a tool keeps alive."""

from __future__ import annotations

import dataclasses
import datetime as dt
import enum
import gc
import sqlite3
import sys
import weakref
from typing import TYPE_CHECKING, Annotated, NotRequired, TypedDict

import pytest
from pydantic import BaseModel, Field

from core.support import SECRET, call, logged, python
from toolbind import DefinitionError, FromContext, Toolset, ai_function

if TYPE_CHECKING:
    from collections.abc import Sequence
    from decimal import Decimal


@ai_function
def early(item: Later) -> Later:
    return item


class Later(BaseModel):
    name: str


class Stored(Later):
    password: str


class Address(TypedDict):
    floor: NotRequired[int]
    next: NotRequired[Address]


class Calendar:
    class View(enum.Enum):
        WEEK = "week"

    @ai_function
    def list(self, view: View, days: list[dt.date]) -> str:
        return f"{view} {days[0].year}"


def test_a_later_class_resolves_on_first_use():
    assert early.invoke({"item": {"name": "a"}}) == {"name": "a"}
    assert early.return_json_schema["required"] == ["name"]


def test_names_come_from_the_class_but_a_method_hides_no_type():
    assert Calendar().list.invoke({"view": "week", "days": ["2030-01-02"]}) == "View.WEEK 2030"


def test_names_come_from_the_closure_under_a_decorator():
    def make():
        class Size(enum.Enum):
            BIG = "big"

        @logged
        def order(size: Size) -> bool:
            return size is Size.BIG

        return order

    assert ai_function(make()).invoke({"size": "big"}) is True


def test_local_types_resolve_and_the_hook_is_asked_once():
    asked = []

    @ai_function(configure_parameter_binding=lambda parameter: asked.append(parameter.annotation))
    def paint(coats: int, colour: Colour) -> str:
        return colour.name

    class Colour(enum.Enum):
        RED = "red"

    assert paint.invoke({"coats": 1, "colour": "red"}) == "RED"
    assert asked == [int, Colour]


def test_a_local_dataclass_may_name_other_local_types():
    class Size(enum.Enum):
        BIG = "big"

    @dataclasses.dataclass
    class Cup:
        size: Size

    class Tray(TypedDict):
        cups: list[Cup]

    @ai_function
    def serve(tray: Tray) -> Cup:
        return tray["cups"][0]

    assert serve.invoke({"tray": {"cups": [{"size": "big"}]}}) == {"size": "big"}


def test_a_quoted_typed_dict_keeps_its_optional_keys():
    @ai_function
    def send(to: Address) -> Address:
        return to

    assert send.invoke({"to": {"next": {"floor": "1"}}}) == {"next": {"floor": 1}}


def test_an_unresolvable_parameter_is_named_on_joining_a_toolset():
    @ai_function
    def pay(amount: Decimal): ...

    with pytest.raises(DefinitionError, match="'amount'.*Decimal.*TYPE_CHECKING"):
        Toolset([pay])


def test_a_context_parameter_needs_no_type():
    def pay(limit: FromContext[Decimal]) -> int:
        return limit

    assert ai_function(pay).invoke_json("", context={"limit": 1}) == "1"


def test_an_unresolvable_return_type_costs_only_the_schema():
    @ai_function
    def users() -> Sequence[Later]:
        return [Stored(name="a", password=SECRET)]

    assert (users.return_json_schema, users.invoke()) == (None, [{"name": "a"}])


def test_a_result_dataclass_with_an_unresolvable_field_keeps_its_exclusions():
    @dataclasses.dataclass
    class Row:
        total: Decimal
        token: Annotated[str, Field(exclude=True)]

    @ai_function
    def row() -> Row:
        return Row(1, SECRET)

    assert row.invoke() == {"total": 1}


def test_other_faults_name_the_parameter_and_a_fix():
    def query(db: sqlite3.Connection): ...
    def broken(n: dt.nothing): ...
    def nested(users: list[FromContext[str]]): ...

    for function, words in (query, "'db'.*FromServices"), (broken, "'n'"), (nested, "'users'.*of its own"):
        with pytest.raises(DefinitionError, match=words):
            ai_function(function)


@pytest.mark.parametrize("how", ["decorated", "bound", "target", "closure"])
def test_nothing_keeps_a_dropped_instance_or_function_alive(how):
    class Owner:
        @ai_function
        def decorated(self, n: int) -> Decimal:
            return n

        def bound(self, n: int) -> Decimal:
            return n

    def closure(n: int) -> int:
        return n

    owner = closure if how == "closure" else Owner()
    tool = ai_function(Owner.bound, target=owner) if how == "target" else ai_function(getattr(owner, how, owner))
    assert Toolset([tool]).call([call(tool.name, n=1)])[0].result == 1
    reference = weakref.ref(owner)
    del owner, tool, closure
    gc.collect()
    assert reference() is None


def test_a_tool_lets_go_of_the_locals_around_it():
    def make():
        bystander = Calendar()

        @ai_function
        def f() -> Decimal: ...

        return f, weakref.ref(bystander)

    tool, reference = make()
    tool.invoke()
    gc.collect()
    assert reference() is None


@pytest.mark.skipif(sys.version_info < (3, 12), reason="needs the type statement")
def test_type_statements_and_type_parameters():
    code = """
        from collections.abc import Iterable, Iterator
        from typing import Annotated
        from toolbind import *
        type Tree = int | list[Tree]
        type Pair[T] = tuple[T, T]
        type User = FromContext[str]
        type Note = Annotated[str, "Free text"]
        type Rows[T] = Iterator[T]
        @ai_function
        def f[T: int](tree: Tree, pair: Pair[int], user: User, note: Note, n: "T") -> Rows[Tree]:
            yield from (tree, pair, n)
        print(f.invoke_json('{"tree": [["1"]], "pair": [1, 2], "note": "", "n": 3}', context={"user": "a"}))
        print(*f.json_schema["properties"], f.json_schema["properties"]["note"]["description"])
    """
    assert python(code) == "[[[1]],[1,2],3]\ntree pair note n Free text"


@pytest.mark.skipif(sys.version_info < (3, 14), reason="needs deferred annotations")
def test_deferred_annotations():
    code = """
        from dataclasses import dataclass
        from toolbind import *
        def make():
            @ai_function
            def f(items: list[Item], one: Item | None, user: FromContext[Missing]) -> Missing:
                return items[0].n
            @dataclass
            class Item:
                n: int
            return f
        class Node:
            @ai_function
            def g(self, item: Late) -> Late:
                return item
        @dataclass
        class Late:
            n: int
        print(make().invoke_json('{"items": [{"n": 1}], "one": null}', context={"user": 1}))
        print(Node().g.invoke_json('{"item": {"n": 2}}'))
    """
    assert python(code) == '1\n{"n":2}'
