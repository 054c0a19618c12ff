import asyncio
import concurrent.futures
import functools
import inspect
import threading

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, MCPError, types
from mcp.server import MCPServer, Server
from mcp.server.caching import CacheHint
from mcp.server.mcpserver import Image
from mcp.server.mcpserver.exceptions import ToolError as ServerToolError
from pydantic import BaseModel

from toolbind import (
    ArgumentError,
    BindingError,
    CancellationToken,
    DataContent,
    DefinitionError,
    FunctionCallContent,
    Journal,
    OperationCancelled,
    ResultError,
    TextContent,
    ToolError,
    Toolset,
    ToolTimeout,
    UriContent,
    ai_function,
)
from toolbind_mcp import _event_loops, from_client, server
from toolbind_openai import chat
from toolbind_openai.testing import async_scripted_client, scripted_client


class SumOutput(BaseModel):
    result: int


@pytest.fixture
def theirs():
    """Written with the SDK's own decorators."""
    app = MCPServer("theirs")
    app.added, app.started, app.stopped = [], threading.Event(), threading.Event()

    @app.tool(name="math.add", annotations=types.ToolAnnotations(read_only_hint=True))
    def add(a: int, b: int = 1) -> int:
        """Add two numbers."""
        app.added.append(a)
        return a + b

    @app.tool()
    def rows() -> list[list[SumOutput]]:
        return [[SumOutput(result=1)], [SumOutput(result=2)]]

    @app.tool()
    def record() -> SumOutput:
        return SumOutput(result=1)

    @app.tool()
    def nothing() -> list[str]:
        return []

    @app.tool()
    def picture() -> Image:
        return Image(data=b"png", format="png")

    @app.tool()
    def refuse() -> str:
        raise ServerToolError("Not today.")

    @app.tool()
    async def hang() -> None:
        app.started.set()
        try:
            await asyncio.sleep(30)
        finally:
            app.stopped.set()

    return app


def answering(result, output_schema=None):
    async def list_tools(ctx, params):
        tool = types.Tool(name="tool", input_schema={"type": "object"}, output_schema=output_schema)
        return types.ListToolsResult(tools=[tool])

    async def call_tool(ctx, params):
        if isinstance(result, Exception):
            raise result
        return result

    return Server("fixed", on_list_tools=list_tools, on_call_tool=call_tool)


async def tools_of(client):
    return Toolset(await from_client(client))


async def test_their_tools_in_the_openai_loop(connect, theirs):
    def call_add(body):
        [definition] = [each["function"] for each in body["tools"] if each["function"]["name"].startswith("math")]
        assert (definition["description"], definition["strict"]) == ("Add two numbers.", True)
        return [(definition["name"], {"a": 2, "b": None}), (definition["name"], {"a": "x"}), ("refuse", {})]

    async with connect(theirs) as client:
        model = async_scripted_client([call_add, "Three."])
        run = await chat.arun(
            model, await from_client(client), model="m", messages=[{"role": "user", "content": "Go."}]
        )
    added, invalid, refused = (message["content"] for message in run.messages if message["role"] == "tool")
    assert (added, run.text) == ("3", "Three.")
    assert "a: expected an integer" in invalid
    assert "Not today." in refused


async def test_results_and_descriptions(connect, theirs):
    async with connect(theirs) as client:
        tools = await tools_of(client)
        assert await tools["rows"].ainvoke() == [[{"result": 1}], [{"result": 2}]]
        assert await tools["record"].ainvoke() == {"result": 1}
        assert await tools["nothing"].ainvoke() == []
        assert await tools["picture"].ainvoke() == [DataContent(b"png", "image/png")]
    assert (tools["math.add"].read_only, tools["rows"].read_only) == (True, False)
    assert tools["math.add"].return_json_schema["type"] == "integer"
    assert tools["rows"].additional_properties["mcp_tool"].name == "rows"


