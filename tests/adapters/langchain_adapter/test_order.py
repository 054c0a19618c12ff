"""Writes never race, overtake or repeat, whatever holds up, answers, pauses or cancels a call."""

import asyncio
import contextlib
import copy
import gc
import inspect
import threading
import time
import tracemalloc
from typing import TypedDict

import anyio
import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_tool_call
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph import MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.pregel._runner import PregelRunner
from langgraph.types import Command, interrupt

from adapters.langchain_adapter.support import (
    ASK,
    PNG,
    THREAD,
    Wrapper,
    agent,
    call,
    forget_steps,
    replies,
    texts,
    tool_node,
)
from toolbind import (
    BindingError,
    CancellationToken,
    DataContent,
    FromContext,
    Journal,
    OperationCancelled,
    ToolError,
    Toolset,
    ai_function,
)
from toolbind_langchain import ApprovalMiddleware, _ordering, as_tools

OUT_OF_ORDER = "An earlier call of this reply has not run yet, so this one did not run."


class Notes(list):
    def note(self, n: int) -> str:
        self.append(n)
        return f"noted {n}"

    def ask(self, n: int) -> str:
        answer = interrupt(n)
        self.append(n)
        return f"{n}: {answer}"

    def read(self) -> list[int]:
        return list(self)

    def tools(self, **options):
        return as_tools(Toolset([self.note, self.ask, ai_function(self.read, read_only=True)], **options))


@pytest.fixture
def notes():
    return Notes()


def batch(*names):
    return [call(name, f"c{n}", **({} if name == "read" else {"n": n})) for n, name in enumerate(names)]


def questions(state):
    return [each.value for each in state["__interrupt__"]]


async def test_a_call_that_middleware_holds_back_keeps_its_place(invoke, graph, notes):
    slow = Wrapper(lambda request: time.sleep(0.08) if request.tool_call["id"] == "c0" else None)
    state = await invoke(graph(notes.tools(), batch("note", "read", "note"), wrapper=slow), ASK)
    assert texts(state) == ["noted 0", "[0]", "noted 2"]


class Supplying(Wrapper):
    """Gives each call its tool at run time, as for tools that differ from user to user."""

    def __init__(self, tools, before):
        super().__init__(before)
        self.tools = {each.name: each for each in tools}

    def wrap(self, request, handler):
        return super().wrap(request.override(tool=self.tools[request.tool_call["name"]]), handler)

    async def awrap(self, request, handler):
        return await super().awrap(request.override(tool=self.tools[request.tool_call["name"]]), handler)


async def test_tools_that_middleware_supplies_keep_their_order(invoke, graph, notes):
    slow = Supplying(notes.tools(), lambda request: time.sleep(0.04) if request.tool_call["id"] == "c0" else None)
    state = await invoke(graph(notes.tools()[2:], batch("note", "read", "note"), wrapper=slow), ASK)
    assert texts(state) == ["noted 0", "[0]", "noted 2"]


def test_no_call_is_refused_for_a_slow_langchain_tool_that_middleware_supplies(graph, notes, monkeypatch):
    monkeypatch.setattr(_ordering, "_MAX_WAIT_SECONDS", 0)
    noted = threading.Event()
    note = ai_function(lambda n: noted.set() or "noted", name="note")
    tools = as_tools([note, tool("wait", description="Wait.")(lambda n: noted.wait(20) and "waited")])
    made = graph(tools[:1], batch("wait", "note"), wrapper=Supplying(tools, lambda request: None))
    assert texts(made.invoke(ASK)) == ["waited", "noted"]


async def test_a_call_that_middleware_answers_holds_nothing_up(invoke, graph, notes):
    cache = Wrapper(lambda request: request.tool_call["id"] == "c1" and ToolMessage("cached", tool_call_id="c1"))
    state = await invoke(graph(notes.tools(), batch(*["note"] * 4), wrapper=cache), ASK)
    assert (notes, texts(state)[1]) == ([0, 2, 3], "cached")


