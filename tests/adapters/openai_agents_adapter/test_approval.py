"""Pausing a run of the Agents SDK, and resuming it from JSON."""

import asyncio
import contextlib
import json

import pytest
from agents import (
    AgentsException,
    RunConfig,
    RunHooks,
    Runner,
    RunState,
    SQLiteSession,
    ToolSearchTool,
    function_tool,
    tool_namespace,
)

from adapters.framework_tools import Bank
from conformance.openai_agents_harness import agent, results
from toolbind import BindingError, FromContext, FunctionCallContent, Journal, Toolset, ai_function
from toolbind_openai_agents import approval_request, as_tool, as_tools

PAY = ("pay", {"amount": 500})
AROUND = [("note", {"text": "before"}), PAY, ("note", ""), ("statement", {}), ("note", {"unknown": 1})]


@pytest.fixture
def bank():
    return Bank()


class SlowPayment(RunHooks):
    async def on_tool_start(self, context, agent, tool):
        await asyncio.sleep(0.02 if tool.name == "pay" else 0)


async def pause(tools, *replies, **options):
    return await Runner.run(agent(as_tools(tools), *replies), "Go.", **options)


async def resume(tools, stored, *decisions, replies=(), always=False, **options):
    """Resume with new tools and a new agent. A decision is True, the message of a rejection, or None for none yet."""
    made = agent(as_tools(tools), *replies)
    state = await RunState.from_string(made, stored if isinstance(stored, str) else stored.to_state().to_string())
    for interruption, decision in zip(state.get_interruptions(), decisions, strict=True):
        if decision is True:
            state.approve(interruption, always_approve=always)
        elif decision is not None:
            state.reject(interruption, rejection_message=decision)
    run = await Runner.run(made, state, **options)
    assert "toolbind" not in json.dumps(made.requests)
    return run


async def test_what_was_shown_runs(bank):
    paused = await pause(bank.tools(), ("pay", '{"amount": 500.10}'))
    shown = approval_request(paused.interruptions[0])
    run = await resume(bank.tools(), paused, True)
    assert (shown["name"], shown["is_held"], bank.done) == ("pay", False, [shown["arguments"]["amount"]])
    assert shown["arguments"]["reference"] == results(run)[0].text


async def test_a_streamed_run_pauses_and_resumes_in_memory(bank):
    made = agent(as_tools(bank.tools()), AROUND, is_chat=True)
    paused = Runner.run_streamed(made, "Go.")
    assert [event async for event in paused.stream_events()]
    state, shown = paused.to_state(), approval_request(paused.interruptions[0])
    for interruption in paused.interruptions:
        state.approve(interruption)
    run = Runner.run_streamed(made, state)
    assert [event async for event in run.stream_events()]
    assert bank.done == ["before", "500", "none"]
    assert shown["arguments"]["reference"] in [result.text for result in results(run)]


async def test_a_call_with_empty_arguments_pauses_like_any_other(bank):
    paused = await pause(bank.tools(), ("close", ""))
    assert (approval_request(paused.interruptions[0])["arguments"], bank.done) == ({}, [])
    await resume(bank.tools(), paused, True)
    assert bank.done == ["closed"]


async def test_later_calls_wait_with_a_pause_and_their_decisions_are_good_once(bank):
    async def is_large(arguments):
        await asyncio.sleep(0.01)
        return True

    tools = [ai_function(bank.pay, requires_approval=is_large), bank.note, bank.statement]
    paused = await pause(tools, AROUND)
    assert [approval_request(each)["is_held"] for each in paused.interruptions] == [False, True, True]
    assert bank.done == ["before"]
    first, second = [await resume(tools, paused, True, True, True, hooks=SlowPayment()) for _ in range(2)]
    assert results(first)[-1].text == '["before","500","none"]'
    assert ["already been used" in result.text for result in results(second)[-3:]] == [True] * 3
    assert bank.done == ["before", "500", "none"]


async def test_decisions_may_come_one_at_a_time_but_none_overtakes_an_undecided_call(bank):
    calls = [PAY, ("note", {}), ("close", {})]
    first = await resume(bank.tools(), await pause(bank.tools(), calls), True, None, None)
    await resume(bank.tools(), first, "No.", True)
    assert bank.done == ["500", "closed"]
    early = await resume(bank.tools(), await pause(bank.tools(), calls), None, "No.", True)
    assert "waits for approval" in results(early)[-1].text
    await resume(bank.tools(), early, True)
    assert bank.done == ["500", "closed", "500"]