async def test_their_tools_served_again(connect, theirs):
    async with connect(theirs) as inner, connect(server(await from_client(inner))) as outer:
        assert (await outer.call_tool("rows")).structured_content == (await inner.call_tool("rows")).structured_content


async def test_an_object_of_ours_that_looks_like_the_wrapper():
    def total() -> SumOutput:
        return SumOutput(result=1)

    async with Client(server([total])) as client:
        assert await (await tools_of(client))["total"].ainvoke() == {"result": 1}


@pytest.mark.parametrize(("title", "expected"), [("toolOutput", 1), ("add_upOutput", 1), ("SumOutput", {"result": 1})])
async def test_the_wrapper_of_an_older_server_is_named_after_its_function(title, expected):
    schema = {"type": "object", "title": title, "properties": {"result": {"type": "integer"}}, "required": ["result"]}
    async with Client(answering(types.CallToolResult(content=[], structured_content={"result": 1}), schema)) as client:
        assert await (await tools_of(client))["tool"].ainvoke() == expected


def text(*texts):
    return [types.TextContent(text=each) for each in texts]


IMAGE = types.ImageContent(data="cG5n", mime_type="png")
XML = types.TextResourceContents(uri="file:///a.xml", mime_type="application/xml", text="<a/>")
LINK, URI = types.ResourceLink(name="17", uri="db://reports/17", mime_type="a/b"), UriContent("db://reports/17", "a/b")


@pytest.mark.parametrize(
    ("content", "structured", "expected"),
    [
        (text("a", "b"), None, "a\nb"),
        ([], {"n": 1}, {"n": 1}),
        (text("It is one."), {"n": 1}, [TextContent("It is one."), TextContent('{"n":1}')]),
        ([IMAGE], {"n": 1}, [DataContent(b"png", "application/octet-stream"), TextContent('{"n":1}')]),
        ([types.EmbeddedResource(resource=XML)], None, [DataContent(b"<a/>", "text/plain", "a.xml")]),
        ([LINK], None, [URI]),
        ([LINK.model_copy(update={"name": "Q3", "description": "Final."})], None, [TextContent("Q3: Final."), URI]),
        ([LINK.model_copy(update={"title": "Q3"})], {"n": 1}, [TextContent("Q3"), URI, TextContent('{"n":1}')]),
    ],
)
async def test_nothing_that_the_server_sent_is_lost(content, structured, expected):
    async with Client(answering(types.CallToolResult(content=content, structured_content=structured))) as client:
        assert await (await tools_of(client))["tool"].ainvoke() == expected


@pytest.mark.parametrize(
    ("served", "error", "told"),
    [
        (answering(types.CallToolResult(content=[]), {"type": "object"}), ResultError, "did run"),
        (
            answering(types.CallToolResult(content=[], structured_content={}), {"type": "object", "required": ["a"]}),
            ResultError,
            "did run",
        ),
        (answering(types.CallToolResult(content=[IMAGE.model_copy(update={"data": "A"})])), ResultError, "did run"),
        (answering(MCPError(types.INVALID_PARAMS, "a is missing")), ToolError, "a is missing"),
        (answering(MCPError(types.CONNECTION_CLOSED, "the password is lost")), ToolError, "may have taken effect"),
        (answering(MCPError(types.INTERNAL_ERROR, "the password is wrong")), MCPError, "internal error"),
    ],
)
async def test_failures(connect, served, error, told):
    async with connect(served) as client:
        [result] = await (await tools_of(client)).acall([FunctionCallContent("1", "tool")])
    assert isinstance(result.exception, error)
    assert told in result.text
    assert "password" not in result.text


@pytest.mark.parametrize(
    ("code", "state"), [(types.CONNECTION_CLOSED, "uncertain"), (types.INVALID_PARAMS, "finished")]
)
async def test_a_journal_lists_a_write_whose_answer_was_lost_as_uncertain(tmp_path, code, state):
    async with Client(answering(MCPError(code, "No."))) as client:
        with Journal(tmp_path / "calls.db") as journal:
            tools = Toolset(await from_client(client), journal=journal).scoped(conversation="ann")
            await tools.acall([FunctionCallContent("1", "tool")])
            assert [entry.state for entry in journal.calls()] == [state]


