"""Definitions, context, errors, order, cancellation and the journal in the Agents SDK."""

import asyncio
import dataclasses
import datetime
import json

import agents
import pytest
from agents import ModelSettings, RunConfig, RunContextWrapper, RunHooks, Runner, function_tool
from agents.run_internal import tool_execution
from agents.tool_context import ToolContext
from pydantic import BaseModel, Field

from adapters.framework_tools import PDF, PNG, Bank, chart
from conformance.openai_agents_harness import agent, results
from toolbind import (
    BindingError,
    DataContent,
    DefinitionError,
    FromContext,
    FromServices,
    FunctionCallContent,
    Journal,
    SerializerOptions,
    Toolset,
    ai_function,
    kit,
)
from toolbind_openai_agents import _internals, as_tool, as_tools, run_config

ORDERED = [("note", {"text": "slow"}), ("note", {"text": "b"}), ("meet", {}), ("meet", {}), ("statement", {})]


@dataclasses.dataclass
class Context:
    user: str


def whose(
    user: FromContext[str],
    region: FromContext[str],
    call: FromServices[ToolContext],
    run: FromServices[RunContextWrapper[Context]],
) -> str:
    return f"{user} in {region}, {call.tool_name}, {run.usage.requests}"


class SlowFirstHook(RunHooks):
    """Holds a reply's first call back."""

    async def on_tool_start(self, context, agent, tool):
        if context.tool_call_id.endswith("_0"):
            await asyncio.sleep(0.02)


@pytest.mark.parametrize("context", [{"user": "ann"}, Context("ann")])
async def test_the_runs_context_comes_before_the_toolsets_and_the_sdks_is_a_service(context):
    tools = as_tools(Toolset([whose], context={"user": "nobody", "region": "eu"}))
    run = await Runner.run(agent(tools, ("whose", {})), "Go.", context=context)
    assert results(run)[0].text == "ann in eu, whose, 1"


async def test_a_call_and_its_approval_rule_see_the_context_that_an_earlier_write_has_left():
    def switch(to: str, run: FromServices[RunContextWrapper[Context]]) -> None:
        run.context.user = to

    @ai_function(requires_approval=lambda arguments, call: call.context["user"] == "root")
    def pay(user: FromContext[str]) -> str:
        return user

    calls = [("switch", {"to": "bob"}), ("pay", {}), ("switch", {"to": "root"}), ("pay", {})]
    run = await Runner.run(agent(as_tools([switch, pay]), calls), "Go.", context=Context("ann"))
    assert [result.text for result in results(run)] == ["null", "bob", "null"]
    assert [each.name for each in run.interruptions] == ["pay"]


async def test_a_missing_service_ends_the_run_as_a_binding_error_and_later_calls_do_not_run():
    def count(ledger: FromServices[Bank]) -> int: ...

    bank = Bank()
    with pytest.raises(BindingError, match="ledger") as raised:
        await Runner.run(agent(as_tools([count, bank.note]), [("count", {}), ("note", {})]), "Go.")
    await asyncio.sleep(0.01)
    assert isinstance(raised.value, agents.UserError) and bank.done == []


async def test_a_tool_is_strict_only_where_that_keeps_its_meaning():
    def tag(labels: dict[str, str]) -> dict[str, str]:
        return labels

    bank = Bank()
    made = agent(as_tools([bank.note, tag]), [("note", {"text": None}), ("tag", {"labels": {"a": "b"}})])
    run = await Runner.run(made, "Go.")
    assert [each["strict"] for each in made.requests[0]["tools"]] == [True, False]
    assert (bank.done, results(run)[1].text) == (["none"], '{"a":"b"}')


def test_the_sdk_leaves_a_strict_schema_as_it_is():
    class Part(BaseModel):
        parts: list["Part"] = Field(description="What it is made of.")
        count: int = 1

    def build(part: Part | int, day: datetime.date | None = None) -> None: ...

    function = ai_function(build)
    assert as_tool(function, strict=True).params_json_schema == kit.strict_schema(function, kit.OPENAI_STRICT, True)


