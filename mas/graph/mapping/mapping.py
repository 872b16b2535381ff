"""A mapping, how it is checked on every record, and where it is kept."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from mas.encoding import read_text
from mas.errors import ConfigError, DataError, QueryError
from mas.files import cache_dir, write_atomically
from mas.graph.formats.fields import Json, amount, dig, nanoseconds, text
from mas.graph.formats.spans import Span, traces_of
from mas.graph.mapping.runner import Jq
from mas.graph.names import state_of_message, without_ids
from mas.graph.steps import Source, Step, Trace, chain
from mas.messages.base import digest

FIELDS = {
    "subject": "who acts: the user or an agent",
    "type": "what kind of step it is, in a few words that recur across traces",
    "time": "when it began, as ISO 8601 or an epoch number",
    "end": "when it ended",
    "trace": "the run that it belongs to, if the file holds several",
    "id": "its id, unique in its trace",
    "parent": "the id of the step that caused or contains it",
    "receiver": "to whom it is addressed",
    "content": "what was said or done",
    "tool": "the name of the tool that it calls",
    "tokens": "how many tokens it used",
    "error": "why it failed, if it did",
}
_LONGEST_NAME = 120

Locate = Callable[[list[str | int]], Source]
"""From a path in the document to a place in the file."""


class Mapping(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    format: Literal[1] = 1
    records: str
    """A jq path expression that selects each record."""
    step: str
    """A jq expression from a record to an object with some of `FIELDS`."""

    @classmethod
    def load(cls, path: Path) -> "Mapping":
        try:
            return cls.model_validate_json(read_text(path))
        except ValidationError as error:
            problem = error.errors()[0]
            where = "".join(f"{part}: " for part in problem["loc"])
            raise ConfigError(f"{path} is not a mapping ({where}{problem['msg']})") from None

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, self.model_dump_json(indent=1).encode() + b"\n")

    def read(self, document: Any, locate: Locate, jq: Jq, form: str = "mapped") -> list[Trace]:
        """Raises QueryError, which says how many records fail and why the first one does."""
        program = (
            f"path({self.records}\n) as $path | getpath($path) | "
            f"{{$path, steps: (try [{self.step}\n] catch tostring)}}"
        )
        grouped: defaultdict[str, dict[str, Step]] = defaultdict(dict)
        problems = []
        results = jq.run(program, document)
        for position, result in enumerate(results):
            if not isinstance(path := dig(result, "path"), list):
                raise QueryError("its brackets do not match")
            try:
                fields = _checked(result.get("steps"))
                step = _step(fields, position, locate(path), dig(document, *path))
                if grouped[text(fields.get("trace"))].setdefault(step.id, step) is not step:
                    raise DataError(f"its id, {step.id}, is not unique")
            except DataError as error:
                problems.append(f"{locate(path)}: {error}")
        if problems:
            raise QueryError(f"it fails on {len(problems)} of {len(results)} records, first at {problems[0]}")
        if not results:
            raise QueryError("it selects no record")
        return [_trace(name, list(steps.values()), form) for name, steps in grouped.items()]


def kept_at(document: Any) -> Path:
    """Where the mapping for documents of this outline is kept."""
    head = document[0] if isinstance(document, list) and document else document
    return cache_dir() / "mappings" / f"{digest(sorted(head) if isinstance(head, dict) else [])}.json"


def _checked(outcome: Any) -> Json:
    if not isinstance(outcome, list):
        raise DataError(text(outcome)[:200])
    if len(outcome) != 1 or not isinstance(fields := outcome[0], dict):
        raise DataError("`step` must give exactly one object")
    if unknown := sorted(fields.keys() - FIELDS.keys()):
        raise DataError(f"a step has no field {unknown[0]}; it has {', '.join(FIELDS)}")
    if not fields.get("subject") and not fields.get("type"):
        raise DataError("it has neither a subject nor a type")
    for key in ("subject", "type", "receiver", "tool"):
        if isinstance(fields.get(key), dict | list) or len(text(fields.get(key))) > _LONGEST_NAME:
            raise DataError(f"its {key} is not a short name")
    for key in ("time", "end"):
        if fields.get(key) is not None and nanoseconds(fields[key]) is None:
            raise DataError(f"its {key}, {text(fields[key])[:40]}, is not a time")
    return fields


def _step(fields: Json, position: int, source: Source, record: Any) -> Step:
    subject, kind = without_ids(text(fields.get("subject"))) or "agent", text(fields.get("type"))
    return Step(
        id=text(fields.get("id")) or f"#{position}",
        state=state_of_message(subject, kind),
        subject=subject,
        receiver=without_ids(text(fields.get("receiver"))),
        kind="message",
        name=kind or subject,
        type=kind,
        parent=text(fields.get("parent")) or None,
        start=nanoseconds(fields.get("time")),
        end=nanoseconds(fields.get("end")),
        tools=[text(fields["tool"])] if fields.get("tool") else [],
        tokens=int(amount(fields.get("tokens"))),
        error=text(fields.get("error") or None),
        data=fields.get("content", record),
        source=source,
        record=record,
    )


def _trace(name: str, steps: list[Step], form: str) -> Trace:
    if all(step.start is not None and step.end is not None for step in steps):
        ends = {step.id: step.end or 0 for step in steps}
        if all(ends.get(step.parent or "", 0) >= (step.end or 0) for step in steps if step.parent):
            return traces_of((Span(name, step) for step in steps), form)[0]  # parents contain their children
    clock, order = 0, {}
    for step in steps:
        clock = order[step.id] = clock if step.start is None else step.start
    steps.sort(key=lambda step: order[step.id])
    for step in steps:
        step.after = [step.parent] if step.parent in order and step.parent else []
    return Trace(name, form, steps[0].source.file, chain(steps))
