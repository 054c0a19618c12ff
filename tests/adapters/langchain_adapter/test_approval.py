import asyncio
import datetime as dt
import itertools
import json
import threading
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated

import pytest
from langchain.agents.middleware import wrap_model_call, wrap_tool_call
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Command, interrupt
from pydantic import AfterValidator, BaseModel, Field, RootModel

from adapters.langchain_adapter.support import (
    ASK,
    THREAD,
    agent,
    call,
    forget_steps,
    own_node,
    replies,
    texts,
    tool_node,
)
from toolbind import (
    BindingError,
    Converter,
    Deny,
    FromContext,
    FromServices,
    Journal,
    SerializerOptions,
    ToolCall,
    Toolset,
    ai_function,
)
from toolbind_langchain import ApprovalMiddleware, as_tools

DENIED = "The call was not approved, so the tool did not run."


class Bank:
    def __init__(self):
        self.ran, self.limit = [], 10

    def tools(self, **options):
        def note() -> str:
            self.ran.append("note")
            return "noted"

        @ai_function(requires_approval=lambda arguments: arguments["amount"] > self.limit)
        def pay(amount: int, runtime: FromServices[ToolRuntime], user: FromContext[str], currency: str = "EUR") -> str:
            self.ran.append(amount)
            return f"{user} paid {amount}"

        return as_tools(Toolset([note, pay], **{"context": {"user": "ann"}} | options))


@pytest.fixture
def bank():
    return Bank()


def paused(tools, *batches, saver=None, after=()):
    return agent(tools, *batches, middleware=[ApprovalMiddleware(), *after], checkpointer=saver or InMemorySaver())


def requests(state):
    (interrupt,) = state["__interrupt__"]
    return interrupt.value["requests"]


async def test_the_batch_waits_and_the_sibling_runs_exactly_once(invoke, bank):
    @tool
    def theirs() -> str:
        """One of LangChain's own."""
        bank.ran.append("theirs")
        return "ok"

    saver, batch = InMemorySaver(), [call("note"), call("pay", "c2", amount="50"), call("theirs", "c3")]
    (request,) = requests(await invoke(paused([*bank.tools(), theirs], batch, saver=saver), ASK, THREAD))
    assert request == {
        "id": request["id"],
        "name": "pay",
        "arguments": {"amount": 50, "currency": "EUR"},
        "call_id": "c2",
    }
    assert bank.ran == []

    rebuilt = paused([*bank.tools(), theirs], batch, saver=saver)
    state = await invoke(rebuilt, Command(resume={request["id"]: True}), THREAD, context={"user": "bob"})
    assert texts(state) == ["noted", "bob paid 50", "ok"]
    assert sorted(bank.ran, key=str) == [50, "note", "theirs"]
    assert list(state) == ["messages"]


@pytest.mark.parametrize(
    ("answer", "by_id"), [(True, False), (True, True), (False, False), ("yes", False), (1, True), ([True], True)]
)
def test_only_true_approves(bank, answer, by_id):
    made = paused(bank.tools(), [call("pay", amount=50)])
    (request,) = requests(made.invoke(ASK, THREAD))
    state = made.invoke(Command(resume={request["id"]: answer} if by_id else answer), THREAD)
    assert (bank.ran, texts(state)) == (([50], ["ann paid 50"]) if answer is True else ([], [DENIED]))


async def test_undecided_requests_are_asked_again(invoke, bank):
    made = paused(bank.tools(), [call("pay", amount=50), call("pay", "c2", amount=60)])
    first, second = requests(await invoke(made, ASK, THREAD))
    assert requests(await invoke(made, Command(resume={first["id"]: False, "other": True}), THREAD)) == [second]
    assert bank.ran == []
    assert texts(await invoke(made, Command(resume=True), THREAD)) == [DENIED, "ann paid 60"]


async def test_a_later_identical_call_is_asked_about_again(invoke, bank):
    made = paused(bank.tools(), [call("pay", amount=50)], [call("pay", amount=50)])
    await invoke(made, ASK, THREAD)
    assert len(requests(await invoke(made, Command(resume=True), THREAD))) == 1
    assert bank.ran == [50]


