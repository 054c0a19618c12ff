"""What a journal does with calls, decisions and replies, within one process."""

import asyncio
import datetime as dt
import os
import pickle
import sqlite3
import threading
import uuid
import weakref
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from pydantic import Field

from apis import APIS, MODES
from core.support import SECRET, call
from toolbind import (
    AIContent,
    ApprovalRequired,
    BindingError,
    CancellationToken,
    DataContent,
    DefinitionError,
    Deny,
    FromContext,
    FunctionCallContent,
    FunctionResultContent,
    Journal,
    JournalError,
    OperationCancelled,
    TextContent,
    ToolError,
    Toolset,
    ai_function,
)
from toolbind_openai import chat
from toolbind_openai.testing import scripted_client

ASK = [{"role": "user", "content": "Pay it."}]
PAY = ("pay", {"amount": 5})


@pytest.fixture
def paid():
    return []


@pytest.fixture
def tools(journal, paid):
    @ai_function(requires_approval=lambda arguments: arguments["amount"] > 10)
    def pay(amount: int, key: FromContext[str], reference: str = Field(default_factory=lambda: uuid.uuid4().hex)):
        paid.append(amount)
        return reference

    return Toolset([pay], journal=journal, context={"key": SECRET}).scoped(conversation="ann")


def states(journal):
    return [entry.state for entry in journal.calls("ann")]


@pytest.mark.parametrize(
    "value",
    ["text", "1", {"a": [1.5, None]}, None, "nul \x00 and half \ud83d", [TextContent("a"), DataContent(b"\xff", "a/b")],
     ToolError("No."), KeyError(SECRET)],
    ids=lambda value: type(value).__name__,
)  # fmt: skip
async def test_a_finished_call_gives_its_stored_result(journal, location, value):
    ran = []

    def work(note):
        ran.append(note)
        if isinstance(value, Exception):
            raise value
        return value

    calls = [FunctionCallContent("c\x00", "work", '{"note": "\\u0000"}')]
    (first,) = Toolset([work], journal=journal).scoped(conversation="ann").call(calls)
    with Journal(location) as other:
        (again,) = await Toolset([work], journal=other).scoped(conversation="ann").acall(calls)
    assert (again, again.text, len(ran)) == (first, first.text, 1)


def test_equal_calls_share_no_result(tools, paid):
    twice = [call("pay", amount=5)] * 2
    for scoped in tools, tools.scoped(conversation="bo"), tools.scoped(conversation=uuid.UUID(int=1)), tools:
        scoped.call(twice)
    assert len(paid) == 6


def test_a_journal_needs_a_conversation(journal):
    tools = Toolset([lambda: pytest.fail("it ran")], journal=journal)
    with pytest.raises(BindingError, match="conversation="):
        tools.call([call("lambda")])
    with pytest.raises(BindingError, match="conversation="):
        chat.run(scripted_client([]), tools, model="m", messages=ASK)
    with pytest.raises(DefinitionError):
        tools.scoped(conversation="")


def test_a_call_that_is_running_elsewhere_is_waited_for(journal):
    began, release, ran = threading.Event(), threading.Event(), []

    def slow():
        ran.append(began.set())
        return release.wait(20)

    tools, token = Toolset([slow], journal=journal).scoped(conversation="ann"), CancellationToken()
    with ThreadPoolExecutor(3) as threads:
        first = threads.submit(tools.call, [call("slow")])
        began.wait(20)
        second = threads.submit(asyncio.run, tools.acall([call("slow")]))
        threading.Timer(0.05, token.cancel).start()
        with pytest.raises(OperationCancelled):
            tools.call([call("slow")], cancellation=token)
        assert states(journal) == ["running"]
        release.set()
    assert first.result() == second.result() and len(ran) == 1


