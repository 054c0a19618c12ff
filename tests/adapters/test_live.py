"""Against a real model. Run with `-m live`, OPENAI_BASE_URL and OPENAI_MODEL."""

import os

import pytest
from openai import OpenAI
from pydantic import BaseModel

from toolbind import Run, TextContent
from toolbind_openai import chat, responses

pytestmark = [
    pytest.mark.live,
    pytest.mark.skipif("OPENAI_BASE_URL" not in os.environ, reason="OPENAI_BASE_URL is not set"),
]
KEY, MODEL = os.environ.get("OPENAI_API_KEY", "unused"), os.environ.get("OPENAI_MODEL", "smol")
ASK = [{"role": "user", "content": "What is the weather in Paris?"}]


@pytest.fixture
def client():
    return OpenAI(api_key=KEY)


@pytest.fixture
def asked():
    return []


@pytest.fixture
def tools(asked):
    def get_weather(city: str) -> str:
        """Get the weather in a city."""
        asked.append(city)
        return "sunny"

    return [get_weather]


@pytest.mark.parametrize(("api", "key"), [(chat, "messages"), (responses, "input")], ids=["chat", "responses"])
class TestBothApis:
    def test_a_call(self, api, key, client, tools, asked):
        run = api.run(client, tools, model=MODEL, **{key: ASK})
        assert (asked, run.finish_reason) == (["Paris"], "stop")
        assert run.text
        assert run.usage.total_tokens

    def test_streamed(self, api, key, client, tools, asked):
        *events, run = api.stream(client, tools, model=MODEL, **{key: ASK})
        assert isinstance(run, Run)
        assert asked == ["Paris"]
        assert "".join(event.text for event in events if isinstance(event, TextContent)).endswith(run.text)


def test_parallel_calls(client, tools, asked):
    messages = [{"role": "user", "content": "What is the weather in Paris and in Tokyo?"}]
    run = chat.run(client, tools, model=MODEL, messages=messages, parallel_tool_calls=True)
    assert sorted(asked) == ["Paris", "Tokyo"]
    assert len(run.messages[1]["tool_calls"]) == 2


def test_a_cut_off_reply_runs_nothing_and_can_be_sent_back(client, tools, asked):
    run = chat.run(client, tools, model=MODEL, messages=ASK, max_tokens=20)
    assert (asked, run.finish_reason) == ([], "length")
    assert run.messages[-1]["role"] == "tool"
    assert chat.run(client, tools, model=MODEL, messages=run.messages, max_tokens=5).usage.output_tokens


@pytest.mark.parametrize("mode", ["run", "stream"])
def test_anthropic_on_a_server_that_speaks_it_too(tools, asked, mode):
    import anthropic

    import toolbind_anthropic

    client = anthropic.Anthropic(api_key=KEY, base_url=os.environ["OPENAI_BASE_URL"].removesuffix("/v1"))
    result = getattr(toolbind_anthropic, mode)(client, tools, model=MODEL, max_tokens=100, messages=ASK)
    run = result if mode == "run" else list(result)[-1]
    assert (asked, run.finish_reason) == (["Paris"], "stop")


def test_a_typed_answer_comes_from_the_tool(client, tools, asked):
    class Weather(BaseModel):
        city: str
        sky: str

    run = chat.run(client, tools, model=MODEL, messages=ASK, output=Weather)
    assert (asked, run.output) == (["Paris"], Weather(city="Paris", sky="sunny"))
