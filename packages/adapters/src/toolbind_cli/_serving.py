"""Running an MCP server on stdio or on loopback HTTP. Import this only when the `mcp` extra is known to be there."""

import os
import signal
import socket
from typing import Any, TextIO

import anyio
import uvicorn
from mcp.server import Server
from mcp.server.stdio import stdio_server

from ._terminal import CommandError, tell

_HOST = "127.0.0.1"


def serve_stdio(server: Server[Any], stdin: TextIO, stdout: TextIO) -> None:
    async def serve() -> None:
        async with stdio_server(anyio.wrap_file(stdin), anyio.wrap_file(stdout)) as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    # Python's own handler would wait for the thread that reads stdin, and so for the next line.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    anyio.run(serve)


def serve_http(server: Server[Any], port: int) -> None:
    try:
        listener = socket.create_server((_HOST, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise CommandError(f"Port {port} can't be used: {cause}. Choose another with --port.") from None
    with listener:
        # Connections inherit this. Without it, each reply waits some 40 ms for the acknowledgement of its headers.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        app = server.streamable_http_app(host=_HOST)  # a loopback host turns on the SDK's Host and Origin checks
        tell(f"Serving {server.name} at http://{_HOST}:{listener.getsockname()[1]}/mcp")
        uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=2)).run([listener])
