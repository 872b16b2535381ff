"""A model on this machine, served by llama.cpp in a child process."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from pydantic import SecretStr

from mas.config.settings import ModelSettings
from mas.errors import ConfigError
from mas.llm.weights import USE_AN_ENDPOINT, find_weights

WINDOW = 8192
TIMEOUT = 1800.0
"""A CPU needs minutes to read a full window."""


@contextmanager
def embedded_model(
    settings: ModelSettings, *, notify: Callable[[str], None], confirm: Callable[[str], bool]
) -> Iterator[ModelSettings]:
    """Serve `settings.name`, or the default model, and yield the settings that reach it.

    `notify` gets lines for the user, and `confirm` a yes-or-no question before any download.
    Raises `ConfigError` if the download is declined, or the model cannot be fetched or loaded.
    """
    weights = find_weights(settings.name, notify, confirm)
    notify(f"Running {weights.name} here. A small model is only for trying mas out: {USE_AN_ENDPOINT}.")
    key = secrets.token_urlsafe(32)
    options = {
        "path": str(weights.path),
        "name": weights.name,
        "key": key,
        "window": settings.window or WINDOW,
        # One call keeps every core busy, and a second slot would not share the first one's prefix.
        "slots": settings.concurrency or 1,
        "threads": _cores(),
    }
    with _server(options) as address:
        reached: dict[str, Any] = {"base_url": f"{address}/v1", "name": weights.name}
        if "timeout" not in settings.model_fields_set:
            reached["timeout"] = TIMEOUT
        yield settings.model_copy(update={**reached, "api_key": SecretStr(key)})


@contextmanager
def _server(options: dict[str, Any]) -> Iterator[str]:
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("server.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            bufsize=0,
            # Ctrl-C is for the parent, which may still need the model while it winds down.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        ) as child,
    ):
        assert child.stdin is not None
        assert child.stdout is not None
        try:
            # The key goes through the pipe because other users can read a command line.
            with suppress(BrokenPipeError):
                child.stdin.write(f"{json.dumps(options)}\n".encode())
            address = child.stdout.readline().decode().strip()
            if not address:
                status = child.wait()
                log.seek(0)
                cause = _cause(log.read().decode(errors="replace"), status)
                raise ConfigError(f"cannot load {options['path']} ({cause}); {USE_AN_ENDPOINT}")
            yield address
        finally:
            child.kill()
            child.wait()


def _cause(log: str, status: int) -> str:
    if status < 0:
        return f"llama.cpp was ended by signal {-status}; memory may be short, or the processor too old"
    lines = log.strip().splitlines() or [f"exit status {status}"]
    # llama.cpp's first error is the cause, and the rest are its echoes.
    line = next((line.partition(" E ")[2] for line in lines if " E " in line), lines[-1])
    return "".join(filter(str.isprintable, line)).strip()


def _cores() -> int:
    """llama.cpp slows down sharply with more threads than it has cores to run on."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(allowed, max(2, int(psutil.cpu_count(logical=False) or allowed)))
