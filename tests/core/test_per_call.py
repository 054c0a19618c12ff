"""Services that last for one call."""

import asyncio
import contextlib
import gc
import threading
import weakref
from collections.abc import Iterator

import anyio
import pytest
import sqlalchemy as sa
from pydantic import BaseModel
from sqlalchemy import orm

from core.support import call
from toolbind import (
    AIFunction,
    AIFunctionArguments,
    BindingError,
    CancellationToken,
    DefinitionError,
    DelegatingAIFunction,
    FromServices,
    Journal,
    ParameterBinding,
    PerCall,
    ServiceProvider,
    ToolCall,
    ToolError,
    Toolset,
    ai_function,
)


@pytest.fixture
def sessions(tmp_path):
    engine = sa.create_engine(f"sqlite:///{tmp_path}/notes.db")
    sa.event.listen(engine, "connect", lambda connection, _: connection.execute("pragma foreign_keys = on"))
    with engine.begin() as connection:
        connection.execute(sa.text("create table users (name primary key)"))
        connection.execute(sa.text("create table notes (body, owner references users deferrable initially deferred)"))
    yield orm.sessionmaker(engine)
    engine.dispose()


def note(body: str, session: FromServices[orm.Session], token: CancellationToken, owner: str | None = None):
    session.execute(sa.text("insert into notes values (:body, :owner)"), {"body": body, "owner": owner})
    if body == "fail":
        raise ToolError("No.")
    if body == "slow":
        token.wait(10)
    return object() if body == "odd" else session.scalars(sa.text("select body from notes"))


def test_only_a_call_that_succeeds_commits(answer, sessions):
    tools = Toolset(
        [note, ai_function(note, name="hurry", timeout=0.05)], services={orm.Session: PerCall(sessions.begin)}
    )
    calls = [call("note", body=body) for body in ("first", "fail", "odd")]
    calls += [call("hurry", body="slow"), call("note", body="orphan", owner="nobody"), call("note", body="last")]
    results = answer(tools, calls)
    assert [result.is_error for result in results] == [False, True, True, True, True, False]
    assert "rolled back" in results[2].text and isinstance(results[4].exception, sa.exc.IntegrityError)
    assert results[-1].result == ["first", "last"]


class Connection: ...


def where():
    try:
        return asyncio.current_task() or threading.get_ident()
    except RuntimeError:
        return threading.get_ident()


def factories(events):
    def generator():
        events.append(("open", where()))
        try:
            yield Connection()
        except ToolError:
            events.append(("rollback", where()))  # and swallows it
        else:
            events.append(("commit", where()))

    async def async_generator():
        with contextlib.contextmanager(generator)() as connection:
            yield connection

    async def coroutine():
        return contextlib.asynccontextmanager(async_generator)()

    return {"sync": generator, "async": async_generator, "coroutine": coroutine}


@pytest.mark.parametrize("kind", ["sync", "async", "coroutine"])
@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("fails", [False, True])
def test_any_factory_serves_any_function(answer, kind, is_async, fails):
    events = []

    def work(one: FromServices[Connection], other: FromServices[Connection]) -> Iterator[bool]:
        events.append(("run", where()))
        yield type(one) is Connection and one is other
        if fails:
            raise ToolError("No.")

    async def awork(one: FromServices[Connection], other: FromServices[Connection]) -> list[bool]:
        return list(work(one, other))

    tools = Toolset(
        [ai_function(awork if is_async else work, name="work")], services={Connection: PerCall(factories(events)[kind])}
    )
    (result,) = answer(tools, [call("work")])
    assert result.text == ("No." if fails else "[true]")
    (opened, at), (_, ran_at), (ended, ended_at) = events
    assert (opened, ended, ended_at) == ("open", "rollback" if fails else "commit", at)
    assert ran_at == at or (kind != "sync" and not is_async)


def test_it_is_made_only_for_a_call_that_runs_and_needs_it(answer):
    made = []

    @ai_function(requires_approval=True)
    def pay(amount: int, connection: FromServices[Connection]): ...

    tools = Toolset(
        [pay, lambda: 1],
        services={Connection: PerCall(lambda call: made.append(call.arguments["amount"]))},
        approve=lambda request: request.arguments["amount"] < 10,
    )
    answer(tools, [call("pay", amount="x"), call("pay", amount=50), call("lambda"), call("pay", amount=5)])
    assert made == [5]


def test_a_missing_service_stops_the_batch_before_any_call(answer):
    class Nothing:
        def get_service(self, kind): ...

    def needy(connection: FromServices[Connection]): ...

    with pytest.raises(BindingError, match="Connection"):
        answer(Toolset([lambda: pytest.fail("it ran"), needy], services=Nothing()), [call("lambda"), call("needy")])


class Cart:
    def __init__(self, connection):
        self.connection = connection

    def use(self):
        return type(self.connection).__name__


class ByHand(AIFunction):
    def invoke(self, arguments=None, cancellation=None):
        return type(arguments.services.get_service(Connection)).__name__


def by_parameter(connection: FromServices[Connection]):
    return type(connection).__name__


def by_provider(services: ServiceProvider):
    return type(services.get_service(Connection)).__name__


def by_arguments(arguments: AIFunctionArguments):
    return type(arguments.services.get_service(Connection)).__name__


HOOK = ParameterBinding(
    lambda parameter, arguments: arguments.services.get_service(Connection), exclude_from_schema=True
)


