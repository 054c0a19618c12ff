"""Routing, ordering, and what the model is told."""

import asyncio
import sys
import time
import types
from concurrent.futures import ThreadPoolExecutor

import pytest

from core.support import SECRET, call
from toolbind import (
    AIFunctionArguments,
    AIFunctionDeclaration,
    BindingError,
    DefinitionError,
    FromContext,
    FromServices,
    FunctionCallContent,
    ToolError,
    Toolset,
    ai_function,
    kit,
)


def add(a: int, b: int = 0) -> int:
    return a + b


@pytest.fixture(params=["call", "acall"])
def run(request):
    def run(tools, *calls):
        return tools.call(calls) if request.param == "call" else asyncio.run(tools.acall(calls))

    return run


def test_a_toolset_is_a_collection_of_tools():
    tools = Toolset([add, AIFunctionDeclaration("remote")])
    assert (len(tools), "add" in tools, repr(tools["add"])) == (2, True, "<TypedAIFunction add>")
    assert repr(tools) == "<Toolset add, remote>"


@pytest.mark.parametrize(
    "make",
    [
        lambda: Toolset([add, add]),
        lambda: Toolset(add),
        lambda: Toolset([], max_concurrency=0),
        lambda: Toolset.from_object(object()),
        lambda: Toolset.from_object(Toolset),
    ],
)
def test_mistakes_in_making_one(make):
    with pytest.raises(DefinitionError):
        make()


def test_from_object_takes_inherited_methods_and_touches_no_property():
    class Base:
        @ai_function
        def zebra(self): ...

        @property
        def costly(self):
            raise AssertionError

    class Child(Base):
        @ai_function
        def ant(self): ...

        def helper(self): ...

    module = types.ModuleType("tools")
    module.add = ai_function(add)
    assert [tool.name for tool in Toolset.from_object(Child())] == ["zebra", "ant"]
    assert [tool.name for tool in Toolset.from_object(module)] == ["add"]


def test_every_call_gets_one_result_in_order(run):
    results = run(
        Toolset([add, AIFunctionDeclaration("remote")]),
        call("add", "1", a=1),
        call("sub", "2"),
        call("add", "2", a="x"),
        FunctionCallContent("4", "add", [1]),
        call("remote", "5"),
        FunctionCallContent("6", "add", {"a": 2}),
    )
    assert [(each.call_id, each.is_error) for each in results] == list(
        zip("122456", [False, True, True, True, True, False], strict=True)
    )
    assert (results[0].result, results[0].text) == (1, "1")
    assert "no tool named 'sub'. The tools are: add" in results[1].text
    assert "a: expected an integer" in results[2].text


@pytest.mark.parametrize("error", [ConnectionError(SECRET), StopIteration(SECRET), TimeoutError(SECRET)])
def test_an_exception_is_logged_and_kept_but_not_shown(run, caplog, error):
    def fail():
        raise error

    (result,) = run(Toolset([fail]), call("fail"))
    assert (result.is_error, result.text) == (True, "The tool failed with an internal error.")
    assert error in (result.exception, result.exception.__cause__)
    assert SECRET in caplog.text and SECRET not in result.to_json()


def test_what_the_model_is_told(run):
    def refuse():
        raise ToolError("No such order.")

    async def slow():
        await asyncio.sleep(60)

    tools = {
        "refuse": refuse,
        "odd": lambda: object(),
        "big": lambda: "x" * 10_000_001,
        "slow": slow,
        "fail": lambda: 1 / 0,
    }
    toolset = Toolset([ai_function(f, name=name, timeout=0.01 if f is slow else None) for name, f in tools.items()])
    refused, odd, big, late, _ = (result.text for result in run(toolset, *map(call, tools)))
    assert refused == "No such order."
    assert "did run" in odd and "did run" in big and "may still finish" in late
    assert "ZeroDivisionError" in run(Toolset(toolset, include_detailed_errors=True), call("fail"))[0].text


def test_a_binding_error_comes_before_any_call(run):
    def who(n: int, user: FromContext[str]): ...

    with pytest.raises(BindingError):
        run(Toolset([ai_function(lambda: pytest.fail("it ran"), name="first"), who]), call("first"), call("who"))


