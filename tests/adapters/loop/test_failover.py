"""A journalled job that changes provider, or the form of its history, or is resumed, and is then delivered again."""

import asyncio
import itertools

import pytest

from apis import ANTHROPIC, APIS, CHAT, RESPONSES, question
from toolbind import ChatMessage, FunctionCallContent, Journal, RunError, Toolset, ai_function

PAIRS = list(itertools.permutations(APIS, 2))
OPENING = [ChatMessage("system", "Be brief."), ChatMessage("user", "Go.")]


@pytest.fixture
def tools(ran, tmp_path):
    def pay(amount: int) -> str:
        ran.append(amount)
        return "paid"

    journal = Journal(tmp_path / "calls.db")
    yield Toolset([pay, ai_function(pay, name="wire", requires_approval=True)], journal=journal).scoped(
        conversation="c"
    )
    journal.close()


def pay(amount, call_id=None):
    return FunctionCallContent(call_id or f"pay{amount}", "pay", {"amount": amount})


def through_search(name, amount):
    return FunctionCallContent(f"call{amount}", "call_tool", {"name": name, "arguments": {"amount": amount}})


def failed(api, replies, tools, messages, **options):
    with pytest.raises(RunError) as caught:
        api.run(replies, tools, messages, **options)
    return caught.value


@pytest.mark.parametrize(("first", "second"), PAIRS, ids=repr)
@pytest.mark.parametrize("recovered", [pay(2, "again"), "Only 1 was paid."], ids=["calls", "answers"])
def test_a_redelivery_takes_the_same_way(first, second, recovered, tools, ran):
    outage = failed(first, [pay(1), 500], tools, OPENING)
    second.run([pay(2), "Done."], tools, outage.run.transcript)

    refusal = failed(first, [recovered], tools, OPENING, mode="astream")
    assert "another provider" in str(refusal)
    run, requests = second.run([], tools, refusal.run.transcript)
    assert (run.text, requests, ran) == ("Done.", [], [1, 2])


def test_a_fallback_cant_start_again_from_the_first_messages(tools, ran):
    failed(ANTHROPIC, [pay(1), 500], tools, question(), system="Be brief.")
    assert "another provider" in str(failed(CHAT, [pay(1, "again")], tools, OPENING))
    assert "another provider" in str(failed(RESPONSES, [pay(1, "again")], tools, question(), instructions="Be brief."))
    assert ran == [1]


@pytest.mark.parametrize("reply", [500, "I can't."])
def test_a_provider_that_made_no_call_leaves_the_way_open(reply, tools, ran):
    if reply == 500:
        failed(CHAT, [reply], tools, OPENING)
    else:
        CHAT.run([reply], tools, OPENING)
    assert ANTHROPIC.run([pay(1), "Done."], tools, OPENING)[0].text == "Done."
    assert ran == [1]


def test_agents_with_other_instructions_do_other_work(tools, ran):
    RESPONSES.run([pay(1), "Done."], tools, instructions="Pay the rent.")
    ANTHROPIC.run([pay(2), "Done."], tools, system="Pay the fees.")
    assert ran == [1, 2]


def test_an_equal_stretch_of_history_with_other_calls_is_other_work(tools, ran):
    for number in (1, 2):
        earlier = CHAT.run([pay(9, f"earlier{number}"), "Done."], tools.scoped(conversation=f"{number}"))[0]
        CHAT.run([pay(number), "Done."], tools, [*earlier.messages, *question("Again.")])
    assert ran == [9, 1, 9, 2]


@pytest.mark.parametrize("api", APIS, ids=repr)
def test_going_on_from_a_transcript_adopts_the_stored_reply(api, tools, ran):
    catalogue = tools.searchable()
    run, _ = api.run([through_search("pay", 1), through_search("pay", 2), "Done."], catalogue)
    checkpoint = run.transcript[:3]
    assert api.run([pay(2, "again"), "Done."], catalogue, checkpoint)[0].text == "Done."
    assert ran == [1, 2]


@pytest.mark.parametrize(("first", "second"), list(itertools.product(APIS, APIS)), ids=repr)
def test_a_call_through_search_is_the_same_call_in_a_transcript(first, second, tools, ran):
    catalogue = tools.searchable()
    paused, _ = first.run([through_search("pay", 1), through_search("wire", 2)], catalogue)
    first.run(["Done."], catalogue, paused.messages, approvals={paused.pending[0].id: True})
    run, _ = second.run(["Done."], catalogue, paused.transcript)
    assert (run.text, second.results(run.messages), ran) == ("Done.", ["paid", "paid"], [1, 2])


@pytest.mark.parametrize("marked", [{"read_only": True}, {"idempotent": True}])
async def test_resuming_after_a_cancellation_takes_the_way_of_a_replay(marked, tools, ran):
    started, tries = asyncio.Event(), []

    async def slow() -> str:
        tries.append("slow")
        if len(tries) == 1:
            started.set()
            await asyncio.Event().wait()
        return "slow"

    tools += Toolset([ai_function(slow, **marked), ai_function(lambda: "quick", name="quick", read_only=True)])
    client = CHAT.scripted([[("slow", {}), ("quick", {})]], "arun")

    async def until_cancelled():
        try:
            await CHAT.go("arun", client, tools)
        except asyncio.CancelledError as error:
            return error.run

    task = asyncio.create_task(until_cancelled())
    await started.wait()
    await asyncio.sleep(0.1)  # for the quick read to end first
    task.cancel()
    resumed = await CHAT.go("arun", CHAT.scripted([pay(1), "Done."], "arun"), tools, (await task).messages)
    replayed = await CHAT.go("arun", CHAT.scripted([], "arun"), tools)
    assert replayed.messages == resumed.messages and CHAT.results(resumed.messages) == ["slow", "quick", "paid"]
    assert ran == [1]


def test_an_interrupted_idempotent_write_may_have_run_though_the_user_moves_on(tools):
    @ai_function(idempotent=True)
    def charge() -> str:
        raise KeyboardInterrupt

    tools += Toolset([charge])
    with pytest.raises(KeyboardInterrupt) as caught:
        CHAT.start("run", CHAT.scripted([("charge", {})]), tools)
    run, _ = CHAT.run(["Done."], tools, [*caught.value.run.messages, *question("Never mind.")])
    assert "may have taken effect" in CHAT.results(run.messages)[0]
