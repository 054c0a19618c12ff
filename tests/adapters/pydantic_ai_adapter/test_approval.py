"""Pausing a pydantic-ai run, and resuming it from JSON."""

import json
from collections import OrderedDict

import pytest
from pydantic_ai import (
    Agent,
    ApprovalRequired,
    DeferredToolRequests,
    DeferredToolResults,
    RunContext,
    ToolApproved,
    ToolDenied,
    UserError,
)
from pydantic_ai.capabilities import HandleDeferredToolCalls, Hooks
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelResponse, TextPart, ToolCallPart

from adapters.framework_tools import Bank
from conformance.pydantic_ai_harness import Script, agent, results
from toolbind import FromServices, FunctionResultContent, Journal, Toolset
from toolbind_pydantic_ai import _pauses, as_toolset

PAY = ("pay", {"amount": 500})
AROUND = [
    ("note", {"text": "before"}),
    PAY,
    ("note", {"text": "after"}),
    ("statement", {}),
    ("note", {"text": 1.5, "x": 1}),
]


@pytest.fixture
def bank():
    return Bank()


async def resume(made, stored, **approvals):
    history = ModelMessagesTypeAdapter.validate_json(stored if isinstance(stored, str) else stored.all_messages_json())
    return await made.run(message_history=history, deferred_tool_results=DeferredToolResults(approvals=approvals))


async def test_what_was_shown_runs_from_the_stored_history_alone(bank, monkeypatch):
    made = agent(bank.tools(), Script([PAY]))
    paused = await made.run("Go.")
    shown = paused.output.metadata["c0"]
    monkeypatch.setattr(_pauses, "_recent", OrderedDict())
    run = await resume(made, paused, c0=True)
    assert (shown["name"], shown["is_held"]) == ("pay", False)
    assert shown["arguments"] == {"amount": "500", "reference": results(run)[0].text}


async def test_later_calls_wait_with_a_pause_and_their_decisions_are_good_once(bank):
    made = agent(bank.tools(), Script(AROUND))
    paused = await made.run("Go.")
    assert {key: each["is_held"] for key, each in paused.output.metadata.items()} == {
        "c1": False,
        "c2": True,
        "c3": True,
    }
    assert bank.done == ["before"]
    first, second = [await resume(made, paused, c1=True, c2=True, c3=True) for _ in range(2)]
    assert results(first)[-1].text == '["before","500","after"]'
    assert ["already been used" in result.text for result in results(second)[-3:]] == [True] * 3
    assert bank.done == ["before", "500", "after"]


async def test_two_toolsets_keep_one_order_around_an_inline_handler(bank):
    async def approve_all(ctx, requests):
        return requests.build_results(approve_all=True)

    toolsets = [as_toolset([bank.pay]), as_toolset([bank.note, bank.statement])]
    await Agent(Script(AROUND), toolsets=toolsets, capabilities=[HandleDeferredToolCalls(approve_all)]).run("Go.")
    assert bank.done == ["before", "500", "after"]


async def test_approving_a_held_call_does_not_go_round_its_own_approver(bank):
    tools = [Toolset([bank.pay]), Toolset([bank.close], approve=lambda request: False)]
    made = agent(tools, Script([PAY, ("close", {})]))
    await resume(made, await made.run("Go."), c0=True, c1=True)
    assert bank.done == ["500"]


async def test_an_agent_that_cannot_pause_runs_nothing_from_the_pause_on(bank):
    with pytest.raises(UserError, match="DeferredToolRequests"):
        await Agent(Script(AROUND), toolsets=[as_toolset(bank.tools())]).run("Go.")
    assert bank.done == ["before"]


async def test_an_edited_call_is_asked_about_again(bank):
    made = agent(bank.tools(), Script([PAY]))
    stored = (await made.run("Go.")).all_messages_json().decode()
    again = await resume(made, stored.replace(": 500}", ": 9000}"), c0=True)
    assert (again.output.metadata["c0"]["arguments"]["amount"], bank.done) == ("9000", [])
    await resume(made, again, c0=True)
    assert bank.done == ["9000"]


async def test_overridden_arguments_are_validated_and_asked_about_again(bank):
    made = agent(bank.tools(), Script([PAY]))
    paused, override = await made.run("Go."), ToolApproved(override_args={"amount": 200})
    assert results(await resume(made, paused, c0=ToolApproved(override_args={"amount": "lots"})))[0].is_error
    again = await resume(made, paused, c0=override)
    assert bank.done == []
    await resume(made, again, c0=override)
    assert bank.done == ["200"]


@pytest.mark.parametrize(("amount", "ran"), [(500, ["500"]), (9000, [])])
async def test_a_history_that_a_browser_has_rebuilt_resumes_unless_it_is_altered(bank, amount, ran):
    made = agent(bank.tools(), Script([PAY]))
    history = json.loads((await made.run("Go.")).all_messages_json())
    history[1]["metadata"], history[1]["parts"][0]["args"] = None, {"amount": amount}
    await resume(made, json.dumps(history), c0=True)
    assert bank.done == ran


async def test_the_metadata_that_comes_with_a_decision_can_carry_the_record(bank, monkeypatch):
    made = agent(bank.tools(), Script([PAY]))
    paused = await made.run("Go.")
    monkeypatch.setattr(_pauses, "_recent", OrderedDict())
    paused.response.metadata = None
    decisions = DeferredToolResults(approvals={"c0": True}, metadata=paused.output.metadata)
    await made.run(message_history=paused.all_messages(), deferred_tool_results=decisions)
    assert bank.done == ["500"]