async def test_the_calls_behind_one_that_is_held_back_too_long_are_refused(invoke, graph, notes, monkeypatch):
    monkeypatch.setattr(_ordering, "_MAX_WAIT_SECONDS", 0)
    refused, seen = threading.Event(), []

    def audit(call):
        seen.append((call.call_id, call.refusal))
        yield call
        refused.set()

    held = Wrapper(lambda request: request.tool_call["id"] == "c0" and not refused.wait(20))
    state = await invoke(graph(notes.tools(middleware=[audit]), batch("note", "note"), wrapper=held), ASK)
    assert (notes, texts(state)) == ([0], ["noted 0", OUT_OF_ORDER])
    assert seen == [("c1", OUT_OF_ORDER), ("c0", None)]


async def test_an_interrupt_holds_back_the_later_calls_and_repeats_no_earlier_one(invoke, graph, notes):
    made = graph(notes.tools(), batch("note", "ask", "read", "ask", "note"), checkpointer=InMemorySaver())
    assert (questions(await invoke(made, ASK, THREAD)), notes) == ([1], [0])
    assert (questions(await invoke(made, Command(resume="a"), THREAD)), notes) == ([3], [0, 1])
    state = await invoke(made, Command(resume="b"), THREAD)
    assert (texts(state), notes) == (["noted 0", "1: a", "[0,1]", "3: b", "noted 4"], [0, 1, 3, 4])


@pytest.mark.parametrize("is_nested", [False, True])
async def test_a_bare_answer_is_not_given_to_the_next_question_when_the_thread_is_continued(graph, notes, is_nested):
    made = graph(notes.tools(), batch("ask", "ask"), checkpointer=None if is_nested else InMemorySaver())
    if is_nested:
        made = StateGraph(MessagesState).add_node("inner", made).set_entry_point("inner").compile(InMemorySaver())
    await made.ainvoke(ASK, THREAD)
    assert questions(await made.ainvoke(Command(resume="a"), THREAD)) == [1]
    assert (questions(await made.ainvoke(None, THREAD)), notes) == ([1], [0])  # as after a crash
    assert texts(await made.ainvoke(Command(resume="b"), THREAD)) == ["0: a", "1: b"]


@pytest.mark.parametrize("reason", ["stop", "length"])
def test_a_tool_node_may_keep_its_messages_under_another_key(notes, reason):
    class State(TypedDict):
        messages: list
        history: list

    slow = Wrapper(lambda request: time.sleep(0.08) if request.tool_call["id"] == "c0" else None)
    node = ToolNode(notes.tools(), messages_key="history", wrap_tool_call=slow.wrap)
    made = StateGraph(State).add_node("tools", node).set_entry_point("tools").compile()
    reply = AIMessage("", tool_calls=batch("note", "note"), response_metadata={"finish_reason": reason})
    made.invoke({"messages": [AIMessage("Something else.")], "history": [reply]})
    assert notes == ([0, 1] if reason == "stop" else [])


async def test_an_interrupt_in_middleware_holds_back_the_later_calls(invoke, graph, notes):
    class Asking(Wrapper):
        async def awrap(self, request, handler):
            return self.before(request) or await handler(request)

    asking = Asking(lambda request: request.tool_call["id"] == "c0" and not interrupt("Sure?"))
    made = graph(notes.tools(), batch("note", "note"), wrapper=asking, checkpointer=InMemorySaver())
    assert questions(await invoke(made, ASK, THREAD)) == ["Sure?"]
    await asyncio.sleep(0.08)  # an async ToolNode leaves its other calls running
    assert notes == []
    assert (texts(await invoke(made, Command(resume=True), THREAD)), notes) == (["noted 0", "noted 1"], [0, 1])


@pytest.mark.skipif(
    "interrupt_mode" not in inspect.signature(HumanInTheLoopMiddleware).parameters,
    reason="this langchain can't ask about each call by itself",
)
async def test_calls_whose_questions_are_answered_in_any_order_run_in_the_models(invoke, notes):
    asking = HumanInTheLoopMiddleware({"note": True}, interrupt_mode="per_call")
    made = agent(notes.tools(), batch("note", "note", "note"), middleware=[asking], checkpointer=InMemorySaver())
    state = await invoke(made, ASK, THREAD)
    for open_questions in (3, 2, 1):
        assert (len(state["__interrupt__"]), notes) == (open_questions, [])
        last = max(state["__interrupt__"], key=lambda each: each.value["args"]["n"])
        state = await invoke(made, Command(resume={last.id: {"type": "approve"}}), THREAD)
    assert notes == [0, 1, 2]


