"""A journalled job that changes provider, or the form of its history, or is resumed, and is then delivered again."""

import asyncio
import itertools

import pytest

from apis import ANTHROPIC, APIS, CHAT, GEMINI, RESPONSES, question
from toolbind import (
    AIFunctionDeclaration,
    ChatMessage,
    DataContent,
    FunctionCallContent,
    FunctionResultContent,
    Journal,
    RunError,
    TextContent,
    Toolset,
    UriContent,
    ai_function,
)

PAIRS = list(itertools.permutations(APIS, 2))
OPENING = [ChatMessage("system", "Be brief."), ChatMessage("user", "Go.")]


@pytest.fixture
def journal(tmp_path):
    with Journal(tmp_path / "calls.db") as journal:
        yield journal


@pytest.fixture
def tools(ran, journal):
    def pay(amount: int) -> str:
        ran.append(amount)
        return "paid"

    wire = ai_function(pay, name="wire", requires_approval=True)
    return Toolset([pay, wire], journal=journal).scoped(conversation="c")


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


def assert_paid_once(first, second, tools, ran, opening, replies, **options):
    """`first` fails after `replies`, `second` pays, and the job is delivered again."""
    outage = failed(first, [*replies, 500], tools, opening, **options)
    second.run([pay(2), "Done."], tools, outage.run.transcript)
    refusal = failed(first, [pay(2, "again"), "Done."], tools, opening, **options)
    run, requests = second.run([], tools, refusal.run.transcript)
    assert (run.text, requests, ran) == ("Done.", [], [2])


PNG = DataContent(b"\x89PNG one", "image/png", "one.png")
FILES = [
    PNG,
    DataContent(b"GIF89a", "image/gif"),
    DataContent(b"RIFF", "audio/mpeg", "call.mp3"),
    DataContent(b"film", "video/mp4"),
    UriContent("https://example.test/a.pdf", "application/pdf"),
    UriContent("https://example.test/a.png", "image/png"),
    UriContent("gs://bucket/a.png", "image/png"),
]


@pytest.mark.parametrize(("first", "second"), PAIRS, ids=repr)
def test_a_change_is_noticed_whatever_files_each_provider_takes(first, second, tools, ran):
    tools += Toolset([ai_function(lambda: [*FILES, TextContent("Here.")], name="files")])
    opening = [ChatMessage("system", ["Be brief.", "Be kind."]), ChatMessage("user", ["Go.", *FILES])]
    assert_paid_once(first, second, tools, ran, opening, [("files", {})])
    assert "another provider" in str(failed(second, [pay(2, "again")], tools, opening))


DOCUMENT = {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "Pay 2."}}
CITED = {"role": "assistant", "content": [{"type": "text", "text": text} for text in ("It says ", "2", " euros.")]}
DRAWN = {"role": "model", "parts": [{"inline_data": {"mime_type": "image/png", "data": PNG.base64}}]}
OWN_FORMS = {
    "an upload": (CHAT, question([{"type": "text", "text": "Go."}, {"type": "file", "file": {"file_id": "f"}}]), {}),
    "a document": (ANTHROPIC, question([DOCUMENT]), {}),
    "a reply in parts": (ANTHROPIC, [*question(), CITED, *question()], {}),
    "a reply with a file": (GEMINI, [*GEMINI.question(), DRAWN, *GEMINI.question()], {}),
    "the server's state": (RESPONSES, question(), {"previous_response_id": "earlier"}),
}


@pytest.mark.parametrize(("first", "opening", "options"), OWN_FORMS.values(), ids=list(OWN_FORMS))
def test_a_change_is_noticed_in_a_history_that_only_one_provider_can_hold(first, opening, options, tools, ran):
    assert_paid_once(first, RESPONSES if first is CHAT else CHAT, tools, ran, opening, [], **options)


def test_other_files_are_other_work(tools, ran):
    for number, (api, data) in enumerate([(CHAT, b"one"), (CHAT, b"two"), (GEMINI, b"three")]):
        api.run([pay(number), "Done."], tools, [ChatMessage("user", ["Go.", DataContent(data, "audio/wav")])])
    assert ran == [0, 1, 2]


