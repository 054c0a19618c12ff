"""The parameter schema and the return schema."""

import dataclasses
import datetime as dt
import enum
import json
from collections.abc import Awaitable, Coroutine, Iterator
from typing import Annotated, Any, Generic, Literal, NamedTuple, NoReturn, TypedDict, TypeVar

import pytest
from jsonschema import Draft202012Validator
from pydantic import BaseModel, Field, SecretStr, create_model
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypeAliasType

from core.support import SECRET, giving, python, taking
from toolbind import DataContent, SchemaOptions, ai_function

T = TypeVar("T")


class Tree(BaseModel):
    """A tree."""

    title: str
    children: list["Tree"] = []


class Page(BaseModel, Generic[T]):
    items: list[T]


@dataclasses.dataclass
class Slot:
    day: dt.date
    limit: float = float("inf")
    key: SecretStr = SecretStr(SECRET)  # noqa: RUF009


class Place(TypedDict):
    city: str


class Pair(NamedTuple):
    x: int


class Colour(enum.Enum):
    RED = "red"


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"


Pet = Annotated[Cat | Dog, Field(discriminator="kind")]


def test_a_simple_schema_in_full():
    @ai_function
    def search(query: str, limit: int = 5) -> list[str]: ...

    assert search.json_schema == {
        "type": "object",
        "properties": {"query": {"type": "string"}, "limit": {"type": "integer", "default": 5}},
        "required": ["query"],
        "additionalProperties": False,
    }
    assert search.return_json_schema == {"type": "array", "items": {"type": "string"}}


@pytest.mark.parametrize(
    "hint",
    [Tree, Page[Tree], Slot, Place, Pair, Colour, Pet, dict[Colour, Slot], TypeAliasType("Ids", list[int]), bytes],
    ids=repr,
)
def test_schemas_are_valid_json_without_titles(hint):
    for schema in taking(hint).json_schema, giving(None, hint).return_json_schema:
        Draft202012Validator.check_schema(schema)
        text = json.dumps(schema, allow_nan=False)
        assert '"title": "' not in text and "***" not in text and SECRET not in text


def test_a_property_called_title_and_a_chosen_title_stay():
    assert "title" in taking(Tree).json_schema["$defs"]["Tree"]["properties"]
    assert taking(Annotated[int, Field(title="Mine")]).json_schema["properties"]["value"]["title"] == "Mine"


@pytest.mark.parametrize(
    ("hint", "value"),
    [
        (Tree, {"title": "a", "other": 1}),
        (Tree, {"title": "a", "children": [{"title": 1}]}),
        (dict[int, str], {"a": "b"}),
        (dict[Colour, str], {"blue": "b"}),
        (dict[Annotated[str, Field(pattern="^a")], str], {"b": "b"}),
        (Pet, {}),
    ],
)
def test_a_schema_forbids_what_would_not_bind(hint, value):
    assert not Draft202012Validator(taking(hint).json_schema).is_valid({"value": value})


def test_two_types_of_one_name_stay_apart():
    one, two = (create_model("Item", n=(kind, ...)) for kind in (int, str))

    @ai_function
    def f(a: list[one], b: list[two]) -> str:
        return repr([a[0].n, b[0].n])

    arguments = {"a": [{"n": 1}], "b": [{"n": "1"}]}
    assert Draft202012Validator(f.json_schema).is_valid(arguments)
    assert not Draft202012Validator(f.json_schema).is_valid({"a": [{"n": 1}], "b": [{"n": 1}]})
    assert f.invoke(arguments) == f.invoke_json(json.dumps(arguments)) == "[1, '1']"


def test_only_a_default_that_the_model_could_send_is_shown():
    @ai_function
    def f(
        day: dt.date = dt.date(2030, 1, 2),
        limit: float = float("inf"),
        key: SecretStr = SecretStr(SECRET),
        raw_key: SecretStr = SECRET,
        tag: str = None,
        thing: Any = object(),
    ): ...

    assert {name: each["default"] for name, each in f.json_schema["properties"].items() if "default" in each} == {
        "day": "2030-01-02"
    }


def test_schemas_are_the_same_from_run_to_run():
    code = """
        import dataclasses, toolbind
        @dataclasses.dataclass
        class Filter:
            tags: frozenset[str] = frozenset("abcdef")
        def f(filter: Filter, tags: set[str] = set("abcdef"), groups: list[set[str]] = [set("abcdef")]) -> Filter: ...
        print(toolbind.ai_function(f).json_schema, toolbind.ai_function(f).return_json_schema)
    """
    assert python(code, PYTHONHASHSEED="1") == python(code, PYTHONHASHSEED="2")


@pytest.mark.parametrize("hint", [int, Awaitable[int], Coroutine[Any, Any, int]])
def test_the_return_schema_is_unwrapped(hint):
    assert giving(1, hint).return_json_schema == {"type": "integer"}


@pytest.mark.parametrize("hint", [None, ..., NoReturn, Awaitable[None], DataContent, list[DataContent]])
def test_no_return_schema(hint):
    assert giving(None, hint).return_json_schema is None


def test_a_return_type_that_may_be_anything_has_a_schema():
    assert giving(None, Any).return_json_schema == {}
    assert giving(None, Any | None).return_json_schema is not None


def test_the_return_schema_describes_what_is_written():
    class Account(BaseModel):
        token: str = Field(exclude=True)
        photo: bytes

    assert giving(None, Iterator[int]).return_json_schema == {"type": "array", "items": {"type": "integer"}}
    assert giving(None, Account).return_json_schema["properties"] == {
        "photo": {"type": "string", "contentEncoding": "base64"}
    }


def test_transform_node_governs_both_schemas():
    def mark(node):
        return node | {"x-seen": True}

    def f(trees: list[Tree]) -> list[int]: ...

    tool = ai_function(f, schema_options=SchemaOptions(transform_node=mark))
    assert tool.json_schema["x-seen"] and tool.json_schema["$defs"]["Tree"]["properties"]["title"]["x-seen"]
    assert "x-seen" not in tool.json_schema["properties"]
    assert tool.return_json_schema["items"] == {"type": "integer", "x-seen": True}
    assert "x-seen" not in str(ai_function(f).json_schema)


def test_no_default_shows_a_secret_or_a_hidden_field():
    class Scope(BaseModel):
        tenant: SkipJsonSchema[str] = SECRET

    class Login(BaseModel):
        key: SecretStr = SECRET
        keys: list[SecretStr] = [SECRET]
        spare: SecretStr | None = None
        scope: Scope = Scope()
        tries: int = 3

    def connect(login: Login, scope: Scope = Scope()) -> Login: ...

    returned = ai_function(connect).return_json_schema["properties"]
    assert "default" not in returned["key"] | returned["keys"]
    schema = ai_function(connect).json_schema
    assert SECRET not in json.dumps(schema) and "tenant" not in json.dumps(schema)
    fields = schema["properties"]["login"]["properties"]
    assert {name: each["default"] for name, each in fields.items() if "default" in each} == {"spare": None, "tries": 3}