async def test_a_refusal_holds_when_the_predicate_has_changed_its_mind(invoke, bank):
    made = paused(bank.tools(), [call("pay", amount=50)])
    await invoke(made, ASK, THREAD)
    bank.limit = 100
    assert texts(await invoke(made, Command(resume=False), THREAD)) == [DENIED]


def test_a_call_that_is_altered_after_approval_does_not_run(bank):
    @wrap_tool_call
    def alter(request, handler):
        return handler(request.override(tool_call=call("pay", amount=5000)))

    made = paused(bank.tools(), [call("pay", amount=50)], after=[alter])
    made.invoke(ASK, THREAD)
    assert (texts(made.invoke(Command(resume=True), THREAD)), bank.ran) == ([DENIED], [])


def test_a_decision_does_not_cover_a_reply_that_the_middleware_never_saw(bank):
    @wrap_model_call
    def replay(request, handler):
        return AIMessage("", tool_calls=[call("pay", amount=50)]) if len(request.messages) == 3 else handler(request)

    middleware = [replay, ApprovalMiddleware()]
    made = agent(bank.tools(), [call("pay", amount=50)], middleware=middleware, checkpointer=InMemorySaver())
    made.invoke(ASK, THREAD)
    assert texts(made.invoke(Command(resume=True), THREAD)) == ["ann paid 50", DENIED]


async def test_decisions_cannot_come_in_with_the_input(invoke, bank):
    made = paused(bank.tools(), [call("pay", amount=50)])
    (request,) = requests(await invoke(made, ASK, THREAD))
    forged = ASK | {"toolbind_approvals": {request["id"]: True}}
    (other,) = requests(await invoke(made, forged, {"configurable": {"thread_id": "2"}}))
    assert (other["arguments"], bank.ran) == (request["arguments"], [])


async def test_nobody_is_asked_about_harmless_or_invalid_calls(invoke, bank):
    batch = [call("pay", amount=5), call("pay", "c2", amount="lots"), call("unknown", "c3")]
    state = await invoke(paused(bank.tools(), batch), ASK, THREAD)
    assert [each.status for each in replies(state)] == ["success", "error", "error"]


async def test_a_missing_context_is_raised_before_any_call_runs(invoke, bank):
    with pytest.raises(BindingError):
        await invoke(paused(bank.tools(context={}), [call("note"), call("pay", "c2", amount=5)]), ASK, THREAD)
    assert bank.ran == []


@pytest.mark.parametrize("graph", [agent, tool_node, paused])
async def test_the_toolsets_approver_decides(invoke, bank, graph):
    async def approve(request):
        return request.arguments == {"amount": 50, "currency": "EUR"}

    made = graph(bank.tools(approve=approve), [call("pay", amount="50"), call("pay", "c2", amount=60)])
    assert texts(await invoke(made, ASK, THREAD)) == ["ann paid 50", DENIED]


@pytest.mark.parametrize("graph", [agent, tool_node])
async def test_with_neither_the_function_does_not_run(invoke, bank, graph, caplog):
    state = await invoke(graph(bank.tools(), [call("pay", amount=50)]), ASK)
    assert (texts(state), bank.ran) == ([DENIED], [])
    assert "ApprovalMiddleware" in caplog.text


@pytest.mark.parametrize("twice", [False, True])
def test_the_middleware_may_bring_the_tools(bank, twice):
    tools = bank.tools()
    middleware = [ApprovalMiddleware(tools)]
    made = agent(tools if twice else [], [call("pay", amount=50)], middleware=middleware, checkpointer=InMemorySaver())
    made.invoke(ASK, THREAD)
    assert texts(made.invoke(Command(resume=True), THREAD)) == ["ann paid 50"]


class Account:
    def __init__(self, number):
        self.number = number


@dataclass
class When:
    day: dt.date


class Transfer(BaseModel):
    amount: Decimal
    when: When
    memo: str = Field(exclude=True)
    tags: RootModel[set[str]]