@pytest.mark.parametrize("api", [CHAT, RESPONSES, ANTHROPIC], ids=repr)
def test_another_server_of_one_api_may_take_over_before_the_first_call(api, tools, ran):
    opening = question([{"type": "input_text" if api is RESPONSES else "text", "text": "Go."}])
    api.run([pay(1), "Done."], tools, failed(api, [500], tools, opening).run.transcript)
    run, _ = api.run([pay(1, "again"), "Done."], tools, opening)
    assert (run.text, ran) == ("Done.", [1])


def test_another_server_of_one_api_may_shorten_an_id(tools, ran):
    outage = failed(CHAT, [pay(1, "chatcmpl-tool-" + "0" * 32), 500], tools, OPENING)
    CHAT.run([pay(2), "Done."], tools, outage.run.transcript)
    run, _ = CHAT.run([pay(2, "again"), "Done."], tools, OPENING)
    assert (run.text, ran) == ("Done.", [1, 2])


def test_a_file_stays_with_its_result_when_the_id_is_shortened(tools, ran):
    tools += Toolset([ai_function(lambda: PNG, name="look")])
    outage = failed(CHAT, [FunctionCallContent("0" * 46, "look", {}), 500], tools, OPENING)
    CHAT.run([pay(1), "Done."], tools, outage.run.transcript)
    run, _ = CHAT.run([pay(1, "again"), "Done."], tools, OPENING)
    assert (run.text, ran) == ("Done.", [1])


def test_the_same_words_from_another_user_are_other_work(tools, ran):
    for number, name in enumerate(["ann", "bob"]):
        CHAT.run([pay(number), "Done."], tools, [{"role": "user", "name": name, "content": "Pay my share."}])
    assert ran == [0, 1]


def test_another_answer_to_a_hosted_call_is_other_work(tools, ran):
    operation = {"type": "delete_file", "path": "a.txt"}
    call = {"type": "apply_patch_call", "id": "a", "call_id": "patch", "status": "completed", "operation": operation}
    reply = RESPONSES.whole("I will delete it.")
    paused, _ = RESPONSES.run([reply | {"output": [*reply["output"], call]}], tools)
    for number, status in enumerate(["failed", "completed"]):
        answer = {"type": "apply_patch_call_output", "call_id": "patch", "status": status}
        RESPONSES.run([pay(number), "Done."], tools, [*paused.messages, answer])
    assert ran == [0, 1]


@pytest.mark.parametrize("api", APIS, ids=repr)
def test_other_words_beside_the_same_file_are_other_work(api, tools, ran):
    tools = [tools, AIFunctionDeclaration("look", "Look.")]
    paused, _ = api.run([("look", {})], tools)
    for number, text in enumerate(["Pay 0.", "Pay 1."]):
        answer = ChatMessage("tool", FunctionResultContent(paused.calls[0].call_id, [TextContent(text), PNG]))
        api.run([pay(number), "Done."], tools, [*paused.messages, answer])
    assert ran == [0, 1]


@pytest.mark.parametrize(("first", "second"), PAIRS, ids=repr)
def test_a_history_is_the_same_after_another_provider_has_failed_on_it(first, second, tools, ran):
    tools += Toolset([ai_function(lambda: [TextContent("Here."), PNG], name="look")])
    outage = failed(first, [("look", {}), 500], tools, OPENING)
    first.run([pay(1), "Done."], tools, failed(second, [500], tools, outage.run.transcript).run.transcript)
    run, _ = first.run([pay(1, "again"), "Done."], tools, OPENING)
    assert (run.text, ran) == ("Done.", [1])


@pytest.mark.parametrize("is_searchable", [False, True])
def test_a_run_that_can_only_read_may_start_again_anywhere(is_searchable, journal, tools, ran):
    look = ai_function(lambda: "seen", name="look", read_only=True)
    reads = Toolset([look], journal=journal).scoped(conversation="c")
    if is_searchable:
        reads = reads.searchable()
    failed(CHAT, [("look", {}), 500], reads, OPENING)
    RESPONSES.run([pay(1), "Done."], tools, OPENING)
    run, _ = ANTHROPIC.run([("look", {}), "Seen."], reads, OPENING)
    assert (run.text, ran) == ("Seen.", [1])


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