@pytest.mark.parametrize(("options", "runs"), [({}, 1), ({"idempotent": True}, 2), ({"read_only": True}, 2)])
def test_an_interrupted_call_runs_again_only_if_that_is_safe(journal, options, runs):
    ran = []

    @ai_function(**options)
    def pay():
        ran.append(1)
        if len(ran) == 1:
            raise KeyboardInterrupt

    tools = Toolset([pay], journal=journal).scoped(conversation="ann")
    with pytest.raises(KeyboardInterrupt):
        tools.call([call("pay")])
    (result,) = tools.call([call("pay")])
    assert (len(ran), "may have taken effect" in result.text) == (runs, runs == 1)
    assert states(journal) == ["uncertain" if runs == 1 else "finished"]


def test_middleware_retries_within_one_claim_and_what_it_gives_is_stored(journal):
    tries = []

    def flaky():
        tries.append(1)
        return 1 / (len(tries) - 1)

    def retry(call):
        if (yield call).is_error:
            yield call

    tools = Toolset([Toolset([flaky], journal=journal)], middleware=[retry]).scoped(conversation="ann")
    assert [tools.call([call("flaky")])[0].text for _ in range(2)] == ["1.0"] * 2 and len(tries) == 2


def pause(tools, calls):
    with pytest.raises(ApprovalRequired) as paused:
        tools.call(calls)
    return paused.value.requests[0]


def test_a_double_click_pays_once_and_both_get_the_result(tools, paid):
    calls = [call("pay", amount=50)]
    request = pause(tools, calls)
    with ThreadPoolExecutor(4) as threads:
        texts = set(threads.map(lambda _: tools.call(calls, approvals={request.id: True})[0].text, range(4)))
    assert (texts, paid) == ({request.arguments["reference"]}, [50])
    assert tools.call(calls)[0].text == tools.call(calls, approvals={request.id: False})[0].text in texts
    assert "already been used" in tools.scoped(conversation="bo").call(calls, approvals={request.id: True})[0].text


def test_the_first_decision_stands_even_if_its_call_has_not_started(tools, paid):
    calls = [call("pay", amount=50), call("pay", "c2", amount=60)]
    with pytest.raises(ApprovalRequired) as paused:
        tools.call(calls)
    first, second = paused.value.requests
    with pytest.raises(ApprovalRequired):
        tools.call(calls, approvals={first.id: Deny("No.")})
    results = tools.call(calls, approvals={first.id: True, second.id: True})
    assert results[0].text.endswith("No.") and paid == [60]


def test_an_approver_is_asked_once(tools, paid):
    asked = []
    asking = Toolset(tools, approve=lambda request: asked.append(request.arguments["reference"]) or True)
    assert [asking.call([call("pay", amount=50)])[0].text for _ in range(2)] == asked * 2


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("api", APIS, ids=lambda api: api.name)
async def test_the_loop_replays_what_is_stored_and_goes_on(api, mode, tmp_path):
    paid = []
    with Journal(tmp_path / "calls.db") as journal:
        tools = Toolset([ai_function(lambda amount: paid.append(amount), name="pay")], journal=journal)
        tools = tools.scoped(conversation="ann")
        same = api.whole(PAY)
        with pytest.raises(Exception, match="stopped"):
            await api.go(mode, api.scripted([same, same, 500], mode), tools)
        client = api.scripted(["Paid."], mode)
        run = await api.go(mode, client, tools)
        again = await api.go("run", api.scripted([], "run"), tools)
    assert (run.text, len(client.requests), paid) == ("Paid.", 1, [5, 5])
    assert (again.messages, again.text) == (run.messages, run.text)


class Chart(DataContent):
    kind = "chart"


class Note(TextContent):
    kind = "note"


class Widget(AIContent):
    def __init__(self):
        self.handle = object()


@pytest.mark.parametrize("api", APIS, ids=lambda api: api.name)
@pytest.mark.parametrize(
    "value",
    [Decimal("1.10"), b"\xff", {1: "a", "1": "b"}, "\ud83d\ude00", Note("a"), [Note("a"), Widget()],
     Chart(b"\x89PNG\r\n\x1a\n" + bytes(32), "image/png")],
    ids=lambda value: type(value).__name__,
)  # fmt: skip
def test_a_model_reads_the_same_of_a_result_on_a_replay_and_without_a_journal(api, value, tmp_path):
    """Otherwise the history would differ from there on, and the later calls would be new work."""

    def answer(call):
        yield FunctionResultContent(call.call_id, value)

    tools, script = Toolset([ai_function(lambda: None, name="look")], middleware=[answer]), [("look", {}), "Seen."]
    expected = api.run(script, tools)[0].messages[:-1]
    with Journal(tmp_path / "calls.db") as journal:
        tools = Toolset(tools, journal=journal).scoped(conversation="ann")
        assert [api.run(each, tools)[0].messages[:-1] for each in (script, [])] == [expected] * 2


