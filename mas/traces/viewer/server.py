"""Serves a live run to a browser on this machine, and to no other site that the browser has open."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import unquote

from mas.errors import ConfigError
from mas.journal.records import Json
from mas.traces.viewer.page import pack, to_json
from mas.traces.viewer.reading import RunReader
from mas.traces.viewer.released import Draw
from mas.traces.viewer.render import viewer_page

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Follower(ThreadingTCPServer):
    """Listens at `url`, whose secret keeps out other users of the machine. The run need not exist yet."""

    daemon_threads = True
    allow_reuse_address = True

    def __init__(self, run: Path, port: int = 0, draw: Draw | None = None) -> None:
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise ConfigError(f"cannot listen on port {port}: {error.strerror}; choose another") from None
        self.secret = secrets.token_urlsafe(18)
        self.url = f"http://127.0.0.1:{self.server_address[1]}/{self.secret}/"
        self._reader, self._draw = RunReader(run), draw
        self._rows: dict[str, Json] = {}
        self._lock = threading.Lock()

    def resource(self, name: str) -> tuple[str, bytes] | None:
        if not name:
            return "text/html", viewer_page(self._reader.path, {"index": pack(self._index())}, live=True)
        if name == "index":
            return "application/json", to_json(self._index())
        if name.startswith("task/") and (task := name.removeprefix("task/")) in self._reader.journals():
            return "application/json", to_json(self._reader.task(task, self._draw).detail)
        return None

    def _index(self) -> Json:
        with self._lock:
            return self._reader.index(self._latest_rows()) | {"live": True}

    def _latest_rows(self) -> Iterator[Json]:
        """Only journals that have changed are read again."""
        for task, file in self._reader.journals().items():
            try:
                stat = file.stat()
            except FileNotFoundError:  # --retry-failed has just moved it away
                continue
            version = f"{stat.st_size}-{stat.st_mtime_ns}"
            if self._rows.get(task, {}).get("version") != version:
                self._rows[task] = self._reader.task(task).row | {"version": version}
            yield self._rows[task]


class _Handler(BaseHTTPRequestHandler):
    server: Follower
    timeout = 30

    def do_GET(self) -> None:
        secret, slash, name = self.path.removeprefix("/").partition("/")
        if not (slash and self._is_ours(secret)):
            self._reply(HTTPStatus.FORBIDDEN, "text/plain", b"Open the address that `mas view` printed.\n")
        elif found := self.server.resource(unquote(name)):
            self._reply(HTTPStatus.OK, *found)
        else:
            self._reply(HTTPStatus.NOT_FOUND, "text/plain", b"Not found.\n")

    def _is_ours(self, secret: str) -> bool:
        # A site that points its own name at 127.0.0.1 gives itself away in Host. The port may be a tunnel's.
        host = self.headers.get("Host", "")
        return (
            host.partition(":")[0] in ("127.0.0.1", "localhost")
            and self.headers.get("Origin") in (None, f"http://{host}")
            and secrets.compare_digest(secret.encode(), self.server.secret.encode())
        )

    def _reply(self, status: HTTPStatus, kind: str, body: bytes) -> None:
        with suppress(ConnectionError):  # the tab was closed
            self.send_response(status)
            about = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
            for name, value in (_HEADERS | about).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Every request holds the secret, and one comes each second."""
