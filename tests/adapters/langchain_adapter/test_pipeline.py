"""What core's pipeline gives a call, in a graph: its key, its progress, and arguments of its own."""

import copy
import threading
from typing import Annotated

from langchain_core.messages import AIMessage
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, interrupt
from pydantic import BaseModel, BeforeValidator

from adapters.langchain_adapter.support import ASK, THREAD, call, forget_steps, texts
from toolbind import ToolCall, ToolProgress, Toolset
from toolbind_langchain import as_tools, from_tool


def key(call: ToolCall) -> str:
    return call.key


async def test_the_key_differs_between_calls_turns_threads_and_runs(invoke, graph):
    batches = [call("key"), call("key")], [call("key")]
    saved, unsaved = graph(as_tools([key]), *batches, checkpointer=InMemorySaver()), graph(as_tools([key]), *batches)
    states = [await invoke(saved, ASK, {"configurable": {"thread_id": name}}) for name in "ab"]
    states += [await invoke(unsaved, ASK) for _ in range(2)]
    keys = [text for state in states for text in texts(state)]
    assert len(set(keys)) == len(keys) == 12


def test_the_key_differs_between_the_turns_of_a_node_that_calls_tools_itself():
    (tool,) = as_tools([key])
    graph = StateGraph(MessagesState).add_node(
        "n", lambda state: {"messages": [tool.invoke(call("key")) for _ in "ab"]}
    )
    assert len(set(texts(graph.set_entry_point("n").compile().invoke(ASK)))) == 2


async def test_the_key_is_the_same_after_resuming_elsewhere(invoke, graph):
    def confirm(call: ToolCall) -> str:
        interrupt(call.key)
        return call.key

    saver = InMemorySaver()
    state = await invoke(graph(as_tools([confirm]), [call("confirm")], checkpointer=saver), ASK, THREAD)
    forget_steps()
    rebuilt = graph(as_tools([confirm]), [call("confirm")], checkpointer=saver)
    assert texts(await invoke(rebuilt, Command(resume=True), THREAD)) == [state["__interrupt__"][0].value]


async def test_progress_from_any_thread_goes_to_the_custom_stream(graph):
    def index(call: ToolCall) -> None:
        helper = threading.Thread(target=call.report, args=("Half", 1, 2))
        helper.start()
        helper.join()

    made, expected = graph(as_tools([index]), [call("index")]), [ToolProgress("c1", "index", "Half", 1, 2)]
    assert list(made.stream(ASK, stream_mode="custom")) == expected
    assert [event async for event in made.astream(ASK, stream_mode="custom")] == expected


async def test_no_tool_or_validator_changes_the_state(invoke, graph):
    def spoil(data):
        data["items"].append("spoiled")
        return data

    class Order(BaseModel):
        data: Annotated[dict, BeforeValidator(spoil)]

    def ours(data: Annotated[dict, BeforeValidator(spoil)]) -> dict:
        return data

    def theirs(name, schema, function):
        return from_tool(StructuredTool(name=name, description="", args_schema=schema, func=function))

    tools = [ours, theirs("typed", Order, lambda data: data), theirs("plain", {"properties": {"data": {}}}, spoil)]
    calls = [call(name, name, data={"items": []}) for name in ("ours", "typed", "plain")]
    state = await invoke(graph(as_tools(tools), copy.deepcopy(calls)), ASK)
    assert state["messages"][1].tool_calls == calls
    assert texts(state) == ['{"items":["spoiled"]}'] * 3


def test_middleware_sees_the_calls_of_a_reply_that_was_cut_off():
    seen = []

    def audit(call):
        seen.append(call.refusal)
        yield call

    graph = StateGraph(MessagesState).add_node("tools", ToolNode(as_tools(Toolset([key], middleware=[audit]))))
    reply = AIMessage("", tool_calls=[call("key")], response_metadata={"finish_reason": "length"})
    state = graph.set_entry_point("tools").compile().invoke({"messages": [reply]})
    assert seen == texts(state) == ["The reply was cut off, so this call did not run."]