def test_a_call_stays_behind_a_pause_that_langgraph_is_slow_to_commit(notes, monkeypatch):
    commit = PregelRunner.commit

    def slow_commit(runner, task, exception):
        if exception and exception.args[0]:  # the question, and not a call that is postponed behind it
            time.sleep(0.1)
        commit(runner, task, exception)

    def ask_about_the_first(request):
        if request.tool_call["args"]["n"] == 0:
            time.sleep(0.01)  # until the runner waits for the task, so that its own thread commits it
            interrupt("Sure?")

    monkeypatch.setattr(PregelRunner, "commit", slow_commit)
    wrapper = Wrapper(ask_about_the_first)
    made = agent(notes.tools(), batch("note", "note"), wrapper=wrapper, checkpointer=InMemorySaver())
    assert (questions(made.invoke(ASK, THREAD)), notes) == (["Sure?"], [])
    made.invoke(Command(resume=True), THREAD)
    assert notes == [0, 1]


@pytest.mark.parametrize("durability", ["async", "exit"])
async def test_another_process_goes_on_behind_the_calls_that_have_finished(invoke, graph, notes, durability):
    made = graph(notes.tools(), batch("read", "note", "ask", "ask", "note"), checkpointer=InMemorySaver())
    state = await invoke(made, ASK, THREAD, durability=durability)
    for question, answer in ((2, "a"), (3, "b")):
        assert questions(state) == [question] == [made.get_state(THREAD).interrupts[-1].value]
        forget_steps()
        state = await invoke(made, Command(resume=answer), THREAD, durability=durability)
    assert (texts(state), notes) == (["[]", "noted 1", "2: a", "3: b", "noted 4"], [1, 2, 3, 4])


def test_an_approver_that_interrupts_pays_each_once_in_any_process(notes):
    pay = ai_function(notes.note, requires_approval=True)
    tools = as_tools(Toolset([pay], approve=lambda request: interrupt(request.arguments["n"])))
    inner = tool_node(tools, batch("note", "note", "note"))
    made = StateGraph(MessagesState).add_node("inner", inner).set_entry_point("inner").compile(InMemorySaver())
    state = made.invoke(ASK, THREAD)
    for answer in (True, False, True):
        forget_steps()
        state = made.invoke(Command(resume={state["__interrupt__"][0].id: answer}), THREAD)
    assert (notes, [each.status for each in replies(state)]) == ([0, 2], ["success", "error", "success"])


@pytest.mark.parametrize(
    "result",
    [
        10**30,
        DataContent(PNG, "image/png"),
        ToolMessage("mine", tool_call_id="m", artifact=[1]),
        Command(update={"messages": [ToolMessage("mine", tool_call_id="m")]}),
    ],
    ids=lambda result: type(result).__name__,
)
def test_a_result_is_kept_whole_when_one_of_langchains_tools_pauses_its_task(notes, result):
    make = ai_function(lambda: notes.append("made") or copy.deepcopy(result), name="make")
    tools = as_tools([make, tool("ask", description="Ask.")(notes.ask)])
    saver = InMemorySaver(serde=JsonPlusSerializer(allowed_msgpack_modules=None))
    made = tool_node(tools, [call("make", "m"), *batch("ask")], checkpointer=saver)
    made.invoke(ASK, THREAD)
    forget_steps()
    kept = replies(made.invoke(Command(resume="a"), THREAD))[0]
    assert notes == ["made", 0]
    (direct,) = replies(tool_node(tools, [call("make", "m")]).invoke(ASK))
    assert (kept.content, kept.artifact) == (direct.content, direct.artifact)


