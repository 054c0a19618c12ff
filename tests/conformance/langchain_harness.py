"""LangChain's tools as members of the conformance suite: on their own, in a `ToolNode` and in `create_agent`."""

import importlib.util

from langchain_core.utils.function_calling import convert_to_openai_tool

from adapters.langchain_adapter.support import ASK, THREAD, agent, call, replies, tool_node
from toolbind_langchain import as_tools, transcript


def with_middleware(tools, batch):
    from langgraph.checkpoint.memory import InMemorySaver

    from toolbind_langchain import ApprovalMiddleware

    return agent(tools, batch, middleware=[ApprovalMiddleware()], checkpointer=InMemorySaver())


class LangChainHarness:
    def __init__(self, graph, is_async):
        self.graph, self.is_async = graph, is_async
        self.name = f"langchain-{graph.__name__ if graph else 'core'}-{'ainvoke' if is_async else 'invoke'}"

    async def definitions(self, tools):
        return [convert_to_openai_tool(tool)["function"] for tool in as_tools(tools)]

    async def call(self, tools, name, arguments):
        made, tool_call = as_tools(tools), call(name, **arguments)
        if self.graph:
            messages = replies(await self._invoke(self.graph(made, [tool_call]), ASK))
        else:
            messages = [await self._invoke(next(tool for tool in made if tool.name == name), tool_call)]
        result = transcript(messages)[0].contents[0] if messages else None
        return result, repr([await self.definitions(tools), messages])

    async def _invoke(self, runnable, given):
        return await runnable.ainvoke(given, THREAD) if self.is_async else runnable.invoke(given, THREAD)


GRAPHS = [tool_node, agent, with_middleware] if importlib.util.find_spec("langchain") else []
HARNESSES = [LangChainHarness(graph, is_async) for graph in [None, *GRAPHS] for is_async in (False, True)]
