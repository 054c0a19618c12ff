"""Real SDK clients whose replies are scripted, for tests and examples. They open no connection."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import httpx2
from openai import AsyncOpenAI, OpenAI

from toolbind import ChatMessage, FunctionCallContent, TextContent

from . import _scripted_replies as wire
from ._common import Json

__all__ = ["async_scripted_client", "scripted_client"]

_Piece: TypeAlias = str | TextContent | FunctionCallContent | tuple[str, Mapping[str, Any] | str]
_Reply: TypeAlias = _Piece | Sequence[_Piece] | ChatMessage | Mapping[str, Any] | int | httpx2.Response | Exception
_Scripted: TypeAlias = _Reply | Callable[[Json], _Reply]
_SETTINGS: Json = {"api_key": "scripted", "base_url": "http://127.0.0.1/v1", "max_retries": 0}


class ScriptedClient(OpenAI):
    requests: list[Json]
    """The body of each request so far."""


class AsyncScriptedClient(AsyncOpenAI):
    requests: list[Json]
    """The body of each request so far."""


def scripted_client(replies: Iterable[_Scripted]) -> ScriptedClient:
    """A client that gives the next of `replies` to each request, on Chat or Responses, streamed or not.

    A reply is text; a call, as `(name, arguments)` or a `FunctionCallContent`; a list of those; a dict, which is an
    assistant message or a whole reply; an HTTP status; an `httpx2.Response`; an exception for the transport to raise;
    or a function from the request's body to any of these.
    """
    script = _Script(replies)
    client = ScriptedClient(http_client=httpx2.Client(transport=httpx2.MockTransport(script)), **_SETTINGS)
    client.requests = script.requests
    return client


def async_scripted_client(replies: Iterable[_Scripted]) -> AsyncScriptedClient:
    """`scripted_client`, for async code."""
    script = _Script(replies)
    client = AsyncScriptedClient(http_client=httpx2.AsyncClient(transport=httpx2.MockTransport(script)), **_SETTINGS)
    client.requests = script.requests
    return client


class _Script:
    def __init__(self, replies: Iterable[_Scripted]) -> None:
        self._replies = iter(replies)
        self.requests: list[Json] = []

    def __call__(self, request: httpx2.Request) -> httpx2.Response:
        self.requests.append(body := json.loads(request.content))
        turn, is_chat = len(self.requests), request.url.path.endswith("/chat/completions")
        reply: Any = next(self._replies, None)
        reply = reply(body) if callable(reply) else reply
        if reply is None:
            return _error(400, f"The script has no reply for request {turn}.")
        if isinstance(reply, Exception):
            raise reply
        if isinstance(reply, int | httpx2.Response):
            return _error(reply, "A scripted failure.") if isinstance(reply, int) else reply
        if not (isinstance(reply, Mapping) and reply.keys() & {"choices", "output"}):
            message = dict(reply) if isinstance(reply, Mapping) else _message(reply, turn)
            reply = (wire.completion if is_chat else wire.response)(message, body, turn)
        if not body.get("stream"):
            return httpx2.Response(200, json=reply)
        events = (wire.chunks if is_chat else wire.events)(reply)
        lines = [f"data: {json.dumps(event)}\n\n".encode() for event in events]
        return httpx2.Response(200, headers={"content-type": "text/event-stream"}, content=b"".join(lines))


def _error(status: int, message: str) -> httpx2.Response:
    return httpx2.Response(status, json={"error": {"message": message}})


def _message(reply: Any, turn: int) -> Json:
    pieces: list[Any] = (
        reply.contents if isinstance(reply, ChatMessage) else reply if isinstance(reply, list) else [reply]
    )
    text, calls = "", list[Json]()
    for piece in pieces:
        if isinstance(piece, str | TextContent):
            text += piece if isinstance(piece, str) else piece.text
            continue
        call = (
            piece
            if isinstance(piece, FunctionCallContent)
            else FunctionCallContent(f"call_{turn}_{len(calls)}", *piece)
        )
        arguments = call.arguments if isinstance(call.arguments, str) else json.dumps(dict(call.arguments))
        calls.append({"id": call.call_id, "type": "function", "function": {"name": call.name, "arguments": arguments}})
    return {"content": text or None} | ({"tool_calls": calls} if calls else {})