@pytest.mark.parametrize("stop", ["interrupt", "error"])
@pytest.mark.parametrize("is_late", [False, True])
async def test_no_call_outlives_a_run_that_one_of_langchains_tools_has_stopped(notes, stop, is_late):
    """An async `ToolNode` ends with the first of its calls that raises, and leaves the others running."""
    started, ended = asyncio.Event(), asyncio.Event()

    async def note(n: int) -> str:
        started.set()
        await asyncio.sleep(0.05)
        return notes.note(n)

    async def ask(n: int) -> str:
        if not is_late:
            await started.wait()
        if stop == "interrupt":
            return interrupt(n)
        if not ended.is_set():
            raise ConnectionError
        return "a"

    class Late(Wrapper):
        async def awrap(self, request, handler):
            if request.tool.name == "note":
                await ended.wait()
            return await handler(request)

    tools = as_tools([note, tool(description="Ask.")(ask)])
    wrapper = Late(None) if is_late else None
    made = tool_node(tools, batch("note", "note", "ask"), checkpointer=InMemorySaver(), wrapper=wrapper)
    others = asyncio.all_tasks()
    with contextlib.suppress(ConnectionError):
        await made.ainvoke(ASK, THREAD)
    at_the_end = list(notes)
    ended.set()
    await asyncio.gather(*asyncio.all_tasks() - others)
    assert notes == at_the_end == ([] if is_late else [0, 1])
    forget_steps()
    resumed = await made.ainvoke(Command(resume="a") if stop == "interrupt" else None, THREAD)
    assert (texts(resumed), notes) == (["noted 0", "noted 1", "a"], [0, 1])


def test_a_copy_of_a_paused_thread_shares_no_later_result():
    def whose(user: FromContext[str]) -> str:
        return user

    saver = InMemorySaver()
    made = agent(as_tools([whose]), [call("whose")], checkpointer=saver, interrupt_before=["tools"])
    made.invoke(ASK, THREAD)
    paused = saver.get_tuple(THREAD)
    copied = {"configurable": {"thread_id": "2", "checkpoint_ns": ""}}
    saver.put(copied, paused.checkpoint, paused.metadata, paused.checkpoint["channel_versions"])
    assert texts(made.invoke(None, THREAD, context={"user": "ann"})) == ["ann"]
    assert texts(made.invoke(None, copied, context={"user": "bob"})) == ["bob"]


class Redacting(Wrapper):
    def wrap(self, request, handler):
        message = handler(request)
        return message.model_copy(update={"content": message.content.replace("noted", "redacted")})


def test_a_step_that_ends_normally_stores_only_what_middleware_made_of_a_result(graph, notes):
    saver = InMemorySaver()
    graph(notes.tools(), batch("note", "note"), wrapper=Redacting(None), checkpointer=saver).invoke(ASK, THREAD)
    stored = repr(list(saver.list(THREAD)))
    assert "redacted" in stored and "noted" not in stored


@pytest.mark.parametrize("memory", ["process", "checkpoint", "journal"])
def test_a_paused_task_stores_no_result_that_middleware_would_redact_and_repeats_no_write(notes, memory, tmp_path):
    def fail() -> None:
        notes.append("failed")
        raise ToolError("noted, but")

    peek = ai_function(lambda: "noted", name="peek", read_only=True)
    denied = ai_function(notes.note, name="denied", requires_approval=True)
    journal = Journal(tmp_path / "calls.db")
    asking = Toolset([notes.ask], journal=journal)  # its journal is no help to the others
    others = {"approve": lambda _: False, "journal": journal if memory == "journal" else None}
    tools = as_tools(Toolset([asking, notes.note, fail, peek, denied], **others))
    calls, saver = [call("peek", "p"), call("fail", "f"), *batch("note", "denied", "ask")], InMemorySaver()
    made = tool_node(tools, calls, wrapper=Redacting(None), checkpointer=saver)
    made.invoke(ASK, THREAD)
    if memory != "process":
        forget_steps()
    told = texts(made.invoke(Command(resume="a"), THREAD))
    assert "noted" not in repr(list(saver.list(THREAD)))
    assert (notes, told[0], told[4]) == (["failed", 0, 2], "redacted", "2: a") and "not approved" in told[3]
    if memory == "checkpoint":
        assert "may have taken effect" in told[1] and "did run" in told[2]
    else:
        assert told[1:3] == ["redacted, but", "redacted 0"]
    journal.close()


