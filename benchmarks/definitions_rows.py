"""From a function to the definition that a model is given, and from `import` to the first one."""

import functools
import itertools
import subprocess
import sys
import types
from collections.abc import Callable
from typing import Any

import agent_framework
import pydantic_ai
from agents import function_tool
from anthropic import beta_async_tool
from langchain_core.tools import tool as langchain_tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from mcp.server.mcpserver.tools import Tool as McpTool
from workloads import NESTED, SCALARS, Row, Workload, quote

from toolbind import Toolset, ai_function
from toolbind_openai import chat

UNITS = 30
SERIALS = itertools.count()
MAKERS: dict[str, Callable[[Any], Any]] = {
    "toolbind": lambda f: chat.definitions([f])[0]["function"]["parameters"],
    "anthropic": lambda f: beta_async_tool(f).to_dict()["input_schema"],
    "pydantic-ai-slim": lambda f: pydantic_ai.Tool(f).tool_def.parameters_json_schema,
    "openai-agents": lambda f: function_tool(f).params_json_schema,
    "mcp": lambda f: McpTool.from_function(f, structured_output=False).parameters,
    "langchain": lambda f: convert_to_openai_tool(langchain_tool(f))["function"]["parameters"],
    "agent-framework-core": lambda f: agent_framework.tool(f).parameters(),
}


def unseen(function: Any) -> Any:
    """A new function with a docstring of its own, so that no cache has met it. Its types have been seen."""
    copy = types.FunctionType(function.__code__, function.__globals__)
    copy.__annotations__ = dict(function.__annotations__)
    copy.__doc__ = f"{function.__doc__.rstrip()} Number {next(SERIALS)}."
    return copy


def repeated(make: Callable[[], Any], expected: Any) -> Callable[[], None]:
    def work() -> None:
        for _ in range(UNITS):
            schema = make()
        assert schema["properties"].keys() == expected.keys()

    return work


def creating(work: Workload, outcome: str, makers: dict[str, Callable[[Any], Any]]) -> Row:
    contestants = {
        name: repeated(lambda make=make: make(unseen(work.function)), work.arguments) for name, make in makers.items()
    }
    return f"Function to {outcome}, {work.title}", contestants, UNITS


class Shop:
    async def quote(self, item: str, count: int, gift: bool) -> str:
        return item

    quote.__doc__ = globals()["quote"].__doc__
    decorated = ai_function(quote)


def per_request() -> list[Row]:
    """What a request with its own instance or user costs. A peer has to build its tool again."""
    shared = Toolset([quote])
    peers = {name: lambda make=make: make(Shop().quote) for name, make in MAKERS.items() if name != "toolbind"}
    ours = {
        "A decorated method on a new instance": lambda: Toolset.from_object(Shop())["quote"].json_schema,
        "A plain method on a new instance": lambda: ai_function(Shop().quote).json_schema,
        "`scoped`": lambda: shared.scoped(context={"user": "ann"})["quote"].json_schema,
    }
    return [
        (title, {name: repeated(make, SCALARS.arguments) for name, make in ({"toolbind": own} | peers).items()}, UNITS)
        for title, own in ours.items()
    ]


FIRST_SCHEMA = {
    "toolbind": "from toolbind import ai_function; schema = ai_function(f).json_schema",
    "floor": "from pydantic import TypeAdapter; schema = TypeAdapter(f).json_schema()",
    "agent-framework-core": "from agent_framework import tool; schema = tool(f).parameters()",
    "langchain": "from langchain_core.tools import tool; schema = tool(f).get_input_jsonschema()",
    "pydantic-ai-slim": "from pydantic_ai import Tool; schema = Tool(f).tool_def.parameters_json_schema",
    "anthropic": "from anthropic import beta_tool; schema = beta_tool(f).input_schema",
    "mcp": "from mcp.server.mcpserver.tools import Tool; schema = Tool.from_function(f).parameters",
    "openai-agents": "from agents import function_tool; schema = function_tool(f).params_json_schema",
}


def importing() -> Row:
    def start(code: str) -> None:
        define = f"def f(item: str, count: int, gift: bool) -> str:\n    {quote.__doc__!r}\n"
        subprocess.run([sys.executable, "-c", f"{define}{code}; assert len(schema['properties']) == 3"], check=True)

    contestants = {name: functools.partial(start, code) for name, code in FIRST_SCHEMA.items()}
    return "A new process, to its first schema", contestants, 1


def rows() -> list[Row]:
    # The fastest peers give a JSON Schema, and don't convert it to a provider's rules as `chat.definitions` does.
    outcomes = {"schema": MAKERS | {"toolbind": lambda f: ai_function(f).json_schema}, "strict definition": MAKERS}
    created = [creating(work, *outcome) for outcome in outcomes.items() for work in (SCALARS, NESTED)]
    return [*created, *per_request(), importing()]
