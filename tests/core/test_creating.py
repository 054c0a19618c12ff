"""The factory, methods and their instances."""

import contextlib
import copy
import dataclasses
import functools
import inspect
import pickle
from typing import Self

import pydantic
import pytest

from core.support import call, logged
from toolbind import (
    AIFunction,
    AIFunctionArguments,
    AIFunctionDeclaration,
    AIFunctionFactory,
    ApprovalRequired,
    BindingError,
    DefinitionError,
    Toolset,
    ai_function,
)


class Counter:
    def __init__(self, start=0):
        self.count = start

    def add(self, step: int) -> str:
        """Add a step."""
        self.count += step
        return f"at {self.count}"

    async def aadd(self, step: int) -> str:
        return self.add(step)

    def close(self):
        raise AssertionError("close isn't ours to call")

    @staticmethod
    def twice(step: int) -> int:
        return 2 * step

    @classmethod
    def kind(cls) -> str:
        return cls.__name__


class Shop:
    def __init__(self, name):
        self.name = name

    @ai_function
    def greet(self, who: str) -> str:
        return f"{self.name} greets {who}"

    @ai_function
    def odd(this, who):
        return f"{this.name} greets {who}"

    @ai_function
    @staticmethod
    def static_inside(who) -> str:
        return who

    @staticmethod
    @ai_function
    def static_outside(who) -> str:
        return who

    @ai_function
    @classmethod
    def class_inside(cls, who: str) -> str:
        return f"{cls.__name__} {who}"

    @classmethod
    @ai_function
    def class_outside(cls, who: str) -> str:
        return f"{cls.__name__} {who}"

    @logged
    @ai_function(name="renamed")
    def wrapped(self, who: str) -> str:
        return f"{self.name} wraps {who}"


@ai_function
def double(n: int) -> int:
    """Double it."""
    return 2 * n


def triple(n: int) -> int:
    return 3 * n


def test_a_callable_gives_its_name_and_description():
    assert (double.name, double.description, double.invoke({"n": 2})) == ("double", "Double it.", 4)
    assert ai_function(triple).underlying_method is triple
    assert ai_function(double) is double


def test_options_replace_what_the_function_says():
    tool = ai_function(name="x3", description="", additional_properties={"team": "a"}, read_only=True)(triple)
    assert (tool.name, tool.description, tool.additional_properties, tool.read_only) == ("x3", "", {"team": "a"}, True)


def test_a_factory_option_can_be_replaced_for_one_function():
    factory = AIFunctionFactory(exclude_result_schema=True, marshal_result=lambda *_: "hooked")
    own = factory.create(triple, exclude_result_schema=False, marshal_result=None)
    assert (own.return_json_schema, own.invoke({"n": 1})) == ({"type": "integer"}, 3)
    assert (factory.create(triple).return_json_schema, factory.create(triple).invoke({"n": 1})) == (None, "hooked")