def test_a_nodes_own_code_may_redact_too(notes):
    node, saver = ToolNode(notes.tools()), InMemorySaver()
    graph = StateGraph(MessagesState).add_node("tools", lambda state: node.invoke(state) and {})
    made = graph.set_entry_point("tools").compile(saver)
    made.invoke({"messages": [AIMessage("", tool_calls=batch("note", "ask"))]}, THREAD)
    forget_steps()
    made.invoke(Command(resume="a"), THREAD)
    assert notes == [0, 1] and "noted" not in repr(list(saver.list(THREAD)))


@pytest.mark.parametrize("others", [[], [ApprovalMiddleware()]])
def test_a_result_that_middleware_blocks_is_not_stored(notes, others):
    @wrap_tool_call
    def block(request, handler):
        if "noted" in (message := handler(request)).content:
            raise PermissionError
        return message

    saver = InMemorySaver()
    made = agent(notes.tools(), batch("note"), middleware=[*others, block], checkpointer=saver)
    with pytest.raises(PermissionError):
        made.invoke(ASK, THREAD)
    forget_steps()
    assert "did run" in texts(made.invoke(None, THREAD))[0]
    assert notes == [0] and "noted" not in repr(list(saver.list(THREAD)))


async def test_a_skipped_call_leaves_its_subgraph_to_no_other(invoke, graph):
    def work(state):
        return {"text": interrupt("Go on?") if state["text"] == "second" else "first done"}

    subgraph = StateGraph(dict).add_node(work).set_entry_point("work").compile()
    delegate = ai_function(lambda text: subgraph.invoke({"text": text})["text"], name="delegate")
    calls = [call("delegate", text, text=text) for text in ("first", "second")]
    made = graph(as_tools([delegate]), calls, checkpointer=InMemorySaver())
    await invoke(made, ASK, THREAD)
    assert texts(await invoke(made, Command(resume="second done"), THREAD)) == ["first done", "second done"]


async def test_middleware_may_send_a_call_twice(invoke, graph, notes):
    class Twice(Wrapper):
        def wrap(self, request, handler):
            return handler(request) and handler(request)

        async def awrap(self, request, handler):
            return await handler(request) and await handler(request)

    await invoke(graph(notes.tools(), batch("note"), wrapper=Twice(None), checkpointer=InMemorySaver()), ASK, THREAD)
    assert notes == [0, 0]


async def test_no_call_runs_behind_one_that_raises_out_of_the_run(invoke, graph, notes):
    def whoami(user: FromContext[str]) -> None:
        notes.append(user)

    with pytest.raises(BindingError):
        await invoke(graph([*as_tools([whoami]), *notes.tools()], [call("whoami", "w"), *batch("note")]), ASK)
    await asyncio.sleep(0.02)
    assert notes == []


def test_a_node_may_try_its_reply_again_after_an_error(notes):
    def whoami(user: FromContext[str]) -> str:
        return user

    def answer(state):
        with pytest.raises(BindingError):
            ToolNode(as_tools([whoami, notes.note])).invoke(state)
        return ToolNode(as_tools(Toolset([whoami, notes.note], context={"user": "ann"}))).invoke(state)

    made = StateGraph(MessagesState).add_node(answer).set_entry_point("answer").compile()
    reply = AIMessage("", tool_calls=[call("whoami", "w"), *batch("note")])
    state = made.invoke({"messages": [reply]}, {"max_concurrency": 1})
    assert (texts(state), notes) == (["ann", "noted 0"], [0])


class Store:
    """Writing "old" lasts until it is released."""

    def __init__(self):
        self.events, self.began, self.release = [], threading.Event(), threading.Event()

    def put(self, value: str) -> str:
        self.events.append(f"begin {value}")
        if value == "old":
            self.began.set()
            self.release.wait(20)
        self.events.append(f"end {value}")
        return f"set to {value}"


WRITES = [call("put", value, value=value) for value in ("old", "new")]
IN_ORDER = ["begin old", "end old", "begin new", "end new"]


