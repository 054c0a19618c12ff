"""`as_tool` beside LangChain's `@tool`: a tool call in, a `ToolMessage` out, through LangChain's callbacks."""

import asyncio
import os
from collections.abc import Callable

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")

from langchain_core.tools import BaseTool, tool

from toolbind_langchain import as_tool

UNITS = 200
CALL = {"type": "tool_call", "id": "call_1", "name": "quote", "args": {"item": "kettle", "count": 3, "gift": True}}


def quote(item: str, count: int, gift: bool = False) -> str:
    """Quote a price."""
    return f"{count} x {item}, gift: {gift}"


async def aquote(item: str, count: int, gift: bool = False) -> str:
    """Quote a price."""
    return quote(item, count, gift)


def _sync(contestant: BaseTool) -> Callable[[], object]:
    def work() -> None:
        for _ in range(UNITS):
            message = contestant.invoke(CALL)
        assert message.content == "3 x kettle, gift: True"

    return work


def _async(contestant: BaseTool) -> Callable[[], object]:
    async def work() -> None:
        for _ in range(UNITS):
            message = await contestant.ainvoke(CALL)
        assert message.content == "3 x kettle, gift: True"

    return lambda: asyncio.run(work())


def rows() -> list[tuple[str, dict[str, Callable[[], object]], int]]:
    """The async row uses an async function, so that neither contestant needs a thread."""
    return [
        ("`as_tool`, invoke", {"toolbind": _sync(as_tool(quote)), "langchain": _sync(tool(quote))}, UNITS),
        ("`as_tool`, ainvoke", {"toolbind": _async(as_tool(aquote)), "langchain": _async(tool(aquote))}, UNITS),
    ]
