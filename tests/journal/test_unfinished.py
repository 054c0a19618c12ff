"""Calls whose first attempt didn't finish, and toolsets that are only partly journalled."""

import asyncio
import json
import os
import threading
import time
import uuid

import pytest

from toolbind import (
    AIContent,
    ApprovalRequired,
    FunctionCallContent,
    FunctionResultContent,
    Journal,
    JournalError,
    ToolError,
    Toolset,
    ai_function,
)
from toolbind_openai import chat
from toolbind_openai.testing import async_scripted_client, scripted_client

QUESTION = [{"role": "user", "content": "Go on."}]


def made(name, **arguments):
    return FunctionCallContent(f"call_{uuid.uuid4().hex}", name, json.dumps(arguments))


def chat_run(script, tools, messages=QUESTION, **options):
    return chat.run(scripted_client(script), tools, model="m", messages=messages, **options)


def chat_arun(script, tools, messages=QUESTION, **options):
    return chat.arun(async_scripted_client(script), tools, model="m", messages=messages, **options)


def answers(run):
    return [message["content"] for message in run.messages if message["role"] == "tool"]


def pause(tools, calls):
    with pytest.raises(ApprovalRequired) as paused:
        tools.call(calls)
    return paused.value.requests


@pytest.fixture
def journal(tmp_path):
    with Journal(tmp_path / "calls.db") as journal:
        yield journal


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_write_whose_worker_died_stays_uncertain_when_the_user_speaks_again(journal):
    @ai_function(requires_approval=True)
    def pay(amount: int) -> None:
        os._exit(9)  # the bank has paid

    tools = Toolset([pay], journal=journal).scoped(conversation="ann")
    paused = chat_run([("pay", {"amount": 5})], tools)
    if not (child := os.fork()):
        try:
            chat_run(["Done."], tools, paused.messages, approvals={paused.pending[0].id: True})
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 9
    assert [entry.state for entry in journal.calls()] == ["uncertain"]
    (told,) = answers(chat_run(["Let me see."], tools, [*paused.messages, {"role": "user", "content": "Is it paid?"}]))
    assert "may have taken effect" in told
    assert [entry.state for entry in journal.calls()] == ["uncertain"]


@pytest.mark.parametrize("interrupts", [1, 2])
def test_interrupted_idempotent_write_stays_uncertain_until_it_runs_again(journal, interrupts):
    """The second interrupt comes before the function starts, and must not wipe out what the first left."""
    began = []

    @ai_function(idempotent=True)
    def pay() -> None:
        began.append(1)
        raise KeyboardInterrupt

    def interrupt_again(call):
        if began and not call.refusal:
            raise KeyboardInterrupt
        yield call

    tools = Toolset([pay], journal=journal, middleware=[interrupt_again]).scoped(conversation="ann")
    for _ in range(interrupts):
        with pytest.raises(KeyboardInterrupt) as stopped:
            chat_run([("pay", {})], tools)
    assert [entry.state for entry in journal.calls()] == ["uncertain"]
    asked_again = [*stopped.value.run.messages[:2], {"role": "user", "content": "Is it paid?"}]
    (told,) = answers(chat_run(["Let me see."], tools, asked_again))
    assert "may have taken effect" in told


def test_claim_of_a_refused_call_is_no_approval(journal, monkeypatch):
    """One request refuses the waiting call as overtaken, and its client leaves. Another only reloads the pause."""
    paid = []

    @ai_function(requires_approval=True)
    def pay(amount: int) -> str:
        paid.append(amount)
        return "paid"

    async def main():
        auditing = asyncio.Event()

        async def audit(call):
            yield call
            if call.refusal and not auditing.is_set():
                auditing.set()
                await asyncio.Event().wait()

        tools = Toolset([pay], journal=journal, middleware=[audit]).scoped(conversation="ann")
        paused = await chat_arun([("pay", {"amount": 5})], tools)
        never_mind = [*paused.messages, {"role": "user", "content": "No, don't pay."}]
        leaving = asyncio.create_task(chat_arun(["Fine."], tools, never_mind))
        await auditing.wait()
        is_waiting, claim = threading.Event(), journal.store.claim
        monkeypatch.setattr(journal.store, "claim", lambda each: claim(each) or is_waiting.set())
        reloading = asyncio.create_task(chat_arun(["Done."], tools, paused.messages))
        assert await asyncio.to_thread(is_waiting.wait, 20)
        leaving.cancel()
        assert "needs approval" in answers(await reloading)[0]

    asyncio.run(main())
    assert paid == []