def test_the_sdks_own_tools_and_fields_go_beside_ours():
    theirs = function_tool(lambda: "hi", name_override="note")
    search = agents.WebSearchTool()
    assert as_tools([theirs, search, chart])[1:] == [theirs, search]
    assert as_tool(chart, is_enabled=False).is_enabled is False
    for wrong, told in [
        (lambda: as_tools([theirs, Bank().note]), "Two tools"),
        (lambda: as_tools(theirs), "brackets"),
        (lambda: as_tool(theirs), "undecorated"),
        (lambda: as_tool([chart]), "use as_tools"),
        (lambda: as_tool(chart, needs_approval=True), "ai_function"),
    ]:
        with pytest.raises(DefinitionError, match=told):
            wrong()


async def test_bad_text_gets_an_error_and_no_pause_and_is_checked_as_it_was_sent():
    bank = Bank()
    wrong = ['{"amount": "lots"}', '{"amount": 1, "amount": 500}', '{"amount": 500', "[1]", ""]
    calls = [("pay", text) for text in wrong] + [("pay", '{"amount": 1.100000000000000000001}'), ("note", "")]
    run = await Runner.run(agent(as_tools(bank.tools()), calls), "Go.")
    assert [result.is_error for result in results(run)] == [True] * 5 + [False] * 2
    assert bank.done == ["1.100000000000000000001", "none"]
    assert [failed for _, _, failed in bank.audited] == [True] * 5 + [False] * 2


async def test_under_run_config_an_unknown_tool_does_not_end_the_run():
    run = await Runner.run(agent(as_tools([chart]), ("nothing", {})), "Go.", run_config=run_config())
    assert (results(run)[0].is_error, run.final_output) == (True, "Done.")


async def test_the_calls_of_a_reply_that_used_all_its_tokens_do_not_run():
    bank = Bank()
    call = {"id": "a", "type": "function", "function": {"name": "note", "arguments": "{}"}}
    choice = {"index": 0, "finish_reason": "length", "message": {"role": "assistant", "tool_calls": [call]}}
    reply = {"id": "r", "choices": [choice], "usage": {"prompt_tokens": 1, "completion_tokens": 50, "total_tokens": 51}}
    for settings, ran in [
        ({"max_tokens": 50}, []),
        ({"extra_args": {"max_completion_tokens": 50}}, []),
        ({"extra_body": {"max_completion_tokens": 50}}, []),
        ({"max_tokens": 51}, ["none"]),
    ]:
        made = agent(as_tools(bank.tools()), reply, is_chat=True, model_settings=ModelSettings(**settings))
        run = await Runner.run(made, "Go.")
        assert (bank.done, "cut off" in results(run)[0].text) == (ran, not ran)


@pytest.mark.parametrize("is_streamed", [False, True])
async def test_writes_keep_their_order_behind_a_slow_hook_and_reads_overlap(is_streamed):
    bank = Bank()
    made = agent([as_tool(bank.note), *as_tools([bank.meet, bank.statement])], ORDERED)
    if is_streamed:
        run = Runner.run_streamed(made, "Go.", hooks=SlowFirstHook())
        assert [event async for event in run.stream_events()]
    else:
        run = await Runner.run(made, "Go.", hooks=SlowFirstHook())
    assert [result.text for result in results(run)][2:] == ["met", "met", '["slow","b"]']


async def test_a_call_that_a_guardrail_answers_lets_no_later_write_overtake():
    @agents.tool_input_guardrail
    def no_b(data):
        output = agents.ToolGuardrailFunctionOutput
        return output.reject_content("No.") if '"b"' in data.context.tool_arguments else output.allow()

    bank = Bank()
    calls = [("note", {"text": text}) for text in ("slow", "b", "c")]
    await Runner.run(agent(as_tools([bank.note], tool_input_guardrails=[no_b]), calls), "Go.", hooks=SlowFirstHook())
    assert bank.done == ["slow", "c"]