def test_another_history_is_new_work_and_a_stream_shows_what_is_replayed(tools, paid):
    for messages in ASK, [{"role": "user", "content": "Pay it again."}]:
        chat.run(scripted_client([PAY, "Paid."]), tools, model="m", messages=messages)
    called, result, text, run = chat.stream(scripted_client([]), tools, model="m", messages=ASK)
    assert (called.name, result.call_id, text.text, run.text, paid) == ("pay", called.call_id, "Paid.", "Paid.", [5, 5])


def test_the_loser_of_a_race_adopts_the_stored_reply(tools, paid):
    def after_the_other_worker(request):
        chat.run(scripted_client([PAY, "First."]), tools, model="m", messages=ASK)
        return FunctionCallContent("another_id", *PAY)

    assert chat.run(scripted_client([after_the_other_worker]), tools, model="m", messages=ASK).text == "First."
    assert paid == [5]


def test_a_call_that_ran_is_not_reported_as_overtaken_and_one_that_was_overtaken_never_runs(tools, paid):
    for conversation, order in ("a", "approve speak"), ("b", "speak approve"):
        scoped = tools.scoped(conversation=conversation)
        paused = chat.run(scripted_client([("pay", {"amount": 50})]), scoped, model="m", messages=ASK)
        ways = {
            "approve": {"messages": paused.messages, "approvals": {paused.pending[0].id: True}},
            "speak": {"messages": [*paused.messages, *ASK]},
        }
        runs = [chat.run(scripted_client(["Done."]), scoped, model="m", **ways[way]) for way in order.split()]
        assert runs[0].messages[2] == runs[1].messages[2]
    assert paid == [50]


def test_answer_tells_replies_with_the_same_call_ids_apart(tools, paid):
    sent = {"id": "call_0", "type": "function", "function": {"name": "pay", "arguments": '{"amount": 5}'}}
    message = {"role": "assistant", "tool_calls": [sent]}
    first, second = ({"id": name, "choices": [{"message": message}]} for name in ("one", "two"))
    for reply in first, message, first, second, second:
        chat.answer(tools, reply)
    assert paid == [5, 5]


def test_an_operator_can_list_forget_and_prune(tools, journal, paid):
    chat.run(scripted_client([[PAY, ("other", {})], "Paid."]), tools, model="m", messages=ASK)
    tools.scoped(conversation="bo").call([call("pay", amount=1)])
    assert [(entry.name, entry.result.is_error) for entry in journal.calls("ann")] == [("pay", False), ("other", True)]
    assert [entry.conversation for entry in journal.calls()] == ["ann", "ann", "bo"]
    assert journal.prune(dt.timedelta(hours=1)) == 0
    cutoff = dt.datetime.now(dt.UTC)
    tools.call([call("pay", amount=2)])
    assert (journal.prune(cutoff), journal.calls("bo"), len(journal.calls("ann"))) == (1, [], 3)
    journal.forget("ann")
    assert chat.run(scripted_client(["New."]), tools, model="m", messages=ASK).text == "New."


def test_a_conversation_is_idle_only_from_the_end_of_its_last_call(journal):
    moments = []

    def work():
        moments.append(dt.datetime.now(dt.UTC) + dt.timedelta(microseconds=1))
        assert journal.prune(0) == 0

    assert not Toolset([work], journal=journal).scoped(conversation="ann").call([call("work")])[0].is_error
    assert [journal.prune(moments[0]), journal.prune(0)] == [0, 1]