@pytest.mark.parametrize(
    "options", [{"name": " "}, {"timeout": 0}, {"target": Counter(), "create_instance": Counter}, {"target": Counter()}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(DefinitionError):
        ai_function(triple, **options)


def test_what_is_no_option_and_no_callable_is_refused():
    with pytest.raises(TypeError, match="'nmae'"):
        ai_function(triple, nmae="x")
    with pytest.raises(DefinitionError, match="callable"):
        ai_function("triple")
    with pytest.raises(DefinitionError, match="name"):
        AIFunctionDeclaration("")


def test_a_method_runs_on_its_target(enter):
    tool = ai_function(Counter.add, target=Counter(10))
    assert [enter(tool, {"step": 1}), enter(tool, {"step": 1})] == ["at 11", "at 12"]
    assert list(tool.json_schema["properties"]) == ["step"]


def test_a_target_runs_its_own_override():
    class Loud(Counter):
        def add(self, step):
            return "LOUD"

    assert ai_function(Counter.add, target=Loud()).invoke({"step": 1}) == "LOUD"


@pytest.mark.parametrize(
    ("method", "target"), [(Counter.add, None), (Counter.add, "text"), (Counter.twice, Counter()), (Counter().add, 1)]
)
def test_a_method_needs_an_instance_of_its_class(method, target):
    with pytest.raises(DefinitionError, match="instance"):
        ai_function(method, target=target)


def test_a_decorated_method_needs_an_instance_too():
    with pytest.raises(DefinitionError, match="from_object"):
        Shop.greet.invoke({"who": "x"})
    assert ai_function(Shop.greet, target=Shop("a")).invoke({"who": "x"}) == "a greets x"
    assert ai_function(Shop.greet, create_instance=lambda _: Shop("b")).invoke({"who": "x"}) == "b greets x"


@pytest.mark.parametrize("method", [Counter.add, Counter.aadd])
def test_create_instance_makes_one_for_each_invocation(enter, method):
    tool = ai_function(method, create_instance=lambda arguments: Counter(arguments.context["start"]))
    assert [enter(tool, {"step": 1}, context={"start": 5}) for _ in range(2)] == ["at 6", "at 6"]


def test_create_instance_gets_the_very_arguments():
    seen, arguments = [], AIFunctionArguments({"step": 1})
    ai_function(Counter.add, create_instance=lambda given: seen.append(given) or Counter()).invoke(arguments)
    assert seen[0] is arguments


@pytest.mark.parametrize("method", [triple, Counter.twice, Counter.kind, Counter().add, lambda self: 1])
def test_create_instance_needs_an_instance_method(method):
    with pytest.raises(DefinitionError, match="create_instance"):
        ai_function(method, create_instance=Counter)


@pytest.mark.parametrize("made", [None, "text"])
def test_create_instance_must_give_the_right_class(enter, made):
    with pytest.raises(BindingError, match="Counter"):
        enter(ai_function(Counter.add, create_instance=lambda _: made), {"step": 1})


@pytest.mark.parametrize("method", [Counter.add, Counter.aadd])
def test_create_instance_may_be_async(enter, method):
    async def make(arguments):
        return Counter(7)

    assert enter(ai_function(method, create_instance=make), {"step": 1}) == "at 8"


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("fails", [False, True])
def test_a_context_manager_is_exited_once_after_marshalling(enter, is_async, fails):
    events = []

    class Rows:
        def read(self):
            yield events.append("row")
            if fails:
                raise KeyError("lost")

    @contextlib.contextmanager
    def opened(arguments):
        events.append("enter")
        with contextlib.suppress(KeyError):  # swallowing it must not make the call a success
            yield Rows()
        events.append("exit")

    @contextlib.asynccontextmanager
    async def aopened(arguments):
        with opened(arguments) as rows:
            yield rows

    with pytest.raises(KeyError) if fails else contextlib.nullcontext():
        enter(ai_function(Rows.read, create_instance=aopened if is_async else opened), {})
    assert events == ["enter", "row", "exit"]


def test_a_decorated_function_is_still_a_function():
    assert (double(4), double.__name__, double.__doc__) == (8, "double", "Double it.")
    assert str(inspect.signature(double)) == "(n: int) -> int"
    assert str(inspect.signature(Shop("a").greet)) == "(who: str) -> str"


def test_a_decorated_method_binds_per_instance():
    one, two = Shop("a").greet, Shop("b").greet
    assert [one("x"), two.invoke({"who": "x"}), Shop.greet(Shop("c"), "x")] == [f"{n} greets x" for n in "abc"]


def test_every_kind_of_decorated_method_joins_a_toolset_in_order():
    tools = Toolset.from_object(Shop("a"))
    assert {tool.name: tool.invoke({"who": "x"}) for tool in tools} == {
        "greet": "a greets x",
        "odd": "a greets x",
        "static_inside": "x",
        "static_outside": "x",
        "class_inside": "Shop x",
        "class_outside": "Shop x",
        "renamed": "a wraps x",
    }
    assert [tool.name for tool in tools][:3] == ["greet", "odd", "static_inside"]


def test_a_partial_of_a_tool_keeps_its_approval():
    guarded = ai_function(lambda a, b: a + b, name="add", requires_approval=True)
    with pytest.raises(ApprovalRequired):
        Toolset([functools.partial(guarded, 1)]).call([call("add", b=2)])


@pytest.mark.parametrize("clone", [lambda tool: pickle.loads(pickle.dumps(tool)), copy.deepcopy])
def test_tools_pickle(clone):
    assert clone(double) is double
    assert clone(ai_function(triple, name="x3")).name == "x3"
    assert clone(Shop("a").greet).invoke({"who": "x"}) == "a greets x"
    assert clone(Shop.class_inside).invoke({"who": "x"}) == "Shop x"
    assert clone(ai_function(Shop("a").greet, name="hello")).name == "hello"
    assert clone(ai_function(Counter(1).add)).invoke({"step": 1}) == "at 2"
    assert clone(ai_function(Counter.add, target=Counter(1))).invoke({"step": 1}) == "at 2"
    assert clone(Toolset([double], services={int: 1})).call([call("double", n=2)])[0].result == 4


def test_methods_of_classes_that_are_particular_about_attributes():
    @dataclasses.dataclass(frozen=True, slots=True)
    class Frozen:
        base: int

        @ai_function
        def plus(self, n: int) -> int:
            return self.base + n

    class Model(pydantic.BaseModel, ignored_types=(AIFunction,)):
        base: int

        @ai_function
        def plus(self, n: int) -> int:
            return self.base + n

    for instance in Frozen(1), Model(base=1):
        assert Toolset.from_object(instance).call([call("plus", n=2)])[0].result == 3


def test_an_override_may_call_the_decorated_method_above_it():
    class Outlet(Shop):
        @ai_function
        def greet(self, who: str) -> str:
            return super().greet(who).upper()

    assert Toolset.from_object(Outlet("a"))["greet"].invoke({"who": "x"}) == "A GREETS X"


def test_a_method_that_returns_self_is_written_by_its_own_type():
    @dataclasses.dataclass
    class Cart:
        items: list[str]

        def add(self, item: str) -> Self:
            return Cart([*self.items, item])

    assert ai_function(Cart([]).add).invoke({"item": "pen"}) == {"items": ["pen"]}


def test_a_method_can_be_made_a_tool_before_or_after_its_class():
    def describe(self, n: int) -> str:
        return f"{self.count} {n}"

    class Patched(Counter):
        again = ai_function(Counter().add)

    Patched.describe = describe
    assert ai_function(Patched(1).describe).invoke({"n": 2}) == "1 2"
    assert Patched(5).again.invoke({"step": 1}) == "at 1"
