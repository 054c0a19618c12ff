"""A whole run on Chat Completions: 20 tools, 5 tool turns and an answer, through the real SDK and no socket."""

import json
from typing import Any

import httpx2
import pydantic_ai
from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool
from definitions_rows import unseen
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from openai import AsyncOpenAI
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from workloads import LOOP, SCALARS, Row, quote

from toolbind import Toolset
from toolbind_openai import chat

URL, QUESTION, UNITS = "http://127.0.0.1/v1", [{"role": "user", "content": "Go."}], 3


def model(request: httpx2.Request) -> httpx2.Response:
    body = json.loads(request.content)
    results = [message["content"] for message in body["messages"] if message["role"] == "tool"]
    assert len(body["tools"]) == 20
    message: dict[str, Any] = {"role": "assistant", "content": " ".join(results)}
    if len(results) < 5:
        function = {"name": f"quote_{len(results)}", "arguments": SCALARS.text}
        message |= {
            "content": None,
            "tool_calls": [{"id": f"c{len(results)}", "type": "function", "function": function}],
        }
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if len(results) < 5 else "stop"}
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    head = {"id": f"r{len(results)}", "object": "chat.completion", "created": 1, "model": "m"}
    return httpx2.Response(200, json=head | {"choices": [choice], "usage": usage})


def rows() -> list[Row]:
    functions = {f"quote_{n}": unseen(quote) for n in range(20)}
    for name, function in functions.items():
        function.__name__ = function.__qualname__ = name
    http = httpx2.AsyncClient(transport=httpx2.MockTransport(model))
    client = AsyncOpenAI(api_key="unused", base_url=URL, http_client=http)
    tools = Toolset(functions.values())
    definitions = chat.definitions(tools)
    agents = Agent(
        "a", model=OpenAIChatCompletionsModel("m", client), tools=[function_tool(f) for f in functions.values()]
    )
    pydantic = pydantic_ai.Agent(
        OpenAIChatModel("m", provider=OpenAIProvider(openai_client=client)), tools=[*functions.values()]
    )
    graph = create_agent(
        ChatOpenAI(model="m", api_key="unused", base_url=URL, http_async_client=http), [*functions.values()]
    )

    async def toolbind() -> Any:
        return (await chat.arun(client, tools, model="m", messages=QUESTION)).text

    async def floor() -> Any:
        """By hand on the SDK, with no validation."""
        messages: list[Any] = list(QUESTION)
        while True:
            message = (
                (await client.chat.completions.create(model="m", messages=messages, tools=definitions))
                .choices[0]
                .message
            )
            if not message.tool_calls:
                return message.content
            messages.append(message)
            for call in message.tool_calls:
                result = await functions[call.function.name](**json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})

    async def openai_agents() -> Any:
        return (await Runner.run(agents, "Go.")).final_output

    async def pydantic_ai_slim() -> Any:
        return (await pydantic.run("Go.")).output

    async def langchain() -> Any:
        return (await graph.ainvoke({"messages": QUESTION}))["messages"][-1].content

    def work(run: Any) -> None:
        for _ in range(UNITS):
            assert LOOP.run_until_complete(run()) == " ".join(["kettle"] * 5)

    runs = (toolbind, floor, openai_agents, pydantic_ai_slim, langchain)
    contestants = {run.__name__.replace("_", "-"): lambda run=run: work(run) for run in runs}
    return [("Whole loop, 20 tools, 5 tool turns", contestants, UNITS)]