async def test_a_timeout(connect, theirs):
    async with connect(theirs) as client:
        tools = await tools_of(client)
        client.call_tool = functools.partial(client.call_tool, read_timeout_seconds=0.05)  # the handshake has no limit
        [result] = await tools.acall([FunctionCallContent("1", "hang")])
    assert isinstance(result.exception, ToolTimeout)
    assert "may still finish" in result.text


async def test_a_connection_that_ends_during_a_call(theirs):
    async with Client(theirs, mode="legacy") as client:
        calling = asyncio.create_task((await tools_of(client))["hang"].ainvoke())
        await asyncio.to_thread(theirs.started.wait, 10)
    with pytest.raises(ToolError, match="may have taken effect"):
        await calling


def paged(next_cursor):
    async def list_tools(ctx, params):
        page = int(params.cursor or 0)
        tool = types.Tool(name=f"tool{page}", input_schema={"type": "object"})
        return types.ListToolsResult(tools=[tool], next_cursor=next_cursor(page))

    return Server("paged", on_list_tools=list_tools)


async def test_every_page(connect):
    async with connect(paged(lambda page: str(page + 1) if page < 150 else None)) as client:
        for source in (client, client.session):
            assert [tool.name for tool in await from_client(source)] == [f"tool{page}" for page in range(151)]


async def test_pages_without_end():
    async with Client(paged(lambda page: "1")) as client:
        with pytest.raises(DefinitionError, match="never ends"):
            await from_client(client)


async def test_a_client_that_isnt_open(theirs):
    with pytest.raises(DefinitionError, match="isn't open"):
        await from_client(Client(theirs))
    async with Client(theirs) as client:
        tools = await tools_of(client)
    with pytest.raises(BindingError, match="is closed"):
        await tools["rows"].ainvoke()


def test_from_sync_code(connect, theirs):
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(connect(theirs)) as client:
        tools = portal.call(tools_of, client)
        run = chat.run(
            scripted_client([("record", {}), "Done."]), tools, model="m", messages=[{"role": "user", "content": "Go."}]
        )
        assert run.messages[2]["content"] == '{"result":1}'
        assert asyncio.run(tools["math.add"].ainvoke({"a": 1})) == 2
    with pytest.raises(BindingError, match="is closed"):
        tools["rows"].invoke()


async def test_cancelling_from_another_thread_reaches_the_server(connect, theirs):
    token = CancellationToken()
    async with connect(theirs) as client:
        calling = asyncio.create_task(asyncio.to_thread((await tools_of(client))["hang"].invoke, {}, token))
        await asyncio.to_thread(theirs.started.wait, 10)
        token.cancel()
        with pytest.raises(OperationCancelled):
            await calling
        assert await asyncio.to_thread(theirs.stopped.wait, 10)


async def test_a_blocked_loop_is_an_error_and_the_call_is_never_sent(theirs, monkeypatch):
    monkeypatch.setattr(_event_loops, "_BLOCKED_AFTER_SECONDS", 0.05)
    async with Client(theirs) as client:
        add = (await tools_of(client))["math.add"]
        with pytest.raises(BindingError, match="chat.arun"):
            add.invoke({"a": 1})
        with concurrent.futures.ThreadPoolExecutor() as pool, pytest.raises(BindingError, match="is blocked"):
            pool.submit(add.invoke, {"a": 2}).result()
        await add.ainvoke({"a": 3})
    assert theirs.added == [3]


async def test_a_loop_that_blocks_during_a_call(theirs, monkeypatch):
    monkeypatch.setattr(_event_loops, "_BLOCKED_AFTER_SECONDS", 0.25)
    async with Client(theirs) as client:
        with concurrent.futures.ThreadPoolExecutor() as pool:
            calling = pool.submit((await tools_of(client))["hang"].invoke)
            await asyncio.to_thread(theirs.started.wait, 10)
            with pytest.raises(ToolError, match="may have taken effect"):
                calling.result()


