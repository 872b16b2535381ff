"""The scripted model behind a real HTTP server, and the real command beside it."""

import asyncio
import json
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from mas.tools.model import Chat, Prompt

MAS = [sys.executable, "-m", "mas"]


def mas(*arguments, cwd=None, **options):
    return subprocess.run(
        [*MAS, *map(str, arguments)],
        cwd=cwd,
        text=True,
        capture_output=True,
        timeout=240,
        check=False,
        **options,
    )


@contextmanager
def serving(model, fault=lambda: None):
    """Yields the base URL. `fault` may return a status, headers and body to send instead of a reply."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            found = self.path == "/v1/models"
            self.send(200 if found else 404, {}, json.dumps({"data": [{"id": "scripted"}]} if found else {}))

        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            wanted = request.get("response_format", {}).get("json_schema", {})
            role = wanted.get("name")
            text = "OK"
            if role:
                if instead := fault():
                    self.send(*instead)
                    return
                chats = tuple(Chat(**message) for message in request["messages"])
                prompt = Prompt(
                    messages=chats,
                    reply_name=role,
                    reply_schema=wanted.get("schema"),
                    seed=request.get("seed"),
                    max_tokens=1,
                )
                text = asyncio.run(model.complete(prompt, seconds=60)).text
            choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
            self.send(200, {}, json.dumps({"choices": [choice]}))

        def send(self, status, headers, body):
            with suppress(OSError):  # the client was killed
                self.send_response(status)
                for name, value in ({"Content-Length": len(body.encode())} | headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body.encode())

        def log_message(self, *_): ...

    class Server(ThreadingHTTPServer):
        request_queue_size = 256

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
