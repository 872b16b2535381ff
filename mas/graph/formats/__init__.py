"""Tells the known formats apart."""

from collections.abc import Callable, Iterator
from typing import Any

from pydantic import TypeAdapter

from mas.errors import DataError
from mas.graph.formats import journal, langfuse, langsmith, logs, mlflow, otel
from mas.graph.formats.fields import Found, Json, dig
from mas.graph.steps import FORMAT, Source, Trace

_WRAPPERS = ("data", "runs", "traces", "spans")
_OTLP_WRAPPERS = ("result", "trace")  # Jaeger's v3 API, and Tempo's v2


def _is_export(record: Json) -> bool:
    return "format" in record and dig(record, "traces", 0, "steps", 0, "source") is not None


def _read_export(records: list[Found]) -> list[Trace]:
    """What `mas graph steps --json` writes."""
    if newer := next((source for record, source in records if record["format"] > FORMAT), None):
        raise DataError(f"{newer.file} has a newer format; upgrade mas to read it")
    traces = [t for record, _ in records for t in TypeAdapter(list[Trace]).validate_python(record["traces"])]
    for step in (step for trace in traces for step in trace.steps):
        step.record = step.to_json()
    return traces


# The formats nest, so the order matters: an MLflow span is also an OpenTelemetry span, and all hold chats.
_READERS: tuple[tuple[Callable[[Json], bool], Callable[[list[Found]], list[Trace]]], ...] = (
    (_is_export, _read_export),
    (journal.is_folded, journal.read_folded),
    (mlflow.matches, mlflow.read),
    (otel.is_otlp, otel.read_otlp),
    (langfuse.matches, langfuse.read),
    (langsmith.matches, langsmith.read),
    (otel.is_span, otel.read_spans),
    (logs.is_log, logs.read_logs),
    (logs.is_message, logs.read_messages),
)


def read_known(values: list[tuple[Any, Source]]) -> list[Trace] | None:
    """The traces in a file's JSON values, or None if they are in no known format."""
    if all(isinstance(dig(value, 0), list) for value, _ in values):
        values = [(item, source.at(n)) for value, source in values for n, item in enumerate(value)]
    chats = [list(_records(*value)) for value in values if isinstance(value[0], list)]
    if len(chats) == len(values) > 1 and all(chat and logs.is_message(chat[0][0]) for chat in chats):
        return [trace for chat in chats for trace in logs.read_messages(chat)]
    records = [found for value in values for found in _records(*value)]
    for matches, read in _READERS:
        # A few records that happen to fit do not make a format.
        if 2 * sum(matches(record) for record, _ in records) > len(records):
            return read(records)
    return None


def _records(value: Any, source: Source) -> Iterator[Found]:
    if isinstance(value, list):
        for position, item in enumerate(value):
            yield from _records(item, source.at(position))
    elif isinstance(value, dict):
        wrapper = next((key for key in _WRAPPERS if isinstance(value.get(key), list | dict)), None)
        wrapper = next((key for key in _OTLP_WRAPPERS if otel.is_otlp(value.get(key, {}))), wrapper)
        if wrapper and not any(matches(value) for matches, _ in _READERS):
            yield from _records(value[wrapper], source.at(wrapper))
        else:
            yield value, source
