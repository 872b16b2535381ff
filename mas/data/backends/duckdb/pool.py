"""The processes that run queries. Each serves one cursor at a time, and is kept for the next."""

import atexit
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from mas.scratch import sweep

_IDLE_BYTES = 2**30
"""A process that holds more than this after a query is ended rather than kept."""
_SPARE = 2
"""How many processes are kept that serve no open workspace."""
_WAIT_SECONDS = 0.25
"""For a busy process that has the engine attached. Most queries take less time than attaching it again."""
_START = "import sys; sys.path.append(sys.argv[1]); from mas.data.backends.duckdb.child import serve; serve()"


class ProcessEnded(Exception):
    """It was killed, or crashed, before it answered."""


class QueryProcess:
    def __init__(self) -> None:
        # In a session of its own, so that Ctrl-C reaches only the parent, which stops in good order.
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-c", _START, str(Path(__file__).parents[4])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._usage = psutil.Process(self._child.pid)
        self.engines: set[int] = set()
        """Those that it has attached."""

    def call(self, method: str, *arguments: Any) -> Any:
        """A method of the child's server. Raises what that raises."""
        assert self._child.stdin
        assert self._child.stdout
        try:
            self._child.stdin.write(pickle.dumps((method, arguments)))
            self._child.stdin.flush()
            value, error = pickle.load(self._child.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            self.kill()
            raise ProcessEnded from None
        except BaseException:  # its answer would be taken for the next call's
            self.kill()
            raise
        if error:
            raise error
        return value

    def memory(self) -> int:
        with suppress(psutil.Error):
            return int(self._usage.memory_info().rss)
        return 0

    def is_alive(self) -> bool:
        return self._child.poll() is None

    def kill(self) -> None:
        """From any thread."""
        self._child.kill()
        self._child.wait()

    def discard(self) -> None:
        with suppress(OSError), self._child:
            self.kill()
        if self.engines:
            sweep("sql")


class Pool:
    _idle: list[QueryProcess]
    _busy: dict[QueryProcess, int]
    """With the thread that took each."""
    _open: set[int]
    """The numbers of the engines that have not been closed."""

    def __init__(self) -> None:
        self._reset()
        atexit.register(self._close)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def start_early(self) -> None:
        """Let a process load DuckDB while the caller does other work."""
        with self._lock:
            if not (self._idle or self._busy):
                self._idle.append(QueryProcess())

    def add(self, engine: int) -> None:
        with self._lock:
            self._open.add(engine)

    def remove(self, engine: int) -> None:
        with self._lock:
            self._open.discard(engine)
            holding = [process for process in self._idle if engine in process.engines]
            self._idle = [process for process in self._idle if process not in holding]
            self._busy |= dict.fromkeys(holding, threading.get_ident())
        for process in holding:
            self.give_back(process)

    def take(self, engine: int) -> QueryProcess:
        """If one is free or soon will be, a process that has the engine attached already."""
        thread = threading.get_ident()

        def nothing_to_wait_for() -> bool:
            coming = any(engine in each.engines and by != thread for each, by in self._busy.items())
            return not coming or any(engine in each.engines for each in self._idle)

        while True:
            with self._lock:
                self._lock.wait_for(nothing_to_wait_for, _WAIT_SECONDS)
                self._idle = self._idle or [QueryProcess()]
                process = next((each for each in self._idle if engine in each.engines), self._idle[-1])
                self._idle.remove(process)
                self._busy[process] = thread
            if process.is_alive():
                return process
            self.give_back(process)

    def give_back(self, process: QueryProcess) -> None:
        with suppress(ProcessEnded):
            while process.is_alive() and process.memory() <= _IDLE_BYTES:
                with self._lock:
                    closed = process.engines - self._open
                    if not closed:
                        if not self._open and len(self._idle) >= _SPARE:
                            break
                        self._idle.append(process)
                        self._returned(process)
                        return
                for engine in closed:
                    process.call("detach", engine)
                    process.engines.remove(engine)
        with self._lock:
            self._returned(process)
        process.discard()

    def _returned(self, process: QueryProcess) -> None:
        self._busy.pop(process, None)
        self._lock.notify_all()

    def _reset(self) -> None:
        self._lock = threading.Condition()
        self._idle, self._busy, self._open = [], {}, set()

    def _close(self) -> None:
        while self._idle:
            self._idle.pop().discard()


POOL = Pool()
