"""Any callable, any parameter name, and any docstring."""

import asyncio
import dataclasses
import datetime as dt
import functools
from typing import Annotated, NotRequired, TypedDict, Unpack

import pytest
from pydantic import AliasChoices, AliasPath, BaseModel, Field

from core.support import logged
from toolbind import ArgumentError, DefinitionError, ai_function


def plain(n: int) -> str:
    return f"got {n!r}"


async def waiting(n: int) -> str:
    await asyncio.sleep(0)
    return plain(n)


def prefixed(prefix: str, n: int) -> str:
    return f"{prefix} {n!r}"


def positional(n: int, /) -> str:
    return plain(n)


class Callable:
    def __call__(self, n: int) -> str:
        return plain(n)

    def labelled(self, prefix: str, n: int) -> str:
        return prefixed(prefix, n)

    partly = functools.partialmethod(labelled, "got")

    @functools.cache  # noqa: B019
    def cached(self, n: int) -> str:
        return plain(n)


class AsyncCallable:
    async def __call__(self, n: int) -> str:
        return plain(n)


class ClassDecorator:
    def __init__(self, function):
        functools.update_wrapper(self, function)

    def __call__(self, *args, **kwargs):
        return self.__wrapped__(*args, **kwargs)


async def nested_awaitable(n: int):
    return waiting(n)


CALLABLES = {
    "sync": plain,
    "async": waiting,
    "lambda": lambda n: plain(n),
    "positional only": positional,
    "object": Callable(),
    "async object": AsyncCallable(),
    "partial": functools.partial(prefixed, "got"),
    "keyword partial": functools.partial(prefixed, prefix="got"),
    "async partial": functools.partial(waiting),
    "partial with a name": functools.update_wrapper(functools.partial(prefixed, prefix="got"), prefixed),
    "decorated partial": logged(functools.partial(prefixed, prefix="got")),
    "partialmethod": Callable().partly,
    "decorated": logged(logged(plain)),
    "async behind sync": logged(waiting),
    "class decorator": ClassDecorator(plain),
    "cached": functools.lru_cache(plain),
    "cached method": Callable().cached,
    "singledispatch": functools.singledispatch(plain),
    "wrapper without keywords": functools.wraps(plain)(lambda *args: plain(*args)),
    "wrapper with its own names": functools.wraps(plain)(lambda first: plain(first)),
    "wrapper that names the first": functools.wraps(plain)(lambda first, *rest, **more: plain(first, *rest, **more)),
    "awaitable of an awaitable": nested_awaitable,
}


@pytest.mark.parametrize("kind", CALLABLES)
async def test_any_callable(kind):
    tool = ai_function(CALLABLES[kind])
    assert list(tool.json_schema["properties"]) == ["n"]
    assert tool.invoke({"n": 2}) == await tool.ainvoke_json('{"n": 2}') == "got 2"


def test_classes_and_builtins():
    @dataclasses.dataclass
    class Booking:
        day: "dt.date"
        key: str = "private"

    class Order(BaseModel):
        """Place an order."""

        item: str = Field(description="What to buy")
        count: int = Field(1, gt=0)
        tags: list[str] = Field(default_factory=list)

    booking = ai_function(functools.partial(Booking, key="k"))
    assert booking.invoke({"day": "2030-01-02"}) == {"day": "2030-01-02", "key": "k"}
    assert booking.description == ""
    assert ai_function(Order).invoke({"item": "pen"}) == {"item": "pen", "count": 1, "tags": []}
    assert ai_function(Order).description == "Place an order."
    assert ai_function(divmod).invoke({"x": 7, "y": 2}) == [3, 1]
    with pytest.raises(DefinitionError, match="signature"):
        ai_function(max)


def test_star_parameters():
    @ai_function
    def f(a: int = 1, /, b: int = 2, *days: dt.date, c: int = 3, **counts: int) -> str:
        return repr((a, b, days, c, counts))

    assert f.invoke({}) == "(1, 2, (), 3, {})"
    assert f.invoke({"days": ["2030-01-02"], "x": "4"}) == "(1, 2, (datetime.date(2030, 1, 2),), 3, {'x': 4})"
    assert f.json_schema["additionalProperties"] == {"type": "integer"}
    with pytest.raises(ArgumentError, match="x: expected an integer"):
        f.invoke({"x": "many"})


def test_unpacked_tuples():
    def spelled(*args: Unpack[tuple[int, str]]):  # noqa: UP044
        return args

    def starred(*args: *tuple[int, str]):
        return args

    for tool in ai_function(spelled), ai_function(starred):
        assert (tool.invoke({"args": ["1", "a"]}), tool.json_schema["required"]) == ([1, "a"], ["args"])


