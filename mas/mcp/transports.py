"""Serving on stdio, or over HTTP on loopback, until cancelled."""

import asyncio
import os
import socket
from contextlib import nullcontext

import uvicorn
from mcp.server.mcpserver import MCPServer

from mas.errors import ConfigError

HOST = "127.0.0.1"


async def serve_stdio(server: MCPServer) -> None:
    await server.run_stdio_async()


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise ConfigError(f"cannot listen on {HOST}:{port}: {cause}; choose another --port") from None


def url_of(listener: socket.socket) -> str:
    return f"http://{HOST}:{listener.getsockname()[1]}/mcp"


async def serve_http(server: MCPServer, listener: socket.socket) -> None:
    """For a loopback host the SDK refuses any other Host or Origin, so a web page cannot reach it."""
    app = server.streamable_http_app(host=HOST)
    http = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=1))
    http.capture_signals = nullcontext  # type: ignore[method-assign, assignment]  # the command has its own
    serving = asyncio.create_task(http.serve([listener]))
    try:
        await asyncio.shield(serving)
    finally:
        http.should_exit = True
        await serving
