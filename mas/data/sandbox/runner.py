"""Runs one program, and collects what it left without trusting any of it."""

import json
import math
import os
import re
import stat
import sys
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from threading import Event

from pydantic import BaseModel, ValidationError

from mas.data.backends.duckdb.results import from_parquet
from mas.data.checks.constants import is_constant_program
from mas.data.sandbox import confinement
from mas.data.sandbox.child.job import REPORT, RESULT, Database, Job, Rows
from mas.data.sandbox.fetching import Fetched
from mas.data.sandbox.process import MB, START_SECONDS, Ending, Limits, supervise
from mas.data.scans import Scan
from mas.data.sources import Location
from mas.errors import QueryError
from mas.messages.data import Result
from mas.scratch import Scratch

LIMITS = Limits()
ERROR_CHARS = 1200


class _Report(BaseModel):
    error: str | None = None
    answered: bool = False
    sources: frozenset[str] = frozenset()


def run_program(
    code: str,
    tables: Mapping[str, Location],
    *,
    fetched: Fetched | None = None,
    seconds: float,
    keep: bool,
    confined: bool = True,
    stop: Event | None = None,
) -> tuple[Result, bytes | None]:
    """Run `code`, and describe the table that it leaves in `result`; with `keep`, also return it as CSV.

    `tables` maps a workspace name to where its rows are. For a live database or S3, `fetched` takes
    their place. Blocks, and is thread-safe.
    Every failure is a `QueryError`. Without `confined`, only the limits and the clean environment remain.
    """
    if confined and (reason := confinement.unavailable()):
        raise QueryError(f"Python is switched off. {reason}")
    located: dict[str, tuple[str, str]] = {}
    databases: set[str] = set()
    for name, place in tables.items():
        located[name] = ("", place.sql) if isinstance(place, Scan) else (str(place[0].resolve()), place[1])
        databases.update(place.locations if isinstance(place, Scan) else located[name][:1])
    try:
        with Scratch("python") as folder:
            private = folder.resolve()
            scratch = private / "scratch"
            scratch.mkdir()
            database = _hand_over(fetched, private) if fetched else None
            if database:
                databases |= {rows["file"] for rows in database["fetched"].values()}
            readable = confinement.readable(sorted(databases)) if confined else None
            ending = _execute(code, located, database, scratch, readable, seconds, stop or Event())
            report = _Report(error=ending.fault) if ending.fault else _report(scratch)
            printed = _without_paths(ending.printed, scratch, databases)
            if report.error:
                raise _failure(_without_paths(report.error, scratch, databases), printed)
            names = fetched.tables if fetched else tables
            read = tuple(name for name in names if name in report.sources)
            sources = () if is_constant_program(code) else read
            if report.answered:
                # The readers of Parquet open by name, so they get a copy that the program never could reach.
                (private / RESULT).write_bytes(_take(scratch / RESULT, LIMITS.disk))
                return from_parquet(private / RESULT, code=code, sources=sources, remarks=printed, keep=keep)
    except OSError as error:
        raise QueryError(f"The program could not be run: {error.strerror}.") from None
    if keep:
        raise _failure("The program set no `result`. Assign the answer to a variable of that name.", printed)
    empty = Result(
        language="python", code=code, columns=(), types=(), rows=0, sources=sources, remarks=printed
    )
    return empty, None


def _hand_over(fetched: Fetched, folder: Path) -> Database:
    database = Database(tables=list(fetched.tables), fetched={})
    for number, (request, (result, content)) in enumerate(fetched.results.items()):
        file = folder / f"fetched-{number}.csv"
        file.write_bytes(content)
        database["fetched"][request] = Rows(
            file=str(file),
            columns=list(result.columns),
            types=list(result.types),
            sources=list(result.sources),
        )
    return database


def _execute(
    code: str,
    tables: dict[str, tuple[str, str]],
    database: Database | None,
    scratch: Path,
    readable: list[str] | None,
    seconds: float,
    stop: Event,
) -> Ending:
    job = Job(
        code=code,
        tables=tables,
        database=database,
        parent=os.getpid(),
        packages=list(confinement.package_folders()),
        readable=readable if sys.platform == "linux" else None,
        cpu_seconds=math.ceil(seconds) + START_SECONDS,
        memory=LIMITS.memory,
        disk=LIMITS.disk,
    )
    with tempfile.TemporaryFile() as file:
        file.write(json.dumps(job).encode())
        file.seek(0)
        return supervise(confinement.command(scratch, readable), file, scratch, seconds, LIMITS, stop)


def _report(scratch: Path) -> _Report:
    try:
        return _Report.model_validate_json(_take(scratch / REPORT, MB))
    except (QueryError, ValidationError):
        return _Report(error="The program ended its process before its result was saved.")


def _take(path: Path, most: int) -> bytes:
    """The content of a plain file of at most `most` bytes. A link or a pipe is refused."""
    try:
        with open(path, "rb", opener=_open_no_link) as file:
            facts = os.fstat(file.fileno())
            if stat.S_ISREG(facts.st_mode) and facts.st_nlink == 1 and facts.st_size <= most:
                return file.read(facts.st_size)
    except OSError:
        pass
    raise QueryError(f"The program's result is not a plain file of at most {most // MB} MB.")


def _open_no_link(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)


def _without_paths(text: str, scratch: Path, databases: Iterable[str]) -> str:
    """The text goes to a model and into the journal, which should not vary with the machine."""
    labels = {os.path.expanduser("~"): "~", str(scratch): "."}  # noqa: PTH111 (Path.home() can raise)
    labels |= dict.fromkeys((sys.prefix, sys.base_prefix, *confinement.package_folders()), "<python>")
    labels |= {str(Path(__file__).parent): "<sandbox>"} | dict.fromkeys(databases, "<workspace>")
    for path in sorted(labels.keys() - {"/"}, key=len, reverse=True):
        text = re.sub(rf"(?<![\w/]){re.escape(path)}(?![\w-])", labels[path], text)
    return text


def _failure(cause: str, printed: str) -> QueryError:
    if len(printed) > ERROR_CHARS:
        printed = "…" + printed[-ERROR_CHARS:]
    return QueryError(cause[:ERROR_CHARS] + (f"\nIt printed:\n{printed}" if printed else ""))
