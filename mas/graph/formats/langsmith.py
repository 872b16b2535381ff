"""LangSmith runs: lists, nested trees and ingestion logs."""

from collections.abc import Iterable, Iterator

from mas.graph.formats.fields import Found, Json, amount, dig, first, nanoseconds, objects, text, tokens_in
from mas.graph.formats.spans import Span, traces_of
from mas.graph.steps import Kind, Source, Step, Trace

_KINDS: dict[str, Kind] = {
    "llm": "model",
    "embedding": "model",
    "tool": "tool",
    "retriever": "tool",
    "prompt": "plumbing",
    "parser": "plumbing",
}
_UUID_LENGTH = 36


def matches(record: Json) -> bool:
    batch = any(isinstance(record.get(key), list) for key in ("post", "patch"))
    return (
        batch
        or "run_type" in record
        or "dotted_order" in record
        or record.keys() >= {"name", "inputs", "outputs"}
    )


def read(records: list[Found]) -> list[Trace]:
    runs: dict[str, Found] = {}
    for position, (record, source) in enumerate(_flattened(records)):
        name = text(record.get("id")) or text(record.get("dotted_order"))[-_UUID_LENGTH:] or f"#{position}"
        known, place = runs.get(name, ({}, source))
        runs[name] = known | {key: value for key, value in record.items() if value not in (None, {})}, place
    return traces_of(
        (_span(name, _trace_of(name, runs), *found) for name, found in runs.items()), "langsmith"
    )


def _flattened(records: Iterable[Found]) -> Iterator[Found]:
    for record, source in records:
        if "post" in record or "patch" in record:
            for key in ("post", "patch"):
                yield from _flattened(objects(record.get(key), source.at(key)))
        else:
            yield {key: value for key, value in record.items() if key != "child_runs"}, source
            children = objects(record.get("child_runs"), source.at("child_runs"))
            yield from _flattened(({"parent_run_id": record.get("id")} | run, at) for run, at in children)


def _trace_of(name: str, runs: dict[str, Found]) -> str:
    for _ in runs:
        run = runs[name][0] if name in runs else {}
        if run.get("trace_id") or not run.get("parent_run_id"):
            return text(run.get("trace_id")) or ("" if name.startswith("#") else name)
        name = text(run["parent_run_id"])
    return ""


def _span(name: str, trace: str, run: Json, source: Source) -> Span:
    outputs, title = run.get("outputs"), text(run.get("name"))
    wave = next((tag for tag in run.get("tags") or () if text(tag).startswith("graph:step:")), None)
    untyped: Kind = "model" if dig(outputs, "generations") else "step"
    usages = (
        dig(outputs, "generations", 0, 0, "message", "kwargs", "usage_metadata"),
        dig(outputs, "usage_metadata"),
        dig(outputs, "llm_output", "token_usage"),
        dig(outputs, "usage"),
        run,
    )
    kind = "agent" if wave else _KINDS.get(text(run.get("run_type")), untyped)
    step = Step(
        id=name,
        name=title,
        type=text(run.get("run_type")),
        kind="plumbing" if title.startswith("__") else kind,
        parent=text(run.get("parent_run_id")) or None,
        start=nanoseconds(run.get("start_time")),
        end=nanoseconds(run.get("end_time")),
        tokens=next(filter(None, map(tokens_in, usages)), 0) if kind == "model" else 0,
        cost=amount(run.get("total_cost")) if kind == "model" else 0,
        error=text(first(run, "error")),
        data={"input": run.get("inputs"), "output": outputs},
        source=source,
        record=run,
    )
    return Span(trace, step, text(dig(run, "extra", "metadata", "ls_model_name")), wave)