@pytest.mark.parametrize(
    "tool",
    [
        ai_function(by_parameter),
        ai_function(by_provider),
        ai_function(by_arguments),
        ai_function(lambda connection: type(connection).__name__, configure_parameter_binding=lambda _: HOOK),
        ai_function(Cart.use, create_instance=lambda arguments: Cart(arguments.services.get_service(Connection))),
        DelegatingAIFunction(ai_function(by_parameter)),
        DelegatingAIFunction(ai_function(by_provider)),
        ByHand("by_hand"),
    ],
    ids=lambda tool: tool.name,
)
def test_every_way_to_ask_for_it_opens_and_releases_it(answer, tool):
    events = []
    services = {Connection: PerCall(factories(events)["sync"])}
    batch = Toolset([tool], services=services).prepare([call(tool.name)])
    assert events == []
    assert batch.run()[0].text == answer(Toolset([tool], services=services), [call(tool.name)])[0].text == "Connection"
    assert tool.invoke_json("", services=services) == "Connection"
    assert [name for name, _ in events] == ["open", "commit"] * 3


def test_a_factory_that_was_called_already_is_refused(sessions):
    with pytest.raises(DefinitionError, match="without calling it"):
        PerCall(sessions.begin())


def test_factory_may_be_an_object_whose_call_yields():
    class Dependency:
        def __call__(self):
            yield 7

    @ai_function
    def number(value: FromServices[int]) -> int:
        return value

    assert number.invoke_json("{}", services={int: PerCall(Dependency())}) == "7"


@pytest.mark.parametrize("order", [("lenient", "strict"), ("strict", "lenient")])
@pytest.mark.parametrize("fails_in", ["function", "commit"])
def test_a_service_that_swallows_a_failure_hides_it_from_nobody(answer, order, fails_in):
    class First: ...

    class Second: ...

    events = []

    def lenient():
        with contextlib.suppress(Exception):
            yield "lenient"

    def strict():
        yield "strict"
        if fails_in == "commit":
            raise OSError("disk full")
        events.append("committed")

    def save(first: FromServices[First], second: FromServices[Second]):
        if fails_in == "function":
            raise ToolError("No.")

    factories = {"lenient": lenient, "strict": strict}
    services = {First: PerCall(factories[order[0]]), Second: PerCall(factories[order[1]])}
    (result,) = answer(Toolset([save], services=services), [call("save")])
    assert result.is_error and events == []


@pytest.mark.parametrize("middleware", [[], [lambda call: (yield call)]], ids=["bare", "in middleware"])
def test_a_call_frees_its_arguments_without_the_garbage_collector(middleware):
    class Upload(BaseModel):
        text: str

    seen = []

    def store(upload: Upload, notes: FromServices[list], call: ToolCall) -> str:
        seen.append(weakref.ref(upload))
        return call.name

    tools = Toolset([store], services={list: PerCall(list)}, middleware=middleware)
    gc.disable()
    try:
        (result,) = tools.call([call("store", upload={"text": "large"})])
        assert (result.text, seen[0]()) == ("store", None)
    finally:
        gc.enable()


async def test_a_rollback_that_fails_hides_no_cancellation_timeout_or_unknown_outcome(caplog):
    def transaction():
        try:
            yield 1
        finally:
            raise OSError("the database has gone")

    async def hang(number: FromServices[int]) -> None:
        started.set()
        await asyncio.Event().wait()

    def lose(number: FromServices[int]) -> None:
        raise ExceptionGroup("tasks", [ToolError("No answer.", is_uncertain=True)])

    started = asyncio.Event()
    tools = Toolset([hang, ai_function(hang, name="slow", timeout=0.01), lose], services={int: PerCall(transaction)})
    task = asyncio.create_task(tools.acall([call("hang")]))
    await started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    slow, lost = await tools.acall([call("slow"), call("lose")])
    assert "timed out" in slow.text and "may have taken effect" in lost.text
    assert caplog.text.count("A service failed") == 3


async def test_a_services_own_timeout_is_a_failed_call_and_no_cancellation():
    async def hang(deadline: FromServices[asyncio.Timeout]) -> None:
        await asyncio.Event().wait()

    (result,) = await Toolset([hang], services={asyncio.Timeout: PerCall(lambda: asyncio.timeout(0))}).acall(
        [call("hang")]
    )
    assert type(result.exception) is TimeoutError


@pytest.mark.parametrize(
    ("error", "state"), [(OSError("the connection is lost"), "uncertain"), (ToolError("Sold out."), "finished")]
)
def test_a_failed_commit_leaves_a_write_uncertain(answer, tmp_path, error, state):
    def transaction():
        yield "connection"
        raise error

    def refund(connection: FromServices[str]) -> str:
        return "The bank has paid."

    with Journal(tmp_path / "calls.db") as journal:
        tools = Toolset([refund], services={str: PerCall(transaction)}, journal=journal).scoped(conversation="ann")
        (result,) = answer(tools, [call("refund")])
        assert [entry.state for entry in journal.calls("ann")] == [state]
    assert result.is_error
    assert ("may have taken effect" in result.text) is (state == "uncertain")
    assert "connection" not in result.text


@pytest.mark.parametrize("has_task_group", [False, True])
async def test_an_async_rollback_finishes_under_anyios_cancellation(has_task_group):
    events = []

    async def transaction():
        async with anyio.create_task_group() if has_task_group else contextlib.nullcontext():
            try:
                yield "connection"
            except BaseException:
                await asyncio.sleep(0.01)
                events.append("rolled back")
                raise

    async def write(connection: FromServices[str]):
        request.cancel()
        await asyncio.sleep(20)

    with anyio.CancelScope() as request:
        await Toolset([write], services={str: PerCall(transaction)}).acall([call("write")])
    assert request.cancelled_caught and events == ["rolled back"]