def test_unpacked_typed_dict():
    Paging = TypedDict("Paging", {"from": int, "since": NotRequired[Annotated[dt.date, "First day"]]})

    @ai_function
    def page(**paging: Unpack[Paging]) -> str:
        return repr(paging)

    assert page.json_schema["required"] == ["from"]
    assert page.json_schema["properties"]["since"]["description"] == "First day"
    assert page.invoke({"from": 1, "since": None}) == "{'from': 1}"
    with pytest.raises(ArgumentError, match="other"):
        page.invoke({"from": 1, "other": 2})


NAMES = "self cls args kwargs schema json title type model_config _id __x function metadata properties größe"


@pytest.mark.parametrize("name", NAMES.split())
def test_any_parameter_name(name):
    namespace = {}
    exec(f"def f({name}: int, other: int = 0): return {name}", namespace)
    tool = ai_function(namespace["f"])
    assert tool.json_schema["properties"][name] == {"type": "integer"}
    assert (tool.invoke({name: "1"}), tool.invoke_json(f'{{"{name}": 1}}'), tool(**{name: 1})) == (1, "1", 1)


DOCSTRINGS = {
    "google": "Find it.\n\nArgs:\n    query (str): Words, for\n        example: shoes.\n\nReturns:\n    Hits.",
    "numpy": "Find it.\n\nParameters\n----------\nquery : str\n    Words, for\n    example: shoes.\nReturns\n---\nint",
    "sphinx": "Find it.\n\n:param str query: Words, for\n    example: shoes.\n:returns: Hits.",
    "no empty line": "Find it.\nArgs:\n    query: Words, for example: shoes.",
    "not indented": "Find it.\n\nArgs:\nquery: Words, for example: shoes.",
    "bullets": "Find it.\n\nParameters:\n  - `query` - Words, for example: shoes.",
    "one line": "Find it.\n\nArgs: query: Words, for example: shoes.",
    "stray line": "Find it.\n\nArgs:\n    see below\n    query: Words, for example: shoes.\n    gone: Removed.",
    "tabs": "Find it.\n\n\tArgs:\n\t\tquery: Words, for example: shoes.\n",
    "section first": "Args:\n        query: Words, for example: shoes.\n\n    Find it.",
    "nested type": "Find it.\n\nArgs:\n    query (tuple(str, int), optional): Words, for example: shoes.",
    "text on the next line": "Find it.\n\nArgs:\n    query:\n        Words, for example: shoes.",
    "markdown": "Find it.\n\n**Args:**\n- **query** (str): Words, for example: shoes.",
    "epydoc": "Find it.\n\n@param query: Words, for example: shoes.\n@return: Hits.",
}


@pytest.mark.parametrize("style", DOCSTRINGS)
def test_docstring_styles(style):
    def find(query: str): ...

    find.__doc__ = DOCSTRINGS[style]
    tool = ai_function(find)
    assert tool.description == "Find it."
    assert tool.json_schema["properties"]["query"]["description"] == "Words, for example: shoes."


def test_prose_after_the_sections_is_kept():
    def find(query: str):
        """Find it.

        Args:
            query: Words.

        Note:
            It is slow.
        """

    assert ai_function(find).description == "Find it.\n\nNote:\n    It is slow."


def test_docstrings_are_inherited_but_never_from_the_library():
    class Base:
        """A base."""

        def find(self, query: str):
            """Find it."""

        def __call__(self): ...

    class Child(Base):
        def find(self, query: str): ...

    assert (ai_function(Child().find).description, ai_function(Child()).description) == ("Find it.", "A base.")
    assert ai_function(functools.partial(plain)).description == ai_function(Callable()).description == ""


def test_field_gives_descriptions_bounds_defaults_and_aliases():
    @ai_function
    def trip(
        from_: Annotated[str, Field(validation_alias=AliasChoices("from", "origin"))],
        note: Annotated[str, "Free text"] | None = None,
        seats: int = Field(1, ge=1, description="How many", examples=[2]),
        stops: list[str] = Field(default_factory=list),
    ) -> list:
        """Plan.

        Args:
            from_: Where from.
            seats: Loses to the Field.
        """
        return [from_, seats, stops]

    properties = trip.json_schema["properties"]
    assert properties["from"] == {"type": "string", "description": "Where from."}
    assert properties["note"]["description"] == "Free text"
    assert properties["seats"] == {
        "type": "integer",
        "minimum": 1,
        "description": "How many",
        "default": 1,
        "examples": [2],
    }
    assert trip.invoke({"from": "A"}) == trip.invoke({"origin": "A"}) == ["A", 1, []]
    for text in '{"from": "A", "seats": 0}', '{"from_": "A"}', '{"from": "A", "origin": "B"}':
        with pytest.raises(ArgumentError):
            trip.invoke_json(text)


def test_aliases_that_a_schema_cannot_show_are_refused():
    def clash(a: Annotated[int, Field(alias="b")], b: int): ...
    def path(a: Annotated[int, Field(validation_alias=AliasPath("x", 0))]): ...

    for function in clash, path:
        with pytest.raises(DefinitionError, match="alias"):
            ai_function(function)