async def test_a_call_that_is_decided_after_a_resume_runs_what_was_first_shown(bank):
    paused = await pause(bank.tools(), [("close", {}), PAY])
    shown = approval_request(paused.interruptions[1])
    run = await resume(bank.tools(), await resume(bank.tools(), paused, True, None), True)
    assert (bank.done, results(run)[1].text) == (["closed", "500"], shown["arguments"]["reference"])


@pytest.mark.parametrize("namespace", ["bank", "pay"])
async def test_a_tool_in_a_namespace_or_with_deferred_loading_resumes(bank, namespace):
    def made(*replies):
        if namespace == "pay":
            return agent([as_tool(bank.pay, defer_loading=True), ToolSearchTool()], *replies)
        return agent(tool_namespace(name="bank", description="Money.", tools=as_tools([bank.pay])), *replies)

    call = {
        "type": "function_call",
        "call_id": "a",
        "name": "pay",
        "namespace": namespace,
        "arguments": '{"amount":500}',
    }
    paused = await Runner.run(made({"id": "r", "status": "completed", "output": [call]}), "Go.")
    state = await RunState.from_string(resumed := made(), paused.to_state().to_string())
    state.approve(state.get_interruptions()[0])
    await Runner.run(resumed, state)
    assert bank.done == ["500"]


async def test_one_agents_standing_approval_goes_no_further_than_it_does_for_the_sdks_own_tools(bank):
    async def pauses_after_a_handoff(close):
        second = agent([close], FunctionCallContent("b", "close", "{}"))
        second.name = "second"
        first = agent([close], ("close", {}), ("transfer_to_second", {}), handoffs=[second])
        state = (await Runner.run(first, "Go.")).to_state()
        state.approve(state.get_interruptions()[0], always_approve=True)
        return bool((await Runner.run(first, state)).interruptions)

    theirs = function_tool(lambda: None, name_override="close", needs_approval=True)
    assert await pauses_after_a_handoff(as_tool(bank.close)) is await pauses_after_a_handoff(theirs)


async def test_two_agents_that_share_a_tool_each_keep_their_standing_approval(bank):
    closing = [FunctionCallContent(call_id, "close", "{}") for call_id in "abc"]
    second = agent(as_tools([bank.close]), *closing[1:])
    second.name = "second"
    first = agent(as_tools([bank.close]), closing[0], ("transfer_to_second", {}), handoffs=[second])
    run = await Runner.run(first, "Go.")
    while run.interruptions:
        state = run.to_state()
        state.approve(run.interruptions[0], always_approve=True)
        run = await Runner.run(first, state)
    assert bank.done == ["closed"] * 3


async def test_approving_a_held_call_does_not_go_round_its_own_approver(bank):
    tools = [Toolset([bank.pay]), Toolset([bank.close], approve=lambda request: False)]
    await resume(tools, await pause(tools, [PAY, ("close", {})]), True, True)
    assert bank.done == ["500"]


async def test_a_standing_approval_covers_later_calls_but_lets_none_overtake_a_pause(bank):
    later = [FunctionCallContent(call_id, name, "{}") for call_id, name in [("a", "close"), ("c", "close")]]
    replies = [later[0], [FunctionCallContent("b", *PAY), later[1]]]
    run = await resume(bank.tools(), await pause(bank.tools(), ("close", {})), True, replies=replies, always=True)
    assert (bank.done, [each.name for each in run.interruptions]) == (["closed"] * 2, ["pay"])
    assert "waits for approval" in results(run)[-1].text


async def test_an_edited_call_does_not_run(bank):
    stored = (await pause(bank.tools(), PAY)).to_state().to_string()
    edited = stored.replace(": 500}", ": 9000}")
    assert edited != stored
    with contextlib.suppress(AgentsException):  # newer versions notice it themselves
        await resume(bank.tools(), edited, True)
    assert bank.done == []


async def test_a_later_call_with_the_same_id_does_not_run_on_the_decision(bank):
    paused = await pause(bank.tools(), FunctionCallContent("a", *PAY))
    with contextlib.suppress(AgentsException):
        await resume(bank.tools(), paused, True, replies=[FunctionCallContent("a", "pay", {"amount": 9000})])
    assert bank.done == ["500"]


async def test_the_toolsets_context_stays_out_of_the_stored_state():
    @ai_function(requires_approval=True)
    def sign(key: FromContext[str], user: FromContext[str]) -> str:
        return f"{user} {len(key)}"

    tools = Toolset([sign], context={"key": "made-up-secret"})
    stored = (await pause(tools, ("sign", {}), context={"user": "ann"})).to_state().to_string()
    assert "made-up-secret" not in stored
    assert results(await resume(tools, stored, True))[0].text == "ann 14"


