"""Logs. Only debug events may quote data, and those never reach the log folder."""

import json
import logging
import sys
from pathlib import Path
from typing import Any

import structlog
from structlog.typing import EventDict

from mas.cli.terminal import plain
from mas.errors import ConfigError


def configure_logs(folder: Path | None, *, verbose: bool, name: str = "mas.log") -> None:
    file = folder / name if folder else None
    try:
        if file:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.touch()
    except OSError as error:
        raise ConfigError(f"cannot write logs to {folder}: {error.strerror}") from None
    render = structlog.dev.ConsoleRenderer(colors=False, exception_formatter=structlog.dev.plain_traceback)

    def write(logger: Any, level: str, event: EventDict) -> str:
        if file and level != "debug":
            with file.open("a") as lines:
                lines.write(json.dumps(event, default=str) + "\n")
        if verbose or level not in ("debug", "info"):
            print(plain(render(logger, level, event), lines=True), file=sys.stderr)
        raise structlog.DropEvent

    lowest = logging.DEBUG if verbose else logging.INFO if file else logging.WARNING
    structlog.configure(
        processors=[structlog.processors.add_log_level, structlog.processors.TimeStamper("iso"), write],
        wrapper_class=structlog.make_filtering_bound_logger(lowest),
    )
