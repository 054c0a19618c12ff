from mcp import Client, types

from toolbind import ChatMessage, DataContent, FunctionCallContent, FunctionResultContent
from toolbind_mcp import server, transcript


def test_sampling_messages():
    use = types.ToolUseContent(id="1", name="add", input={"a": 1})
    answer = types.ToolResultContent(tool_use_id="1", content=[types.TextContent(text="No.")], is_error=True)
    messages = [
        types.PromptMessage(role="user", content=types.ImageContent(data="cG5n", mime_type="image/png")),
        types.SamplingMessage(role="assistant", content=[types.TextContent(text="Adding."), use]),
        types.SamplingMessage(role="user", content=[answer]),
    ]
    expected = [
        ChatMessage("user", DataContent(b"png", "image/png")),
        ChatMessage("assistant", ["Adding.", FunctionCallContent("1", "add", {"a": 1})]),
        ChatMessage("tool", FunctionResultContent("1", "No.", is_error=True)),
    ]
    assert transcript(messages) == expected
    assert transcript(each.model_dump(by_alias=True, exclude_none=True) for each in messages) == expected


async def test_calls_and_results():
    def count(to: int) -> list[int]:
        return list(range(to))

    calls = [types.CallToolRequestParams(name="count", arguments={"to": to}) for to in (2, 3)]
    async with Client(server([count])) as client:
        results = [await client.call_tool(call.name, call.arguments) for call in calls]
    assert [message.contents[0] for message in transcript(calls + results)] == [
        FunctionCallContent("call_0", "count", {"to": 2}),
        FunctionCallContent("call_1", "count", {"to": 3}),
        FunctionResultContent("call_0", [0, 1]),
        FunctionResultContent("call_1", [0, 1, 2]),
    ]


def test_a_log_of_the_wire():
    log = [
        {"id": 0, "method": "tools/list"},
        {"id": 0, "result": {"tools": []}},
        {"id": 1, "method": "tools/call", "params": {"name": "pay"}},
        {"id": 1, "result": {"resultType": "input_required"}},
        {"id": 2, "method": "tools/call", "params": {"name": "pay"}},
        {"id": 3, "method": "tools/call", "params": {"name": "other"}},
        {"id": 3, "error": {"code": -32602, "message": "No such tool."}},
        {"id": 2, "result": {"content": [{"type": "text", "text": "Paid."}]}},
    ]
    assert [message.contents[0] for message in transcript({"jsonrpc": "2.0"} | each for each in log)] == [
        FunctionCallContent("2", "pay"),
        FunctionCallContent("3", "other"),
        FunctionResultContent("3", "No such tool.", is_error=True),
        FunctionResultContent("2", "Paid."),
    ]