@pytest.mark.parametrize(
    "moved", ["_run_single_tool", "_invoke_tool_and_run_post_invoke", "_maybe_execute_tool_approval", "__init__"]
)
def test_a_release_that_has_moved_the_private_parts_is_refused(monkeypatch, moved):
    monkeypatch.setattr(tool_execution._FunctionToolBatchExecutor, moved, lambda self: None)
    _internals.check_sdk.cache_clear()
    with pytest.raises(DefinitionError, match=f"openai-agents {agents.__version__}, since .*{moved} has changed"):
        as_tools([chart])


async def test_calls_that_are_invoked_directly_run_as_they_arrive():
    bank, run = Bank(), RunContextWrapper(None)
    note = as_tool(bank.note)

    def invoke(text):
        arguments = json.dumps({"text": text})
        return note.on_invoke_tool(ToolContext(None, run.usage, "note", text, arguments), arguments)

    assert await asyncio.gather(invoke("slow"), invoke("b")) == ["noted"] * 2
    assert bank.done == ["slow", "b"]
    closing = ToolContext(None, run.usage, "close", "c", "{}")
    assert "needs approval" in await as_tool(bank.close).on_invoke_tool(closing, "{}")


async def test_a_tool_may_run_an_agent_or_be_invoked_by_another():
    bank = Bank()
    note = as_tool(bank.note)

    async def delegate(context: FromServices[ToolContext]) -> str:
        await note.on_invoke_tool(context, '{"text": "direct"}')
        return (await Runner.run(agent([note], ORDERED[:2]), "Go.", context=context.context)).final_output

    @function_tool
    async def forward(context: ToolContext) -> str:
        return await note.on_invoke_tool(context, '{"text": "forwarded"}')

    made = agent([as_tool(delegate), note, forward], [("delegate", {}), ("note", {"text": "last"})], ("forward", {}))
    await asyncio.wait_for(Runner.run(made, "Go."), 10)
    assert bank.done == ["direct", "slow", "b", "last", "forwarded"]


async def test_no_call_starts_while_a_write_that_timed_out_still_runs(monkeypatch):
    monkeypatch.setattr("toolbind._calls.pipeline._SECONDS_TO_END", 0.01)
    bank = Bank()
    tools = as_tools([ai_function(bank.block, timeout=0.01), bank.note])
    run = await Runner.run(agent(tools, [("block", {}), ("note", {})]), "Go.")
    assert "still running" in results(run)[1].text and bank.done == []
    bank.may_end.set()


async def test_a_cancelled_run_lets_a_write_end_in_the_journal_and_starts_no_other(tmp_path):
    bank, calls = Bank(), [("block", {}), ("note", {})]
    with Journal(tmp_path / "calls.db") as journal:
        tools = as_tools(bank.tools(journal=journal).scoped(conversation="ann"))
        task = asyncio.ensure_future(Runner.run(agent(tools, calls), "Go."))
        await asyncio.to_thread(bank.started.wait, 10)
        task.cancel()
        asyncio.get_running_loop().call_later(0.02, bank.may_end.set)
        with pytest.raises(asyncio.CancelledError):
            await task
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)
        assert bank.done == ["unblocked"]
        again = await Runner.run(agent(tools, calls), "Go.")
    assert (results(again)[0].text, bank.done) == ("written", ["unblocked", "none"])


async def test_the_group_id_names_the_journals_conversation_and_turns_share_nothing(tmp_path):
    bank = Bank()
    with Journal(tmp_path / "calls.db") as journal:
        tools = as_tools(bank.tools(journal=journal))

        async def run(question, group_id):
            await Runner.run(agent(tools, ("note", {})), question, run_config=RunConfig(group_id=group_id))
            return len(bank.done)

        assert [await run(*each) for each in [("Go.", "ann"), ("Go.", "ann"), ("Go.", "bob")]] == [1, 1, 2]
        assert await run([{"role": "user", "content": "Go."}] * 2, "ann") == 3
        with pytest.raises(BindingError, match="conversation"):
            await run("Go.", None)