@pytest.mark.parametrize("options", [{}, {"auto_previous_response_id": True}])
async def test_middleware_sees_a_rejected_call_once_and_the_rejection_stands(bank, options):
    paused = await pause(bank.tools(), PAY, **options)
    run = await resume(bank.tools(), paused, "Too much.", replies=[FunctionCallContent("b", "note", "{}")])
    assert (results(run)[0].text, results(run)[0].is_error) == ("Too much.", True)
    assert bank.audited == [("pay", 500, True), ("note", None, False)]
    await resume(bank.tools(), paused, True)
    assert bank.done == ["none"]


async def test_a_rejection_is_in_the_journal_although_the_model_is_not_asked_again(bank, tmp_path):
    config = RunConfig(group_id="ann")
    with Journal(tmp_path / "calls.db") as journal:
        tools = bank.tools(journal=journal)
        paused = await pause(tools, [PAY, ("close", {})], run_config=config)
        assert (await resume(tools, paused, "No.", None, run_config=config)).interruptions
        run = await resume(tools, paused, True, True, run_config=config)
    assert (results(run)[0].text, bank.done) == ("No.", ["closed"])


async def test_middleware_sees_each_call_under_a_standing_rejection_and_a_disabled_tool_stays_so(bank):
    async def never(context, agent):
        return False

    tools = [*as_tools(bank.tools().filter(lambda tool: tool.name == "close")), as_tool(bank.note, is_enabled=never)]
    made = agent(tools, ("close", {}), ("close", {}))
    state = (await Runner.run(made, "Go.")).to_state()
    state.reject(state.get_interruptions()[0], always_reject=True)
    await Runner.run(made, state)
    assert bank.audited == [("close", None, True)] * 2
    assert [[tool["name"] for tool in request["tools"]] for request in made.requests] == [["close"]] * 3


async def test_a_standing_approval_of_call_tool_is_refused(bank):
    tools = bank.tools().searchable()
    paused = await pause(tools, ("call_tool", {"name": "pay", "arguments": {"amount": 500}}))
    closing = FunctionCallContent("b", "call_tool", {"name": "close", "arguments": {}})
    with pytest.raises(BindingError, match="every tool behind it"):
        await resume(tools, paused, True, always=True, replies=[closing])
    run = await resume(tools, paused, True, replies=[closing])
    assert (bank.done, approval_request(run.interruptions[0])["name"]) == (["500"], "close")


async def test_a_resumed_call_keeps_its_place_in_the_journal_also_with_a_session(bank, tmp_path):
    session = SQLiteSession("ann")
    await Runner.run(agent([]), "Hello.", session=session)
    with Journal(tmp_path / "calls.db") as journal:
        tools = bank.tools(journal=journal).scoped(conversation="ann")
        paused = await pause(tools, [PAY, ("note", {})], session=session)
        one = await resume(tools, paused, True, True, session=session)
        two = await resume(tools, paused, True, True)
    session.close()
    assert ([each.text for each in results(one)], bank.done) == ([each.text for each in results(two)], ["500", "none"])


async def test_after_an_api_failure_the_same_state_goes_on_without_repeating_calls(bank):
    made = agent(as_tools(bank.tools()), PAY, 400)
    state = (await Runner.run(made, "Go.")).to_state()
    state.approve(state.get_interruptions()[0])
    with pytest.raises(Exception, match="scripted failure"):
        await Runner.run(made, state)
    assert ((await Runner.run(made, state)).final_output, bank.done) == ("Done.", ["500"])


async def test_a_nested_agents_call_pauses_the_outer_run(bank):
    inner = agent(as_tools(bank.tools()), [FunctionCallContent("a", *PAY), FunctionCallContent("b", "note", "{}")])
    outer = agent([inner.as_tool("clerk", "Pays.")], ("clerk", {"input": "Pay."}))
    outer.name = "manager"
    paused = await Runner.run(outer, "Go.")
    shown = approval_request(paused.interruptions[0])
    state = await RunState.from_string(outer, paused.to_state().to_string())
    for interruption in state.get_interruptions():
        state.approve(interruption)
    await Runner.run(outer, state)
    assert bank.done == ["500", "none"] and shown["arguments"]["reference"] in json.dumps(inner.requests[-1])