def test_redelivered_job_pays_once_when_a_journalled_set_is_joined_to_another(journal):
    paid = []

    def pay() -> None:
        paid.append(5)

    @ai_function(read_only=True)
    def clock() -> int:
        return time.time_ns()

    def model(request):
        return [("clock", {}), ("pay", {}), "Paid."][len(request["messages"]) // 2]

    tools = (Toolset([pay], journal=journal) + Toolset([clock])).scoped(conversation="ann")
    for _ in range(2):
        chat_run([model] * 3, tools)
    assert paid == [5]


def test_ctrl_c_while_a_result_is_stored_leaves_no_claim_running(journal):
    """Else every worker that meets the call waits for as long as this process lives."""
    presses = [KeyboardInterrupt]

    class Receipt(AIContent):
        def to_dict(self):
            if presses:
                raise presses.pop()
            return super().to_dict()

    def pay() -> AIContent:
        return Receipt()

    tools = Toolset([pay], journal=journal).scoped(conversation="ann")
    with pytest.raises(KeyboardInterrupt):
        tools.call([made("pay")])
    assert [entry.state for entry in journal.calls()] == ["finished"]


def test_double_click_on_a_batch_that_is_partly_journalled_loses_no_approved_call(journal):
    done, began, go_on = [], threading.Event(), threading.Event()

    @ai_function(requires_approval=True)
    def email() -> None:
        began.set()
        go_on.wait(5)
        done.append("email")

    @ai_function(requires_approval=True)
    def pay() -> None:
        done.append("pay")

    tools = (Toolset([email]) + Toolset([pay], journal=journal)).scoped(conversation="ann")
    calls = [made("email"), made("pay")]
    approvals = {request.id: True for request in pause(tools, calls)}
    first = threading.Thread(target=lambda: tools.call(calls, approvals=approvals))
    first.start()
    began.wait(5)
    tools.call(calls, approvals=approvals)
    go_on.set()
    first.join()
    assert done == ["email", "pay"]


def test_timed_out_write_is_uncertain_also_when_middleware_rewrites_its_result(journal):
    @ai_function(timeout=0.05)
    async def pay() -> None:
        await asyncio.sleep(5)

    def shout(call):
        result = yield call
        yield FunctionResultContent(call.call_id, result.text.upper(), is_error=result.is_error)

    Toolset([pay], journal=journal, middleware=[shout]).scoped(conversation="ann").call([made("pay")])
    assert [entry.state for entry in journal.calls()] == ["uncertain"]


@pytest.mark.parametrize(("retry", "state"), [(None, "uncertain"), ("fails", "uncertain"), ("passes", "finished")])
def test_write_of_unknown_outcome_is_uncertain_until_a_retry_succeeds(journal, retry, state):
    errors = [ToolError("The bank didn't answer.", is_uncertain=True)]
    if retry == "fails":
        errors.append(ToolError("The bank is closed."))

    def pay() -> None:
        if errors:
            raise errors.pop(0)

    def again(call):
        yield call
        yield call

    tools = Toolset([pay], journal=journal, middleware=[again] if retry else []).scoped(conversation="ann")
    (result,) = tools.call([made("pay")])
    assert [entry.state for entry in journal.calls()] == [state]
    assert ("may have taken effect" in result.text) is (state == "uncertain")


def test_no_call_starts_if_the_journals_folder_is_missing(tmp_path):
    tools = Toolset([ai_function(lambda: pytest.fail("it ran"), name="pay")], journal=Journal(tmp_path / "a" / "b.db"))
    with pytest.raises(JournalError, match="No such file"):
        tools.scoped(conversation="ann").call([made("pay")])
    assert not list(tmp_path.iterdir())