@pytest.mark.parametrize("is_chat", [False, True])
async def test_an_equal_call_in_a_new_reply_is_new_work_on_a_server_that_repeats_its_ids(tmp_path, is_chat):
    bank, call = Bank(), FunctionCallContent("call_0", "note", "{}")
    with Journal(tmp_path / "calls.db") as journal:
        made = agent(as_tools(bank.tools(journal=journal)), call, "Done.", call, is_chat=is_chat)
        for _ in range(2):
            await Runner.run(made, "One more.", run_config=RunConfig(group_id="ann"))
    assert bank.done == ["none"] * 2


async def test_on_responses_images_and_files_are_in_the_output():
    made = agent(as_tools([chart]), ("chart", {}))
    await Runner.run(made, "Go.", run_config=run_config())
    _, image, file, audio = made.requests[1]["input"][-1]["output"]
    assert (image["image_url"], file["file_data"], file["filename"]) == (PNG.uri, PDF.uri, "bill.pdf")
    assert "audio/wav" in audio["text"]


async def test_an_image_that_openai_would_refuse_becomes_a_note():
    def poster() -> DataContent:
        return DataContent(PNG.data + bytes(16_000_000), "image/png")

    roomy = ai_function(poster, serializer_options=SerializerOptions(max_result_bytes=30_000_000))
    run = await Runner.run(agent(as_tools([roomy]), ("poster", {})), "Go.")
    assert "too large to send" in results(run)[0].text and not results(run)[0].is_error


async def test_on_chat_completions_images_follow_under_run_config_and_are_otherwise_noted():
    seen = []

    def own_filter(data):
        seen.append(data.model_data.input[-1]["role"])
        return data.model_data

    made = agent(as_tools([chart]), [("chart", {}), ("chart", {})], is_chat=True)
    await Runner.run(made, "Go.", run_config=run_config(call_model_input_filter=own_filter))
    sent = made.requests[1]["messages"]
    assert [message["role"] for message in sent] == ["user", "assistant", "tool", "tool", "user"]
    assert json.dumps(sent[-1]).count(PNG.uri) == 2 and PDF.uri in json.dumps(sent[-1]) and seen == ["user", "user"]
    made = agent(as_tools([chart]), ("chart", {}), is_chat=True)
    await Runner.run(made, "Go.")
    assert "can't be shown" in json.dumps(made.requests[1]["messages"][-1])


async def test_a_tool_may_return_the_sdks_own_parts_whatever_their_size():
    def photo() -> list[agents.ToolOutputText | agents.ToolOutputImage]:
        return [agents.ToolOutputText(text="Sales"), agents.ToolOutputImage(image_url=PNG.uri, detail="low")]

    made = agent(as_tools([photo], max_result_chars=10), ("photo", {}))
    await Runner.run(made, "Go.")
    text, image = made.requests[1]["input"][-1]["output"]
    assert (text["text"], image["image_url"], image["detail"]) == ("Sales", PNG.uri, "low")


async def test_cancelling_a_streamed_run_starts_no_later_call():
    bank = Bank()
    run = Runner.run_streamed(agent(as_tools(bank.tools()), [("block", {}), ("note", {})]), "Go.")
    await asyncio.to_thread(bank.started.wait, 10)
    run.cancel()
    bank.may_end.set()
    await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)
    assert bank.done == ["unblocked"]


async def test_the_sdks_limit_on_concurrency_and_its_early_guardrails_leave_the_order_alone():
    bank = Bank()
    execution = agents.ToolExecutionConfig(max_function_tool_concurrency=2, pre_approval_tool_input_guardrails=True)
    made = agent(as_tools(bank.tools()), [*ORDERED, ("close", {}), ("note", {})])
    run = await Runner.run(made, "Go.", run_config=RunConfig(tool_execution=execution))
    assert (bank.done, [each.name for each in run.interruptions]) == (["slow", "b"], ["close", "note"])