async def test_only_its_own_toolsets_middleware_sees_a_denied_call_and_the_denial_stands(bank):
    other = Bank()
    toolsets = [as_toolset(other.tools()).prefixed("their"), as_toolset(bank.tools()).prefixed("our")]
    made = Agent(Script([("our_pay", {"amount": 500})]), toolsets=toolsets, output_type=[str, DeferredToolRequests])
    paused = await made.run("Go.")
    run = await resume(made, paused, c0=ToolDenied("Too much."))
    assert (results(run)[0].text, bank.audited, other.audited) == ("Too much.", [("pay", 500, True)], [])
    await resume(made, paused, c0=True)
    assert bank.done == []


async def test_a_denial_stands_on_a_toolset_that_is_made_for_each_step(bank):
    made = Agent(
        Script([PAY]), toolsets=[lambda ctx: as_toolset(bank.tools())], output_type=[str, DeferredToolRequests]
    )
    paused = await made.run("Go.")
    await resume(made, paused, c0=False)
    assert bank.audited == [("pay", 500, True)]
    await resume(made, paused, c0=True)
    assert bank.done == []


@pytest.mark.parametrize("is_made_for_each_step", [False, True])
async def test_a_denial_stands_although_another_call_pauses_the_run_again(bank, is_made_for_each_step):
    toolset = (lambda ctx: as_toolset(bank.tools())) if is_made_for_each_step else as_toolset(bank.tools())
    made = Agent(Script([("close", {}), PAY]), toolsets=[toolset], output_type=[str, DeferredToolRequests])
    paused, override = await made.run("Go."), ToolApproved(override_args={"amount": 200})
    again = await resume(made, paused, c0=False, c1=override)
    assert bank.audited == [("close", None, True)]
    await resume(made, again, c1=override)
    assert bank.audited == [("close", None, True), ("pay", 200, False)]
    await resume(made, paused, c0=True, c1=False)
    assert bank.done == ["200"]


async def test_middleware_can_reword_a_denial(bank):
    def soften(call):
        yield call
        yield FunctionResultContent(call.call_id, "Offer a voucher.", is_error=True)

    model = Script([PAY])
    made = agent(Toolset([bank.pay], middleware=[soften]), model)
    await resume(made, await made.run("Go."), c0=False)
    assert (model.sent[-1].parts[0].content, model.sent[-1].parts[0].outcome) == ("Offer a voucher.", "denied")


@pytest.mark.parametrize("first", [True, False])
async def test_with_a_journal_the_first_decision_stands(bank, tmp_path, first):
    with Journal(tmp_path / "calls.db") as journal:
        made = agent(bank.tools(journal=journal), Script([PAY, ("note", {})]))
        paused = await made.run("Go.")
        one, two = [results(await resume(made, paused, c0=each, c1=True)) for each in (first, not first)]
    assert [(each.text, each.is_error) for each in one] == [(each.text, each.is_error) for each in two]
    assert bank.done == ["500"] * first + ["none"]


async def test_approving_a_held_call_does_not_answer_the_functions_own_question(bank):
    def wipe(ctx: FromServices[RunContext]) -> None:
        if not ctx.tool_call_approved:
            raise ApprovalRequired
        bank.done.append("wiped")

    made = agent([bank.pay, wipe, bank.note], Script([PAY, ("wipe", {}), ("note", {})]))
    again = await resume(made, await made.run("Go."), c0=True, c1=True, c2=True)
    assert ([call.tool_name for call in again.output.approvals], bank.done) == (["wipe", "note"], ["500"])
    await resume(made, again, c1=True, c2=True)
    assert bank.done == ["500", "wiped", "none"]


async def test_a_hook_that_retries_a_call_lifts_no_hold(bank):
    hooks = Hooks()

    @hooks.on.tool_execute
    async def twice(ctx, *, call, tool_def, args, handler):
        try:
            return await handler(args)
        except Exception:
            return await handler(args)

    await agent(bank.tools(), Script([PAY, ("note", {"x": 1}), ("note", {})]), capabilities=[hooks]).run("Go.")
    assert bank.done == []


async def test_a_streamed_run_pauses_and_resumes(bank):
    made = agent(bank.tools(), Script([PAY, ("note", {})]))
    async with made.run_stream("Go.") as paused:
        shown = (await paused.get_output()).metadata["c0"]
    run = await resume(made, paused, c0=True, c1=True)
    assert (results(run)[0].text, bank.done) == (shown["arguments"]["reference"], ["500", "none"])


async def test_a_pause_holds_later_calls_in_a_reply_that_ends_run_stream(bank):
    """`run_stream` takes a reply's opening text for the answer, and runs its calls without showing them the reply."""
    calls = [ToolCallPart(name, json.dumps(given), f"c{at}") for at, (name, given) in enumerate(AROUND)]
    toolsets = [as_toolset([bank.pay]), as_toolset([bank.note, bank.statement])]
    made = Agent(Script(ModelResponse([TextPart("Let me see."), *calls])), toolsets=toolsets, end_strategy="exhaustive")
    async with made.run_stream("Go.") as run:
        await run.get_output()
    assert bank.done == ["before"]