@pytest.mark.parametrize("count", [1, 2])
async def test_a_cancelled_task_waits_for_its_write_and_does_not_repeat_it(graph, count):
    store = Store()
    options = {"middleware": [ApprovalMiddleware()]} if graph is agent and count == 1 else {}
    made = graph(as_tools([store.put]), WRITES[:count], checkpointer=InMemorySaver(), **options)
    task = asyncio.create_task(made.ainvoke(ASK, THREAD))
    assert await asyncio.to_thread(store.began.wait, 20)
    task.cancel()
    asyncio.get_running_loop().call_later(0.05, store.release.set)
    with pytest.raises(asyncio.CancelledError):
        await task
    assert store.events == IN_ORDER[:2]
    await asyncio.sleep(0.02)  # LangGraph stores writes in the background
    forget_steps()
    assert texts(await made.ainvoke(None, THREAD)) == ["set to old", "set to new"][:count]
    assert store.events == IN_ORDER[: 2 * count]


@pytest.mark.parametrize("mode", ["values", "messages", "events"])
async def test_no_write_repeats_after_a_cancellation_that_stops_langgraphs_clean_up(graph, mode):
    """Starlette cancels in this way when a client leaves."""
    store = Store()
    made = graph(as_tools([store.put]), WRITES, checkpointer=InMemorySaver())
    others = asyncio.all_tasks()

    async def stream():
        events = made.astream_events(ASK, THREAD) if mode == "events" else made.astream(ASK, THREAD, stream_mode=mode)
        async for _ in events:
            pass

    async with anyio.create_task_group() as group:
        group.start_soon(stream)
        assert await asyncio.to_thread(store.began.wait, 20)
        group.cancel_scope.cancel()
        asyncio.get_running_loop().call_later(0.02, store.release.set)
    while "end old" not in store.events or asyncio.all_tasks() - others:
        await asyncio.sleep(0.005)
    forget_steps()
    assert texts(await made.ainvoke(None, THREAD)) == ["set to old", "set to new"]
    assert store.events == IN_ORDER


def test_the_large_results_of_finished_runs_are_not_kept_in_memory(graph):
    made = graph(as_tools([ai_function(lambda size: "x" * size, name="export")]), [call("export", size=5_000_000)])
    tracemalloc.start()
    try:
        made.invoke(ASK, THREAD)
        gc.collect()
        assert tracemalloc.get_traced_memory()[0] < 2_000_000
    finally:
        tracemalloc.stop()


async def test_a_cancelled_token_keeps_the_write_and_leaves_the_rest_to_resume(invoke, graph, notes):
    token = CancellationToken()
    stop = ai_function(lambda: notes.append("stop") or token.cancel() or "stopped", name="stop")
    made = graph([*as_tools([stop]), *notes.tools()], [call("stop", "s"), *batch("note")], checkpointer=InMemorySaver())
    with pytest.raises(OperationCancelled):
        await invoke(made, ASK, {"configurable": {"thread_id": "1", "cancellation": token}})
    forget_steps()
    assert (texts(await invoke(made, None, THREAD)), notes) == (["stopped", "noted 0"], ["stop", 0])


@pytest.mark.parametrize("read_only", [False, True])
async def test_a_cancelled_async_call_runs_again_only_if_it_reads(graph, read_only):
    started = asyncio.Queue()

    @ai_function(read_only=read_only)
    async def fetch(started: FromContext[asyncio.Queue | None]) -> str:
        if started:
            started.put_nowait(True)
            await asyncio.Event().wait()
        return "fetched"

    made = graph(as_tools([fetch]), [call("fetch")], checkpointer=InMemorySaver())
    task = asyncio.create_task(made.ainvoke(ASK, THREAD, context={"started": started}))
    await started.get()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    (text,) = texts(await made.ainvoke(None, THREAD, context={"started": None}))
    assert text == "fetched" if read_only else "may have taken effect" in text


async def test_no_call_starts_while_a_write_that_timed_out_still_runs(graph, monkeypatch):
    monkeypatch.setattr("toolbind._calls.pipeline._SECONDS_TO_END", 0.01)
    store = Store()
    state = await graph(as_tools([ai_function(store.put, timeout=0.05)]), WRITES).ainvoke(ASK)
    assert store.events == IN_ORDER[:1]
    store.release.set()
    assert [each.status for each in replies(state)] == ["error", "error"]
    assert "still running" in texts(state)[1]