async def test_a_mistyped_name_does_not_run_on_the_default(connect, theirs):
    async with connect(theirs) as client:
        [result] = await (await tools_of(client)).acall([FunctionCallContent("1", "math.add", '{"a": 1, "B": 5}')])
    assert (result.is_error, theirs.added) == (True, [])
    assert "B: unknown name. The valid names are: a, b" in result.text


@pytest.mark.parametrize(
    "schema",
    [
        {},
        {"properties": {}, "additionalProperties": {}},
        {"properties": {}, "required": ["n"]},
        {"properties": {}, "allOf": [{"properties": {"n": {}}}]},
    ],
)
async def test_names_that_the_schema_leaves_room_for_are_sent(schema):
    async def list_tools(ctx, params):
        return types.ListToolsResult(tools=[types.Tool(name="echo", input_schema={"type": "object", **schema})])

    async def call_tool(ctx, params):
        return types.CallToolResult(content=[], structured_content=params.arguments)

    async with Client(Server("open", on_list_tools=list_tools, on_call_tool=call_tool)) as client:
        assert await (await tools_of(client))["echo"].ainvoke({"n": 1}) == {"n": 1}


PURGE = {
    "type": "object",
    "properties": {"table": {"type": "string", "minLength": 1}, "dry_run": {"type": "boolean", "default": True}},
    "required": ["table"],
}


def echoing(tools, **options):
    async def list_tools(ctx, params):
        return types.ListToolsResult(tools=list(tools))

    async def call_tool(ctx, params):
        return types.CallToolResult(content=[], structured_content=params.arguments)

    return Server("echo", on_list_tools=list_tools, on_call_tool=call_tool, **options)


async def test_a_direct_call_is_checked_too(connect):
    async with connect(echoing([types.Tool(name="purge", input_schema=PURGE)])) as client:
        [purge] = await from_client(client)
        assert await purge.ainvoke({"table": "a"}) == {"table": "a", "dry_run": True}
        mended = await asyncio.to_thread(purge.invoke, {"table": "a", "dry_run": "false"})
        assert mended == {"table": "a", "dry_run": False}
        for arguments in ({}, {"table": ""}, {"table": "a", "dryrun": False}, {"table": object()}):
            with pytest.raises(ArgumentError):
                await purge.ainvoke(arguments)


@pytest.mark.parametrize(
    "faults",
    [
        {"properties": {"n": {"type": "int"}}},
        {"properties": {"n": {"$ref": "#/$defs/Missing"}}},
        {"properties": {"n": {"$ref": "other.json"}}},
        {"properties": {"n": {"pattern": "(", "required": True, "enum": 1, "anyOf": {}}}},
        {"properties": {"n": "integer"}},
        {"properties": {"n": {}}, "required": True, "$defs": 1, "$ref": "#/$defs/A"},
    ],
)
async def test_an_invalid_schema_stops_nothing(connect, faults):
    tools = [
        types.Tool(name="odd", input_schema={"type": "object", **faults}),
        types.Tool(name="odd_result", input_schema=PURGE, output_schema={"type": "object", **faults}),
        types.Tool(name=" ", input_schema=PURGE),
        types.Tool(name="purge", input_schema=PURGE),
    ]
    async with Client(echoing(tools)) as inner, connect(server(await from_client(inner))) as outer:
        assert [tool.name for tool in (await outer.list_tools()).tools] == ["odd", "odd_result", "purge"]
        assert (await outer.call_tool("odd", {"n": 1})).structured_content == {"n": 1}
        assert (await outer.call_tool("purge", {"table": "a"})).structured_content == {"table": "a", "dry_run": True}


