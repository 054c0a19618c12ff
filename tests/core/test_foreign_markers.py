"""Parameters that another framework would fill in, or that a decorator adds, never fall to the model."""

import dataclasses
from typing import Annotated, ParamSpec

import agents
import fastapi
import fastmcp
import fastmcp.dependencies
import pydantic_ai
import pytest
import typer
from agents.tool_context import ToolContext
from langchain.tools import InjectedState, ToolRuntime
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import InjectedToolArg
from langsmith import traceable
from mcp.server import mcpserver

from core.support import logged, taking
from toolbind import ArgumentError, BindingError, DefinitionError, FromContext, ai_function

MARKERS = [
    fastapi.Depends(str),
    fastapi.Security(str),
    fastapi.Header(),
    fastmcp.dependencies.Depends(str),
    fastmcp.dependencies.CurrentHeaders(),
    mcpserver.Resolve(str),
    InjectedToolArg,
    InjectedState("user"),
]
OBJECTS = [
    fastmcp.Context,
    mcpserver.Context,
    pydantic_ai.RunContext[str],
    agents.RunContextWrapper[str],
    ToolContext,
    ToolRuntime,
    RunnableConfig,
]


def assert_refused(function):
    with pytest.raises(DefinitionError, match="'tenant'.*From(Context|Services)"):
        ai_function(function)


@pytest.mark.parametrize("marker", MARKERS, ids=lambda marker: type(marker).__name__)
def test_a_marker_is_refused_with_the_fix(marker):
    def annotated(tenant: Annotated[str, marker] | None = None): ...

    def as_default(tenant: str = marker): ...

    assert_refused(annotated)
    assert_refused(as_default)


@pytest.mark.parametrize("hint", OBJECTS, ids=lambda hint: hint.__name__)
def test_a_context_object_is_refused_with_the_fix(hint):
    def bare(tenant: hint): ...

    def in_a_union(tenant: str | hint): ...

    assert_refused(bare)
    assert_refused(in_a_union)


def test_a_marker_inside_a_class_is_refused():
    @dataclasses.dataclass
    class Query:
        owner: str = fastapi.Depends(str)

    def orders(tenant: Query): ...

    assert_refused(orders)


def test_the_fix_works_and_leaves_the_function_usable_by_its_framework():
    @ai_function
    def orders(tenant: FromContext[str] = fastapi.Depends(str)):
        return tenant

    assert orders.invoke_json("{}", context={"tenant": "acme"}) == "acme"
    with pytest.raises(BindingError):
        orders.invoke()


@pytest.mark.parametrize("name", ["Context", "Depends", "RunContext", "RunnableConfig", "MyInjectedToolArg"])
def test_a_users_class_of_the_same_name_is_ordinary(name):
    cls = dataclasses.make_dataclass(name, [("n", int)])
    assert taking(cls).invoke({"value": {"n": 1}}) == cls(1)


@pytest.mark.filterwarnings("ignore:Core Pydantic V1")
def test_a_field_of_pydantic_1_is_refused():
    from pydantic import v1

    with pytest.raises(DefinitionError, match="Use pydantic.Field"):
        ai_function(lambda limit=v1.Field(5): limit)


def test_traceable_adds_no_parameter():
    @ai_function
    @traceable
    def lookup(words: str, **filters: str):
        return words

    @ai_function
    @traceable
    def configure(config: str = "a"):
        return config

    assert list(lookup.json_schema["properties"]) == ["words"]
    assert (lookup.invoke({"words": "tea"}), list(configure.json_schema["properties"])) == ("tea", ["config"])
    for name in "config", "langsmith_extra":
        with pytest.raises(ArgumentError):
            lookup.invoke({"words": "tea", name: "x"})


def test_a_typer_option_is_no_default():
    def as_default(force: bool = typer.Option(False)): ...

    def annotated(force: Annotated[bool, typer.Option()] = False):
        return force

    with pytest.raises(DefinitionError, match="'force'.*Annotated"):
        ai_function(as_default)
    assert ai_function(annotated).invoke() is False


def closure(function):
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    wrapper.__name__, wrapper.__doc__ = getattr(function, "__name__", "wrapper"), function.__doc__
    return wrapper


def typed_closure(function):
    async def wrapper(*args: P.args, **kwargs: P.kwargs):
        return function(*args, **kwargs)

    return wrapper


class Counted:
    def __init__(self, function):
        self._function = function

    def __call__(self, *args, **kwargs):
        return self._function(*args, **kwargs)


P = ParamSpec("P")
OPAQUE = [closure, typed_closure, Counted, lambda f: logged(closure(Counted(logged(f))))]


@dataclasses.dataclass
class Public:
    name: str


@pytest.mark.parametrize("decorate", OPAQUE)
def test_a_decorator_without_wraps_is_refused_where_it_would_leak(decorate):
    def orders(status: str, tenant: "FromContext[str]") -> str:
        return tenant

    def users() -> list[Public]:
        return []

    with pytest.raises(
        DefinitionError, match=r"wraps orders and hides the trusted parameter 'tenant'.*functools.wraps"
    ):
        ai_function(decorate(orders), name="tool")
    with pytest.raises(DefinitionError, match="wraps users and hides the return type"):
        ai_function(decorate(users), name="tool")
    assert list(ai_function(logged(orders)).json_schema["properties"]) == ["status"]


def test_a_decorator_without_wraps_works_where_it_protects_nothing():
    def double(n: int) -> int:
        return 2 * n

    def first() -> Public:
        return Public("ann")

    def typed(*args: int, **kwargs: str) -> str:
        return first().name

    assert ai_function(closure(double)).invoke({"n": 2}) == 4
    assert ai_function(typed).invoke() == "ann"
