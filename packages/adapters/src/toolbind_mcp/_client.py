"""An MCP server's tools as `AIFunction`s."""

import asyncio
import logging
import re
from collections.abc import Mapping
from typing import Any

from mcp import Client, ClientSession, MCPError, types
from pydantic import ValidationError

from toolbind import (
    AIFunction,
    BindingError,
    CancellationToken,
    DefinitionError,
    FunctionResultContent,
    ResultError,
    ToolError,
    ToolTimeout,
)
from toolbind.kit import checked_arguments, guarded, run_sync

from ._annotations import ORIGINAL
from ._client_results import read_result
from ._event_loops import BLOCKED, CLOSED, NO_RESULT, is_current, run_on
from ._schemas import unwrap, with_nullable_translated

# The SDK raises a plain RuntimeError when it refuses a result, so only the text says that the tool has run.
_REFUSED_RESULT = re.compile(
    r"Invalid (structured content|schema for tool)|Tool .* (has an output|ran, but|was called)"
)
# The errors that the SDK makes up for an HTTP reply that holds no answer, such as a gateway's 504. They have the codes
# of a server's own errors, and lack the status.
_NO_ANSWER = re.compile(
    r"Server returned an error response|Failed to parse (JSON response|SSE message)|Unexpected content type"
    r"|server answered a request with 202"
)


async def from_client(client: Client | ClientSession) -> list[AIFunction]:
    """An MCP server's tools as functions for any toolset or adapter. Call it again to refresh them.

    They work while `client` is open, from any thread that doesn't block its event loop.

    Args:
        client: An open `Client` or `ClientSession`.

    Raises:
        DefinitionError: The client isn't open, or the server's list of tools can't be read.
    """
    if not _is_open(client):
        raise DefinitionError("The MCP client isn't open. Call from_client inside `async with Client(...) as client`.")
    tools: dict[str, types.Tool] = {}
    cursors: set[str | None] = set()
    cursor = None
    while cursor not in cursors:
        cursors.add(cursor)
        page = await _list_page(client, cursor)
        tools.update((tool.name, tool) for tool in page.tools)
        cursor = page.next_cursor
    if cursor:
        raise DefinitionError(f"The server's list of tools never ends: it gave the cursor {cursor!r} twice.")
    functions: list[AIFunction] = []
    for tool in tools.values():
        try:
            functions.append(_RemoteTool(client, tool))
        except DefinitionError as error:
            logging.getLogger("toolbind").warning("The server's tool %r is left out. %s", tool.name, error)
    return functions


async def _list_page(client: Client | ClientSession, cursor: str | None) -> types.ListToolsResult:
    try:
        if isinstance(client, Client):
            return await client.list_tools(cursor=cursor, cache_mode="refresh")
        return await client.list_tools(params=types.PaginatedRequestParams(cursor=cursor))
    except ValidationError as error:  # the SDK keeps nothing of such a page
        fault = error.errors()[0]
        raise DefinitionError(
            f"The SDK refuses the server's list of tools, at {'.'.join(map(str, fault['loc']))}: {fault['msg']}. "
            "Repair the list on its way in, with Client(..., middleware=[...]), which needs mcp 2.4."
        ) from error


def _is_open(client: Client | ClientSession) -> bool:
    try:
        return isinstance(client, ClientSession) or client.session is not None
    except RuntimeError:
        return False


class _RemoteTool(AIFunction):
    """One of a server's tools. Its arguments are checked here, and then sent through the client."""

    def __init__(self, client: Client | ClientSession, tool: types.Tool) -> None:
        inner = unwrap(tool)
        hints = tool.annotations or types.ToolAnnotations()
        super().__init__(
            tool.name,
            tool.description or "",
            with_nullable_translated(tool.input_schema),
            tool.output_schema if inner is None else inner,
            additional_properties={ORIGINAL: tool},
            read_only=bool(hints.read_only_hint),
            idempotent=bool(hints.idempotent_hint),
        )
        self._client = client
        self._loop = asyncio.get_running_loop()
        self._wire_name = tool.name
        self._is_wrapped = inner is not None

    def invoke(self, arguments: Mapping[str, Any] | None = None, cancellation: CancellationToken | None = None) -> Any:
        if is_current(self._loop):
            raise BindingError(BLOCKED)
        return run_sync(self.ainvoke(arguments, cancellation))

    async def ainvoke(
        self, arguments: Mapping[str, Any] | None = None, cancellation: CancellationToken | None = None
    ) -> Any:
        if cancellation is not None:
            cancellation.raise_if_cancelled()
        values = checked_arguments(self, arguments)
        result = await guarded(run_on(self._loop, lambda: self._send(values)), cancellation)
        try:
            value = read_result(result, self._is_wrapped)
        except ValueError as error:
            raise ResultError(f"The server's result for {self.name} can't be read: {error}") from error
        if result.is_error:
            raise ToolError(FunctionResultContent("", value).text)
        return value

    async def _send(self, arguments: dict[str, Any]) -> types.CallToolResult:
        if not _is_open(self._client):
            raise BindingError(CLOSED)
        try:
            return await self._client.call_tool(self._wire_name, arguments)
        except MCPError as error:
            # A server may send these two codes itself, as a proxy does. The call may have run then too.
            if error.code == types.REQUEST_TIMEOUT:
                raise ToolTimeout("The tool's server didn't answer in time.") from error
            if error.code == types.CONNECTION_CLOSED or _NO_ANSWER.match(error.message):
                logging.getLogger("toolbind").warning("No result came for %r: %s", self.name, error.message)
                raise ToolError(NO_RESULT, is_uncertain=True) from error
            if error.code == types.INVALID_PARAMS:  # how many servers refuse arguments
                raise ToolError(error.message) from error
            raise
        except ValidationError as error:
            raise ResultError(f"The server's result for {self.name} breaks the protocol: {error}") from error
        except RuntimeError as error:
            if _REFUSED_RESULT.match(str(error)):
                raise ResultError(str(error)) from error
            raise