def test_exits_and_what_an_adapter_names_pass_straight_through(run):
    class Interrupt(Exception): ...

    def pause():
        raise Interrupt

    mine = Interrupt()
    tools = Toolset([pause, ai_function(lambda: sys.exit(), name="exit"), ai_function(lambda: mine, name="own")])
    tools = kit.adapt(tools, passthrough=lambda value: isinstance(value, Interrupt))
    for name, raised in ("pause", Interrupt), ("exit", SystemExit):
        with pytest.raises(raised):
            run(tools, call(name))
    assert run(tools, call("own"))[0].result is mine


async def test_only_neighbouring_read_only_calls_overlap():
    events = []

    async def step(name: str):
        events.append(name)
        await asyncio.sleep(0)
        events.append(name.upper())

    functions = [ai_function(step, name="read", read_only=True), ai_function(step, name="write")]
    calls = [
        call(tool, name=name) for tool, names in [("read", "abc"), ("write", "de"), ("read", "f")] for name in names
    ]
    for limit, expected in (16, "abcABCdDeEfF"), (2, "abAcBCdDeEfF"), (1, "aAbBcCdDeEfF"):
        events.clear()
        await Toolset(functions, max_concurrency=limit).acall(calls)
        assert "".join(events) == expected


def whoami(user: FromContext[str], site: FromContext[str], n: FromServices[int], x: FromServices[float]) -> str:
    time.sleep(0)
    return f"{user} {site} {n} {x}"


def test_scoped_lays_values_over_the_original(run):
    tools = Toolset([whoami], services={int: 1, float: 0.5}, context={"user": "nobody", "site": "eu"})
    assert run(tools.scoped(services={int: 2}, context={"user": "ann"}), call("whoami"))[0].text == "ann eu 2 0.5"
    assert run(tools, call("whoami"))[0].text == "nobody eu 1 0.5"


def test_what_a_call_writes_to_its_context_reaches_no_other(run):
    def count(arguments: AIFunctionArguments):
        arguments.context["n"] += 1
        return arguments.context["n"]

    assert [each.result for each in run(Toolset([count], context={"n": 0}), call("count"), call("count"))] == [1, 1]


def test_many_threads_and_tasks_never_see_anothers_context():
    async def awhoami(user: FromContext[str], n: FromServices[int]) -> str:
        await asyncio.sleep(0)
        return f"{user} eu {n} 0.5"

    functions = [ai_function(f, read_only=True) for f in (whoami, awhoami)]
    tools, calls = Toolset(functions, services={float: 0.5}, context={"site": "eu"}), [call("whoami"), call("awhoami")]

    def scope(n):
        return tools.scoped(services={int: n}, context={"user": f"u{n}"})

    def serve(first):
        async def tasks():
            return await asyncio.gather(*(scope(n).acall(calls) for n in range(first + 1, first + 20)))

        return [scope(first).call(calls), *asyncio.run(tasks())]

    with ThreadPoolExecutor(16) as pool:
        batches = [batch for served in pool.map(serve, range(0, 640, 20)) for batch in served]
    assert [[each.text for each in batch] for batch in batches] == [[f"u{n} eu {n} 0.5"] * 2 for n in range(640)]


@pytest.mark.parametrize("is_async", [False, True])
async def test_a_wrong_instance_is_raised_with_the_results_so_far(is_async):
    class Shop:
        def stock(self): ...

    tools = Toolset([ai_function(lambda: 1, name="one"), ai_function(Shop.stock, create_instance=lambda _: None)])
    calls = [call("one"), call("stock"), call("one")]
    with pytest.raises(BindingError, match="gave None") as caught:
        await tools.acall(calls) if is_async else tools.call(calls)
    assert [result.is_error for result in caught.value.results] == [False, True]


def test_a_refusal_of_what_a_tool_gave_another_tool_is_not_shown():
    inner = ai_function(lambda: None, name="inner")

    def outer() -> None:
        inner.invoke({SECRET: 1})

    (result,) = Toolset([outer]).call([call("outer")])
    assert result.text == "The tool failed with an internal error."
    assert SECRET in str(result.exception)
