"""An adapter's real `Run` as the response."""

import pytest

from evaluation.support import ScriptedJudge, assert_errored
from toolbind import ai_function
from toolbind_eval import (
    Case,
    ExpectedCall,
    ExpectedCalls,
    Rubric,
    RubricEvaluator,
    ToolCallAccuracy,
    ToolCallMatch,
    ToolCallValidity,
    ToolDefinitions,
    evaluate,
    load_run,
)

chat = pytest.importorskip("toolbind_openai.chat")
scripted_client = pytest.importorskip("toolbind_openai.testing").scripted_client


@ai_function(name="shop.pay", requires_approval=True)
def pay(amount: int, note: str = "") -> str:
    """Pay the invoice."""
    return "paid"


QUESTION = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Pay it."}]
CONTEXTS = [ExpectedCalls([ExpectedCall("shop.pay", {"amount": 5})]), ToolDefinitions([pay])]


def paused(case=None):
    call = chat.definitions([pay])[0]["function"]["name"], {"amount": 5, "note": None}
    return chat.run(scripted_client([call]), [pay], model="m", messages=QUESTION)


def resumed(case=None):
    run = paused()
    approvals = {request.id: True for request in run.pending}
    return chat.run(scripted_client(["Paid."]), [pay], model="m", messages=run.messages, approvals=approvals)


@pytest.mark.parametrize("target", [paused, resumed])
def test_calls_count_whether_or_not_the_run_went_on(target):
    scorers = [ToolCallMatch(ignore_nulls=True), ToolCallValidity(), ToolCallAccuracy()]
    run = evaluate(Case("pay", "Pay it.", CONTEXTS), target, scorers, judge=ScriptedJudge(True))
    assert run.passed and load_run() == run
    assert ToolCallMatch().evaluate("Pay it.", target(), contexts=ExpectedCalls([])).failed


def test_calls_in_the_case_itself_are_not_the_response():
    assert ToolCallMatch().evaluate(paused().transcript, resumed(), contexts=ExpectedCalls([])).passed


def test_your_own_rubric_sees_calls_with_no_text():
    judge = ScriptedJudge(5)
    assert RubricEvaluator(Rubric("Pays", "Did it pay?")).evaluate("Pay it.", paused(), judge=judge).passed
    assert "shop.pay" in judge.requests[0][0][1].text


@pytest.mark.parametrize("reason", ["length", "content_filter"])
def test_a_reply_that_was_cut_off_before_its_call_is_no_pass(reason):
    choice = {"index": 0, "finish_reason": reason, "message": {"role": "assistant", "content": "I will pay"}}
    reply = {"id": "1", "object": "chat.completion", "created": 0, "model": "m", "choices": [choice]}
    run = chat.run(scripted_client([reply]), [pay], model="m", messages=QUESTION)
    case = Case("no call", "Pay it.", ExpectedCalls([]))
    (result,) = evaluate(case, lambda case: run, ToolCallMatch()).results
    assert result.errored and reason in result.error and result.response.text == "I will pay"
    assert_errored(ToolCallMatch().evaluate(case.messages, run, contexts=case.contexts), reason)
    assert ToolCallMatch().evaluate(case.messages, run.response, contexts=case.contexts).passed
