"""Real SDK clients whose replies are scripted, for tests and examples. They open no connection."""

from collections.abc import Iterable

from openai import AsyncOpenAI, OpenAI

from toolbind.kit import ScriptedReply

from ._common import Json
from ._script import OpenAIScript

__all__ = ["async_scripted_client", "scripted_client"]

_SETTINGS: Json = {"api_key": "scripted", "base_url": "http://127.0.0.1/v1", "max_retries": 0}


class ScriptedClient(OpenAI):
    """An `OpenAI` client that plays a script."""

    requests: list[Json]
    """The body of each request so far."""


class AsyncScriptedClient(AsyncOpenAI):
    """An `AsyncOpenAI` client that plays a script."""

    requests: list[Json]
    """The body of each request so far."""


def scripted_client(replies: Iterable[ScriptedReply]) -> ScriptedClient:
    """A client that gives the next of `replies` to each request, on Chat or Responses, streamed or not.

    A reply is text; a call, as `(name, arguments)` or a `FunctionCallContent`; a list of those; a dict, which is an
    assistant message or a whole reply; an HTTP status or response; an exception for the transport to raise; or a
    function from the request's body to any of these.
    """
    script = OpenAIScript(replies)
    client = ScriptedClient(http_client=script.http_client(), **_SETTINGS)
    client.requests = script.requests
    return client


def async_scripted_client(replies: Iterable[ScriptedReply]) -> AsyncScriptedClient:
    """`scripted_client`, for async code."""
    script = OpenAIScript(replies)
    client = AsyncScriptedClient(http_client=script.async_http_client(), **_SETTINGS)
    client.requests = script.requests
    return client
