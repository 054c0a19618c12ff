"""What `from_client` says of a write that has run, when its answer is lost or damaged on the way back over HTTP."""

import inspect
import json

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from toolbind import FunctionCallContent, Journal, Toolset
from toolbind_mcp import from_client, server

ORIGIN = "http://127.0.0.1:8000"  # only a name: the transport is in process
JSON, EVENTS = {"content-type": "application/json"}, {"content-type": "text/event-stream"}


async def pay_through(gateway, tmp_path, **options):
    """What the model is told and the journal's state, when `gateway` replaces the reply to a payment."""
    paid = []

    def pay() -> None:
        paid.append(1)

    class Transport(httpx2.ASGITransport):
        async def handle_async_request(self, request):
            response = await super().handle_async_request(request)
            if request.headers.get("mcp-method") == "tools/call":
                return gateway(json.loads(request.content)["id"])
            return response

    app = server([pay]).streamable_http_app(json_response=True)
    http = httpx2.AsyncClient(transport=Transport(app))
    transport = streamable_http_client(f"{ORIGIN}/mcp", http_client=http, **options)
    async with app.router.lifespan_context(app), http, Client(transport) as client:
        with Journal(tmp_path / "calls.db") as journal:
            tools = Toolset(await from_client(client), journal=journal).scoped(conversation="ann")
            [result] = await tools.acall([FunctionCallContent("1", "pay")])
            [entry] = journal.calls()
    assert paid == [1]
    return result.text, entry.state


@pytest.mark.parametrize(
    ("status", "headers", "body"),
    [
        (504, {}, "Gateway Timeout"),
        (502, JSON, '{"message": "Bad Gateway"}'),
        (202, {}, ""),
        (200, {"content-type": "text/html"}, "Back soon"),
        (200, JSON, '{"jsonrpc":'),
        (200, EVENTS, 'data: {"jsonrpc":\n\n'),
        (200, EVENTS, ""),
    ],
)
async def test_a_reply_without_an_answer_leaves_the_write_uncertain(tmp_path, caplog, status, headers, body):
    told, state = await pay_through(lambda id: httpx2.Response(status, headers=headers, content=body), tmp_path)
    assert "may have taken effect" in told
    assert state == "uncertain"
    assert "No result came for 'pay'" in caplog.text


@pytest.mark.skipif(
    "keep_open_on_network_error" not in inspect.signature(Client).parameters,
    reason="this mcp's client closes on a network error",
)
async def test_a_network_error_leaves_the_write_uncertain_and_the_client_open(tmp_path):
    def reset(id):
        raise httpx2.ReadError("Connection reset")

    told, state = await pay_through(reset, tmp_path, keep_open_on_network_error=True)
    assert "may have taken effect" in told
    assert state == "uncertain"


async def test_a_result_that_breaks_the_protocol_says_that_the_tool_ran(tmp_path):
    result = {"resultType": "complete", "content": [{"type": "text", "text": {"receipt": 1}}]}
    told, state = await pay_through(
        lambda id: httpx2.Response(200, json={"jsonrpc": "2.0", "id": id, "result": result}), tmp_path
    )
    assert "did run" in told
    assert state == "finished"