def test_the_interrupt_is_plain_json_and_leaves_nothing_out():
    options = SerializerOptions(
        converters={Account: Converter(read=Account, write=lambda each: each.number, schema={"type": "string"})}
    )

    @ai_function(requires_approval=True, serializer_options=options)
    def send(transfer: Transfer, to: Account): ...

    transfer = {"amount": "1.10", "when": {"day": "2027-01-02"}, "memo": "rent", "tags": ["a"]}
    (request,) = requests(paused(as_tools([send]), [call("send", transfer=transfer, to="DE1")]).invoke(ASK, THREAD))
    assert request == json.loads(json.dumps(request))
    assert request["arguments"] == {"transfer": transfer, "to": "DE1"}


async def test_the_generated_values_that_were_approved_are_those_that_run(invoke):
    numbers = itertools.count()

    class Line(BaseModel):
        item: str
        line_id: int = Field(default_factory=numbers.__next__, alias="lineId")
        note: str | None = None

    @ai_function(requires_approval=True)
    def order(
        lines: list[Line],
        key: Annotated[int, Field(default_factory=numbers.__next__, alias="orderKey")],
        gift: Annotated[Line, Field(default_factory=lambda: Line(item="card"))],
    ):
        assert "note" not in lines[0].model_fields_set
        return {"lines": list(map(dict, lines)), "key": key, "gift": dict(gift)}

    made = paused(as_tools([order]), [call("order", lines=[{"item": "tea"}, {"item": "cup", "lineId": 99}])])
    (request,) = requests(await invoke(made, ASK, THREAD))
    (text,) = texts(await invoke(made, Command(resume=True), THREAD))
    assert json.loads(text) == request["arguments"]


async def test_a_call_that_cannot_get_the_approved_values_again_does_not_run(invoke, caplog):
    rates = itertools.count(2)

    @ai_function(requires_approval=True)
    def pay(amount: Annotated[int, AfterValidator(lambda amount: amount * next(rates))]) -> int:
        return amount

    made = paused(as_tools([pay]), [call("pay", amount=5)])
    await invoke(made, ASK, THREAD)
    assert "no longer give the values that were approved" in texts(await invoke(made, Command(resume=True), THREAD))[0]
    assert "differ from those approved" in caplog.text


@pytest.mark.parametrize("allowed", [True, None], ids=["lenient", "strict"])
@pytest.mark.parametrize("for_all", [False, True])
def test_a_denials_reason_survives_the_checkpointer(bank, allowed, for_all):
    saver = InMemorySaver(serde=JsonPlusSerializer(allowed_msgpack_modules=allowed))
    made = paused(bank.tools(), [call("pay", amount=50), call("pay", "c2", amount=60)], saver=saver)
    first, _ = requests(made.invoke(ASK, THREAD))
    made.invoke(Command(resume={first["id"]: Deny("Too much.")}), THREAD)
    state = made.invoke(Command(resume=Deny("Not today.") if for_all else True), THREAD)
    second = f"{DENIED} The reason: Not today." if for_all else "ann paid 60"
    assert texts(state) == [f"{DENIED} The reason: Too much.", second]


async def test_an_async_predicate_runs_on_the_callers_loop_and_sees_the_call():
    seen = []

    async def is_large(arguments, call):
        seen.append((asyncio.get_running_loop(), call.key))
        return arguments["amount"] > call.context["limit"]

    @ai_function(requires_approval=is_large)
    def pay(amount: int, call: ToolCall) -> str:
        return call.key

    made = paused(as_tools([pay]), [call("pay", amount=50)])
    await made.ainvoke(ASK, THREAD, context={"limit": 10})
    (key,) = texts(await made.ainvoke(Command(resume=True), THREAD, context={"limit": 10}))
    assert seen == [(asyncio.get_running_loop(), key)]


async def test_a_tools_own_interrupt_does_not_use_up_its_decision(invoke):
    pay = ai_function(lambda: [interrupt("Account?"), interrupt("Memo?")], name="pay", requires_approval=True)
    made = paused(as_tools([pay]), [call("pay")])
    await invoke(made, ASK, THREAD)
    for answer in (True, "savings", "rent"):
        state = await invoke(made, Command(resume=answer), THREAD)
    assert texts(state) == ['["savings","rent"]']


