"""Serving on stdio, or over HTTP on loopback, until cancelled."""

import asyncio
import os
import socket
import threading
from collections.abc import Callable, Coroutine
from contextlib import nullcontext, suppress
from typing import Any

import uvicorn
from mcp.server.mcpserver import MCPServer

from mas.errors import ConfigError

HOST = "127.0.0.1"


async def serve_stdio(server: MCPServer) -> None:
    """The SDK's read of stdin cannot be interrupted, so it reads a copy of the input that can be ended."""
    source, (inner, outer) = os.dup(0), socket.socketpair()
    with inner:
        os.dup2(inner.fileno(), 0)

    def end() -> None:
        with suppress(OSError):
            outer.shutdown(socket.SHUT_WR)

    def copy() -> None:
        with suppress(OSError):
            while block := os.read(source, 1 << 16):
                outer.sendall(block)
        end()

    threading.Thread(target=copy, daemon=True).start()
    with outer:
        await _until_cancelled(server.run_stdio_async(), end)


async def _until_cancelled(serve: Coroutine[Any, Any, None], stop: Callable[[], None]) -> None:
    serving = asyncio.create_task(serve)
    try:
        await asyncio.shield(serving)
    finally:
        stop()
        await serving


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
    await _until_cancelled(http.serve([listener]), lambda: setattr(http, "should_exit", True))