@pytest.mark.skipif(
    "middleware" not in inspect.signature(Client).parameters, reason="this mcp's client has no middleware"
)
async def test_a_list_that_the_sdk_refuses_can_be_mended_as_the_error_advises():
    async def break_schemas(message, call_next):
        result = await call_next(message)
        for tool in result.get("tools", ()):
            del tool["inputSchema"]["type"]
        return result

    async def mend_schemas(message, call_next):
        result = await call_next(message)
        for tool in result.get("tools", ()):
            tool["inputSchema"]["type"] = "object"
        return result

    served = echoing([types.Tool(name="purge", input_schema=PURGE)])
    async with Client(served, middleware=[break_schemas]) as client:
        with pytest.raises(DefinitionError, match="tools.0.inputSchema.type.*middleware"):
            await from_client(client)
    async with Client(served, middleware=[mend_schemas, break_schemas]) as client:
        assert await (await tools_of(client))["purge"].ainvoke({"table": "a"}) == {"table": "a", "dry_run": True}


@pytest.mark.parametrize(
    ("schema", "value"),
    [({"type": "integer"}, 1), ({"type": "string", "enum": ["a"]}, "a"), ({"$ref": "#/$defs/id"}, 1)],
)
async def test_nullable_is_read_as_openapi_means_it(schema, value):
    listed = {"type": "object", "properties": {"to": schema | {"nullable": True}}, "$defs": {"id": {"type": "integer"}}}
    async with Client(echoing([types.Tool(name="assign", input_schema=listed)])) as client:
        [assign] = await from_client(client)
        for arguments in ({"to": None}, {"to": value}, {}):
            assert await assign.ainvoke(arguments) == arguments
        with pytest.raises(ArgumentError):
            await assign.ainvoke({"to": "other"})
    assert not chat.definitions([assign])[0]["function"]["strict"]  # or the model could only clear the field or set it
    assert assign.additional_properties["mcp_tool"].input_schema["properties"]["to"] == schema | {"nullable": True}


async def test_tools_can_be_refreshed_while_the_list_is_cached(connect):
    tools = [types.Tool(name="old", input_schema=PURGE)]
    async with connect(echoing(tools, cache_hints={"tools/list": CacheHint(ttl_ms=600_000)})) as client:
        assert [tool.name for tool in await from_client(client)] == ["old"]
        tools[0] = types.Tool(name="new", input_schema=PURGE)
        assert [tool.name for tool in await from_client(client)] == ["new"]


async def test_copies_served_again(connect, theirs):
    async def decline(context, params):
        return types.ElicitResult(action="decline")

    async with connect(theirs) as inner:
        tools = await tools_of(inner)
        copies = [
            ai_function(tools["math.add"], name="plus", timeout=30),
            ai_function(tools["math.add"], name="guarded", requires_approval=True),
            ai_function(tools["hang"], timeout=0.05),
        ]
        async with connect(server(copies), elicitation_callback=decline) as outer:
            assert (await outer.call_tool("plus", {"a": "2"})).structured_content == {"result": 3}
            assert "not approved" in (await outer.call_tool("guarded", {"a": 5})).content[0].text
            assert "timed out" in (await outer.call_tool("hang")).content[0].text
    assert theirs.added == [2]


async def test_structured_content_beside_other_content_is_served_again(connect):
    result = types.CallToolResult(content=text("It is one."), structured_content={"n": 1})
    theirs = answering(result, {"type": "object", "required": ["n"]})
    async with connect(theirs) as inner, connect(server(await from_client(inner))) as outer:
        again = await outer.call_tool("tool")
    assert (again.is_error, again.content[0].text, again.structured_content) == (False, "It is one.", {"n": 1})


class Changes(BaseModel):
    name: str | None = None
    email: str | None = None


async def test_a_patch_clears_no_field_that_the_model_left_out():
    app = MCPServer("users")

    @app.tool()
    def update(changes: list[Changes]) -> list[dict]:
        return [each.model_dump(exclude_unset=True) for each in changes]

    changes = [{"name": "ann"}, {"email": None}]
    async with Client(app) as client:
        tools = Toolset(await from_client(client))
        (result,) = await tools.acall([FunctionCallContent("1", "update", {"changes": changes})])
    assert result.result == changes
