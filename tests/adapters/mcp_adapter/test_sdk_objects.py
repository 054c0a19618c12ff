"""The SDK's own results and annotations, and results that must fit a strict client's check."""

import datetime as dt
from collections.abc import Iterator
from typing import Any

import jsonschema_rs
import pytest
from mcp import Client, types
from mcp.server.mcpserver import Audio, Image
from pydantic import BaseModel

from adapters.mcp_adapter.support import returning
from toolbind import DataContent, DefinitionError, DelegatingAIFunction, Toolset, ai_function
from toolbind_mcp import definitions, from_client, server

IMAGE = types.ImageContent(data="cG5n", mime_type="image/png")
SOUND = types.AudioContent(data="d2F2", mime_type="audio/wav")
TEXT = types.TextContent(text="A cat.", annotations=types.Annotations(audience=["user"]), _meta={"a/b": 1})
LINK = types.ResourceLink(name="cat", uri="file:///cat.png", size=3)
FILE = types.EmbeddedResource(resource=types.TextResourceContents(uri="file:///a.txt", text="a"))


async def call(connect, tools):
    async with connect(server(tools)) as client:
        [listed] = (await client.list_tools()).tools
        return listed, await client.call_tool(listed.name)


@pytest.mark.parametrize(
    ("annotation", "value", "blocks"),
    [
        (types.ImageContent, IMAGE, [IMAGE]),
        (Any, TEXT, [TEXT]),
        (types.ResourceLink | None, LINK, [LINK]),
        (types.TextContent | str, "plain", [types.TextContent(text="plain")]),
        (list[types.ContentBlock], [TEXT, IMAGE, SOUND, LINK, FILE], [TEXT, IMAGE, SOUND, LINK, FILE]),
        (tuple[types.TextContent, types.ImageContent], (TEXT, IMAGE), [TEXT, IMAGE]),
        (Any, ["a", DataContent(b"png", "image/png"), SOUND], [types.TextContent(text="a"), IMAGE, SOUND]),
        (Image | str, Image(data=b"png", format="png"), [IMAGE]),
        (list[Audio | str], [Audio(data=b"wav", format="wav")], [SOUND]),
        (types.TextContent, types.TextContent(text="\ud800"), [types.TextContent(text="\\ud800")]),
    ],
)
async def test_content_passes_through(connect, annotation, value, blocks):
    listed, result = await call(connect, [returning(annotation, value)])
    assert (listed.output_schema, result.is_error, result.content) == (None, False, blocks)


async def test_a_generator_needs_no_annotation_for_its_content(connect):
    def slides():
        yield TEXT.text
        yield IMAGE

    async def pictures():
        yield Image(data=b"abc", format="png")

    def mixed():
        yield {"page": 1}
        yield TEXT

    assert [block.type for block in (await call(connect, [slides]))[1].content] == ["text", "image"]
    assert [block.type for block in (await call(connect, [pictures]))[1].content] == ["image"]
    assert (await call(connect, [mixed]))[1].content[0].text.startswith('[{"page":1},{')


async def test_content_passes_through_a_generator_a_wrapper_and_middleware(connect):
    def slides() -> Iterator[types.ContentBlock]:
        yield TEXT
        yield IMAGE

    texts = []

    def audit(call):
        texts.append((yield call).text)

    for tool in (ai_function(slides), returning(list[types.ContentBlock], [TEXT, IMAGE])):
        tools = Toolset([DelegatingAIFunction(tool)], middleware=[audit]).prefixed("my_")
        assert (await call(connect, tools))[1].content == [TEXT, IMAGE]
    assert ["A cat." in text for text in texts] == [True, True]


@pytest.mark.parametrize("is_error", [False, True])
async def test_a_result_passes_through(connect, is_error):
    given = types.CallToolResult(content=[TEXT], structured_content={"n": 1}, is_error=is_error, _meta={"a/b": 2})
    _, result = await call(connect, [returning(types.CallToolResult, given)])
    assert (result.content, result.structured_content, result.is_error) == ([TEXT], {"n": 1}, is_error)
    assert result.meta["a/b"] == 2


async def test_structured_content_that_isnt_an_object_is_wrapped_for_older_clients():
    served = server([returning(types.CallToolResult, types.CallToolResult(content=[], structured_content=[1]))])
    for mode, expected in [("legacy", {"result": [1]}), ("auto", [1])]:
        async with Client(served, mode=mode) as client:
            assert (await client.call_tool("tool")).structured_content == expected


@pytest.mark.parametrize(
    "value",
    [
        types.CallToolResult(content=[], structured_content={"a": object()}),
        types.CallToolResult(content=[], structured_content={"a": "\ud800"}),
        Image(path="missing.png"),
    ],
)
async def test_a_result_that_cant_be_sent_says_that_the_tool_ran(connect, value):
    _, result = await call(connect, [returning(Any, value)])
    assert result.is_error
    assert "did run" in result.content[0].text


class Times(BaseModel):
    at: dt.datetime
    daily: list[dt.time]
    by_hour: dict[dt.datetime, dt.timedelta]
    format: str = "date-time"


async def test_naive_times_fit_for_a_client_that_checks_formats(connect):
    naive = dt.datetime(2030, 1, 2, 3, 4)
    value = Times(at=naive, daily=[naive.time()], by_hour={naive: dt.timedelta(seconds=-1.5)})
    listed, result = await call(connect, [returning(Times, value)])
    jsonschema_rs.validate(listed.output_schema, result.structured_content, validate_formats=True)
    assert result.structured_content["at"] == "2030-01-02T03:04:00"


HINTS = {
    "title": "Archive",
    "read_only_hint": False,
    "destructive_hint": False,
    "idempotent_hint": True,
    "open_world_hint": False,
}


def annotated(given):
    return ai_function(lambda: None, name="archive", additional_properties={"mcp_annotations": given})


@pytest.mark.parametrize(
    "given", [HINTS, types.ToolAnnotations(**HINTS), types.ToolAnnotations(**HINTS).model_dump(by_alias=True)]
)
async def test_every_annotation_can_be_set_and_survives_from_client(connect, given):
    async with connect(server([annotated(given)])) as client:
        [remote] = await from_client(client)
    renamed = ai_function(remote, name="other", additional_properties={"mcp_annotations": {"title": "Other"}})
    listed = definitions([remote, renamed, ai_function(remote, name="reader", read_only=True)])
    expected = [HINTS, HINTS | {"title": "Other"}, HINTS | {"read_only_hint": True}]
    assert [tool.annotations.model_dump() for tool in listed] == expected


@pytest.mark.parametrize("given", [{"destructive": False}, {"title": 1}, "safe"])
def test_a_mistyped_annotation_is_refused(given):
    with pytest.raises(DefinitionError, match="destructive_hint"):
        server([annotated(given)])