async def test_every_lease_is_renewed_in_a_few_statements(journal, monkeypatch):
    began, all_began, release = [], asyncio.Event(), asyncio.Event()

    async def slow():
        began.append(1)
        if len(began) == 5:
            all_began.set()
        await release.wait()

    monkeypatch.setattr("toolbind._journal.store._LEASES_PER_STATEMENT", 3)
    tools, run = Toolset([slow], journal=journal), journal.store.connections.run
    calls = asyncio.gather(*(tools.scoped(conversation=number).acall([call("slow")]) for number in range(5)))
    await all_began.wait()
    run("UPDATE toolbind_journal SET lease_end = 0")
    journal.store.maintain_claims()
    lapsed = run("SELECT key FROM toolbind_journal WHERE lease_end = 0").rows
    release.set()
    await calls
    assert lapsed == []


def test_a_journal_that_is_dropped_closes_its_connections_at_once(journal):
    """Each task of a process pool unpickles a journal of its own."""
    copy = pickle.loads(pickle.dumps(journal))
    Toolset([ai_function(lambda: None, name="pay")], journal=copy).scoped(conversation="ann").call([call("pay")])
    connections = weakref.ref(copy.store.connections)
    del copy
    assert connections() is None


def test_a_newer_format_is_refused(journal, location, tools, paid):
    journal.calls()
    journal.store.connections.run("UPDATE toolbind_journal_format SET version = 2")
    with Journal(location) as other, pytest.raises(JournalError, match="format 2"):
        Toolset(tools, journal=other).call([call("pay", amount=5)])
    assert paid == []


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
def test_the_file_is_private_and_holds_no_context_value(tools, journal, location):
    chat.run(scripted_client([PAY, "Paid."]), tools, model="m", messages=ASK)
    assert {os.stat(location + end).st_mode & 0o777 for end in ("", "-wal", "-shm")} == {0o600}
    connection = sqlite3.connect(location)
    assert SECRET not in "".join(connection.iterdump())
    connection.close()
    with pickle.loads(pickle.dumps(journal)) as copy:
        assert copy.calls() == journal.calls()


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
async def test_a_busy_database_does_not_block_the_event_loop(tools, journal, location, paid):
    journal.calls()
    holder = sqlite3.connect(location, isolation_level=None)
    holder.execute("begin immediate")
    task = asyncio.create_task(tools.acall([call("pay", amount=5)]))
    await asyncio.sleep(0.05)
    assert paid == []
    holder.close()
    await task
    assert paid == [5]


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
async def test_a_cancelled_task_leaves_a_busy_database_and_its_call_can_be_resumed(
    tools, journal, location, paid, monkeypatch
):
    monkeypatch.setattr("toolbind._calls.conversation._SECONDS_WHEN_CANCELLED", 0.01)
    journal.calls()
    holder = sqlite3.connect(location, isolation_level=None)
    holder.execute("begin immediate")
    began, ended, claim = threading.Event(), threading.Event(), journal.store.claim
    monkeypatch.setattr(journal.store, "claim", lambda each: began.set() or claim(each) or ended.set())
    task = asyncio.create_task(tools.acall([call("pay", amount=5)]))
    await asyncio.to_thread(began.wait, 20)
    task.cancel()
    await asyncio.wait([task], timeout=20)
    has_left = task.cancelled()
    holder.close()
    assert has_left and ended.wait(20) and (states(journal), paid) == ([], [])
    await tools.acall([call("pay", amount=5)])
    assert paid == [5]


def test_a_location_that_is_no_journal_is_refused_without_its_password(tmp_path):
    urls = [f"{scheme}://ann:{SECRET}%zz@db/calls" for scheme in ("mysql", "postgresql", "jdbc:postgresql")]
    for location in ":memory:", f"host=db password={SECRET}", *urls:
        with pytest.raises(DefinitionError) as caught:
            Journal(location)
        assert SECRET not in str(caught.value)
    assert SECRET not in repr(Journal(f"postgresql+psycopg://ann:{SECRET}@db/calls"))
    with pytest.raises(JournalError, match="No such file"):
        Journal(tmp_path / "missing" / "calls.db").calls()
