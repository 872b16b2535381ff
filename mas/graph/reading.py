"""From files and folders to traces."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from mas.encoding import read_text
from mas.errors import ConfigError, DataError, QueryError
from mas.graph.formats import journal, read_known
from mas.graph.mapping.guessing import guess, merged_orchestrator
from mas.graph.mapping.mapping import Locate, Mapping, kept_at
from mas.graph.mapping.runner import Jq
from mas.graph.steps import Source, Trace
from mas.runs.tasks import natural_order

Explore = Callable[[Any, Locate, Jq], Mapping]
"""Finds a mapping for a document that code cannot map."""

_SUFFIXES = (".json", ".jsonl", ".ndjson", ".traj")
_NOT_SPACE = re.compile(r"\S")


def trace_files(paths: Iterable[Path]) -> list[Path]:
    """Each file once. A run or a task stands for its journals, and another folder for all below it."""
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise ConfigError(f"{path} does not exist")
        files = list(_below(path)) if path.is_dir() else [path]
        if not files:
            raise ConfigError(f"{path} holds no journal, and no {' or '.join(_SUFFIXES[:2])} file")
        for file in files:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def _below(folder: Path) -> Iterator[Path]:
    if (folder / "journal.jsonl").is_file():
        yield folder / "journal.jsonl"
    elif (folder / "run.jsonl").is_file() and (journals := list(folder.glob("*/journal.jsonl"))):
        yield from sorted(journals, key=lambda file: natural_order(file.parent.name))
    else:
        for entry in sorted(folder.glob("[!.]*"), key=lambda entry: natural_order(entry.name)):
            if entry.is_dir() and not entry.is_symlink():
                yield from _below(entry)
            elif entry.suffix.lower() in _SUFFIXES:
                yield entry


class Reader:
    def __init__(
        self,
        mapping: Mapping | None = None,
        explore: Explore | None = None,
        notice: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.mapping_used: Mapping | None = None
        self._mapping = mapping
        self._explore = explore
        self._notice = notice
        self._jq = Jq()

    def close(self) -> None:
        self._jq.close()

    def read(self, paths: Iterable[Path]) -> Iterator[Trace]:
        """One file at a time, so that many need little memory."""
        for file in trace_files(paths):
            try:
                traces = [trace for trace in self._file(file) if trace.steps]
            except RecursionError:
                raise DataError(f"{file} is nested too deeply") from None
            except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
                reason = (
                    f"a record lacks {error}" if isinstance(error, KeyError) else str(error).split("\n")[0]
                )
                raise DataError(f"{file} looks like a trace, but is malformed: {reason}") from error
            if not traces:
                raise DataError(f"{file} holds no steps")
            for number, trace in enumerate(traces, 1):
                trace.id = trace.id or (file.stem if len(traces) == 1 else f"{file.stem}-{number}")
                yield trace

    def _file(self, path: Path) -> list[Trace]:
        if path.is_file():  # a pipe can be read only once
            with path.open("rb") as file:
                if journal.is_journal(file.read(64)):
                    return journal.read_file(path)
        values = _parse(path)
        lines = values[0][1].line is not None
        document = [value for value, _ in values] if lines else values[0][0]

        def locate(keys: list[str | int]) -> Source:
            return (
                values[keys[0]][1].at(*keys[1:])
                if lines and keys and isinstance(keys[0], int)
                else Source(str(path)).at(*keys)
            )

        def through(mapping: Mapping, form: str = "mapped") -> list[Trace]:
            traces = mapping.read(document, locate, self._jq, form)
            if mapping != self.mapping_used and not self._mapping and form == "mapped":
                self._notice(f"{path}: read as {mapping.records} | {mapping.step}")
            self.mapping_used = mapping
            return traces

        try:
            if self._mapping:
                return through(self._mapping)
            if merged := merged_orchestrator(document):
                return through(merged, "merged-orchestrator")
            if (known := read_known(values)) is not None:
                return known
            if kept_at(document).is_file():
                with suppress(QueryError, ConfigError):
                    return through(Mapping.load(kept_at(document)))
            if guessed := guess(document):
                return through(guessed)
            problem = "it is in no known format, and none of its arrays looks like the steps of a trace"
        except QueryError as error:
            problem = f"the {'mapping' if self._mapping else 'inferred mapping'} cannot be used: {error}"
        if self._mapping:
            raise DataError(f"{path}: {problem}")
        if not self._explore:
            raise DataError(
                f"{path}: {problem}.\nIf it is a trace, pass --mapping FILE, or --explore to ask a model."
            )
        found = self._explore(document, locate, self._jq)
        found.save(kept_at(document))
        self._notice(f"The model's mapping is kept in {kept_at(document)}")
        return through(found)


def _parse(path: Path) -> list[tuple[Any, Source]]:
    """The file's one JSON value, or each of a series: JSON Lines, or indented values one after another."""
    content = read_text(path).rstrip()
    if not content:
        raise DataError(f"{path} is empty")
    values: list[tuple[Any, Source]] = []
    decoder, line, counted, end = json.JSONDecoder(), 1, 0, 0
    while following := _NOT_SPACE.search(content, end):
        line += content.count("\n", counted, following.start())
        counted = following.start()
        try:
            value, end = decoder.raw_decode(content, counted)
        except json.JSONDecodeError as error:
            raise _not_json(path, error) from None
        values.append((value, Source(str(path), line)))
    return values if len(values) > 1 else [(values[0][0], Source(str(path)))]


def _not_json(path: Path, error: json.JSONDecodeError) -> DataError:
    line, rest = error.lineno, error.doc[error.pos :].strip()
    unfinished = error.msg.startswith("Unterminated") or (len(rest) < 6 and not set(rest) & set("]}"))
    if unfinished and error.doc.lstrip().startswith(("{", "[")):
        return DataError(f"{path} is cut short: its JSON ends unfinished in line {line}. Export it again.")
    return DataError(
        f"{path} is neither JSON nor JSON Lines: {error.msg} in line {line}, column {error.colno}"
    )
