"""The MCP server as a member of the conformance suite, through the official client in both eras of the protocol."""

from mcp import Client, types

from toolbind_mcp import server, transcript


class MCPHarness:
    is_async = True

    def __init__(self, mode):
        self.mode = mode
        self.name = f"mcp-{mode}"

    async def definitions(self, tools):
        async with Client(server(tools), mode=self.mode) as client:
            listed = (await client.list_tools()).tools
        return [
            {"name": each.name, "description": each.description, "parameters": each.input_schema} for each in listed
        ]

    async def call(self, tools, name, arguments):
        async with Client(server(tools), mode=self.mode) as client:
            listed, result = await client.list_tools(), await client.call_tool(name, arguments)
        messages = transcript([types.CallToolRequestParams(name=name, arguments=arguments), result])
        return messages[1].contents[0], listed.model_dump_json() + result.model_dump_json()


HARNESSES = [MCPHarness("auto"), MCPHarness("legacy")]
