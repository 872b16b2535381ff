"""How long `mas ask` takes to make its first model call about a database of 300 tables.

python -m benchmarks.profiles        prints SQL that fills an empty database, in any engine
python -m benchmarks.profiles URL    times a first question, later ones, and one that keeps no profile
"""

import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil

from benchmarks.running import MAS

QUESTION = "What is the total amount of Client 42 in Lisbon in ledger 17?"
_asked: queue.SimpleQueue[float] = queue.SimpleQueue()


def statements(tables: int = 300) -> Iterator[str]:
    """Each table has 1,000 rows, and refers to the one before it."""
    yield "CREATE TABLE digits (d int)"
    yield f"INSERT INTO digits VALUES {', '.join(f'({d})' for d in range(10))}"
    for table in range(tables):
        yield (
            f"CREATE TABLE ledger_{table} AS SELECT n AS ledger_{table}_id, "
            f"n % 400 AS ledger_{(table - 1) % tables}_id, "
            "concat('Client ', CAST(n % 90 + 10 AS CHAR(2))) AS client, "
            "CASE n % 3 WHEN 0 THEN 'Lisbon' WHEN 1 THEN 'Oslo' ELSE 'Quito' END AS city, n * 1.25 AS amount "
            "FROM (SELECT a.d * 100 + b.d * 10 + c.d AS n FROM digits a, digits b, digits c) AS numbers"
        )
    yield "DROP TABLE digits"


class Endpoint(BaseHTTPRequestHandler):
    """Notes when it is first shown the question."""

    def do_GET(self) -> None:
        self._send({"data": [{"id": "stand-in", "max_model_len": 128_000}]})

    def do_POST(self) -> None:
        if QUESTION.encode() in self.rfile.read(int(self.headers["Content-Length"])):
            _asked.put(time.perf_counter())
        else:
            self._send({"choices": [{"message": {"role": "assistant", "content": "OK"}}]})

    def log_message(self, *_: object) -> None:
        pass

    def _send(self, reply: object) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())


def first_call(data: str, endpoint: str, folder: Path, settings: str = "") -> str:
    """From the start of a new process. The CPU time is the command's own, without the server's."""
    (folder / "mas.toml").write_text(settings)
    variables = {**os.environ, "MAS_CACHE_DIR": str(folder / "cache")}
    started = time.perf_counter()
    command = [*MAS, "ask", data, QUESTION, "--base-url", endpoint]
    with subprocess.Popen(command, cwd=folder, env=variables, stderr=subprocess.DEVNULL) as process:
        try:
            seconds = _asked.get(timeout=900) - started
            cpu = sum(psutil.Process(process.pid).cpu_times()[:2])
        finally:
            process.kill()
    time.sleep(0.5)
    while not _asked.empty():
        _asked.get()
    return f"{seconds:.2f} s (CPU {cpu:.2f})"


def main() -> None:
    if len(sys.argv) < 2:
        print(*(f"{statement};" for statement in statements()), sep="\n")
        return
    with ThreadingHTTPServer(("127.0.0.1", 0), Endpoint) as server, tempfile.TemporaryDirectory() as name:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url, endpoint, folder = sys.argv[1], f"http://127.0.0.1:{server.server_port}/v1", Path(name)
        (folder / "one.csv").write_text("client,amount\nClient 42,1\n")
        print(f"other processes keep {psutil.cpu_percent(1):.0f}% of the processors busy")
        print("first question:", first_call(url, endpoint, folder), flush=True)
        for _ in range(5):
            later, peer = (first_call(data, endpoint, folder) for data in (url, str(folder / "one.csv")))
            print(f"a later question: {later}; about a file of one row: {peer}", flush=True)
        print("keeping no profile:", first_call(url, endpoint, folder, "[database]\nprofile_hours = 0"))
        server.shutdown()


if __name__ == "__main__":
    main()
