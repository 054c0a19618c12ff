"""`output=` beside tools, which only a provider's own service can take in one request."""

import asyncio
import json

import pytest

from apis import ANTHROPIC, CHAT, RESPONSES, http
from toolbind import ChatMessage, RunError

LOCAL = "http://127.0.0.1:8080/v1"
COUNT, ANSWER = ("count", {}), '{"value": 7}'


@pytest.fixture(params=[CHAT, RESPONSES, ANTHROPIC], ids=repr)
def api(request):
    return request.param


def count() -> int:
    return 7


def has_format(request):
    return "response_format" in request or "format" in request.get("text", request.get("output_config", {}))


def no_calls(api):
    return {"type": "none"} if api is ANTHROPIC else "none"


def run_on(address, api, replies, tools, messages=None, mode="run", **options):
    """The address is only a label, since the client's transport is the script."""
    client = api.scripted(replies, mode)
    client.base_url = address
    return asyncio.run(api.go(mode, client, tools, messages, output=int, **options)), client.requests


@pytest.mark.parametrize("mode", ["run", "astream"])
def test_a_server_that_holds_the_whole_reply_to_the_format_can_still_call(api, mode):
    def model(request):
        if api.results(api.history(request)):
            return ANSWER if has_format(request) else "There are 7."
        return '{"value": 0}' if has_format(request) else COUNT

    run, requests = run_on(LOCAL, api, [model] * 3, [count], mode=mode)
    assert run.output == 7
    assert [request.get("tool_choice") for request in requests] == [None, None, no_calls(api)]
    assert all("in this schema" in json.dumps(request) for request in requests)
    assert "in this schema" not in json.dumps(run.messages)


@pytest.mark.parametrize(
    ("api", "address", "is_own"),
    [
        (CHAT, "https://eu.api.openai.com/v1", True),
        (RESPONSES, "https://a.openai.azure.com/openai", True),
        (CHAT, f"{LOCAL}/openai", False),
        (RESPONSES, "https://openai.com.gateway.test", False),
        (ANTHROPIC, "https://api.anthropic.com", True),
        (ANTHROPIC, "https://bedrock-runtime.us-east-1.amazonaws.com", True),
        (ANTHROPIC, "https://us-east5-aiplatform.googleapis.com/v1", True),
        (ANTHROPIC, "https://a.services.ai.azure.com/anthropic/", True),
        (ANTHROPIC, "https://vllm.us-east-1.elb.amazonaws.com", False),
    ],
)
def test_a_valid_answer_costs_no_further_request(api, address, is_own):
    run, requests = run_on(address, api, [COUNT, ANSWER], [count])
    assert run.output == 7
    assert [has_format(request) for request in requests] == [is_own] * 2
    assert ("in this schema" in json.dumps(requests)) != is_own


@pytest.mark.parametrize("tools", [[], [count]])
def test_the_format_goes_at_once_if_no_tool_can_be_called(api, tools):
    options = {"tool_choice": no_calls(api)} if tools else {}
    _, (request,) = run_on(LOCAL, api, [ANSWER], tools, **options)
    assert has_format(request)


def test_a_refused_format_is_left_out_once(api):
    def refuse(request):
        return http.Response(400, json={"error": {"message": "This response_format type is unavailable now"}})

    run, requests = run_on(LOCAL, api, [refuse, ANSWER], [])
    assert (run.output, list(map(has_format, requests))) == (7, [True, False])
    with pytest.raises(RunError, match="unavailable"):
        run_on(LOCAL, api, [refuse] * 2, [])


@pytest.mark.parametrize("api", [CHAT, RESPONSES], ids=repr)
@pytest.mark.parametrize("contents", ["Be brief.", ["Be brief.", "Be kind."]])
def test_the_schema_joins_the_one_system_message(api, contents):
    messages = [ChatMessage("system", contents), ChatMessage("user", "Go.")]
    _, (request,) = run_on(LOCAL, api, [ANSWER], [count], messages)
    system, _ = api.module.transcript(api.history(request))
    assert "Be brief." in system.text and "in this schema" in system.text and "instructions" not in request


def test_the_schema_stays_out_of_what_the_server_keeps():
    messages = [ChatMessage("system", "Be brief."), ChatMessage("user", "Go.")]
    _, (request,) = run_on(LOCAL, RESPONSES, [ANSWER], [count], messages, store=True, instructions="Be kind.")
    assert request["instructions"].startswith("Be kind.\n\n") and "in this schema" in request["instructions"]
    assert "in this schema" not in json.dumps(request["input"])