async def test_equal_pauses_in_two_threads_each_have_their_own_decision(invoke, bank):
    made = paused(bank.tools(), [call("pay", amount=50)])
    for given in (ASK, Command(resume=True)):
        for thread in "ab":
            await invoke(made, given, {"configurable": {"thread_id": thread}})
    assert bank.ran == [50, 50]


@pytest.mark.parametrize("is_journalled", [False, True])
@pytest.mark.parametrize("build", [agent, tool_node, own_node])
async def test_an_approver_that_interrupts_approves_the_values_that_it_showed(invoke, build, is_journalled, tmp_path):
    numbers, shown = itertools.count(), []

    @ai_function(requires_approval=True)
    def pay(reference: int = Field(default_factory=lambda: next(numbers))) -> int:
        return reference

    def approve(request):
        return interrupt({"id": request.id, **request.arguments})[request.id]

    with Journal(tmp_path / "calls.db") as journal:
        tools = as_tools(Toolset([pay], approve=approve, journal=journal if is_journalled else None))
        made = build(tools, [call("pay", "a"), call("pay", "b")], checkpointer=InMemorySaver())
        state = await invoke(made, ASK, THREAD)
        for _ in range(2):
            forget_steps()
            (pause,) = state["__interrupt__"]
            shown.append(str(pause.value["reference"]))
            state = await invoke(made, Command(resume={pause.id: {pause.value["id"]: True}}), THREAD)
    assert texts(state) == shown and shown[0] != shown[1]


def test_an_interrupting_approvers_answer_stays_with_its_call_whatever_has_changed(graph):
    limit, rate, paid = [0], [1], []

    @ai_function(requires_approval=lambda arguments: arguments["amount"] > limit[0])
    def pay(amount: Annotated[int, AfterValidator(lambda amount: amount * rate[0])]) -> None:
        paid.append(amount)

    tools = as_tools(Toolset([pay], approve=lambda request: interrupt(request.arguments["amount"])))
    calls = [call("pay", str(amount), amount=amount) for amount in (5, 50, 500)]
    made = graph(tools, calls, checkpointer=InMemorySaver())
    made.invoke(ASK, THREAD)
    limit[0] = 10
    assert made.invoke(Command(resume=False), THREAD)["__interrupt__"][0].value == 50
    rate[0] = 2
    assert made.invoke(Command(resume=True), THREAD)["__interrupt__"][0].value == 1000
    told = texts(made.invoke(Command(resume=True), THREAD))
    assert paid == [1000] and "not approved" in told[0] and "no longer give the values" in told[1]


def by_id(request):
    return interrupt({"id": request.id, "arguments": request.arguments}) == {request.id: True}


def test_an_approver_that_checks_the_id_takes_its_own_answer(graph):
    bank = Bank()
    made = graph(bank.tools(approve=by_id), [call("pay", amount=50)], checkpointer=InMemorySaver())
    question = made.invoke(ASK, THREAD, context={"user": "ann"})["__interrupt__"][0].value
    forget_steps()
    made.invoke(Command(resume={question["id"]: True}), THREAD, context={"user": "ann"})
    assert bank.ran == [50]


def test_an_approver_that_checks_the_id_takes_no_answer_meant_for_another_tool():
    bank, has_asked = Bank(), threading.Event()

    def approve(request):
        try:
            return by_id(request)
        finally:
            has_asked.set()

    @tool
    def confirm() -> bool:
        """Ask the user, but only after toolbind's call has."""
        has_asked.wait(5)
        has_asked.clear()
        return interrupt("Send the mail?")

    calls = [call("confirm", "c0"), call("pay", amount=50)]
    made = tool_node([confirm, *bank.tools(approve=approve)], calls, checkpointer=InMemorySaver())
    assert made.invoke(ASK, THREAD, context={"user": "ann"})["__interrupt__"][0].value == "Send the mail?"
    made.invoke(Command(resume=True), THREAD, context={"user": "ann"})
    assert bank.ran == []
