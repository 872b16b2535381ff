"""What every format is read into."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, fields
from itertools import pairwise
from typing import Any, Literal

FORMAT = 1
Kind = Literal["message", "agent", "model", "tool", "step", "plumbing"]
"""Plumbing (HTTP spans, wrappers, markers) is imported, and left out of the graph."""


@dataclass(frozen=True, slots=True)
class Source:
    """A place in a file: a JSON Pointer, which in JSON Lines starts at `line`."""

    file: str
    line: int | None = None
    pointer: str = ""

    def at(self, *keys: str | int) -> "Source":
        path = "".join("/" + str(key).replace("~", "~0").replace("/", "~1") for key in keys)
        return Source(self.file, self.line, self.pointer + path)

    def __str__(self) -> str:
        return (
            self.file + (f":{self.line}" if self.line else "") + (f"#{self.pointer}" if self.pointer else "")
        )


@dataclass(slots=True)
class Call:
    """A model or tool call that is part of a step, where the format has no step for it."""

    agent: str
    name: str
    kind: Kind
    tokens: int = 0
    seconds: float = 0.0
    error: str = ""
    cost: float = 0.0

    @property
    def failed(self) -> bool:
        return bool(self.error)


@dataclass(slots=True, kw_only=True)
class Step:
    id: str
    state: str = ""
    subject: str = ""
    receiver: str = ""
    kind: Kind = "step"
    name: str = ""
    """As the file has it, like `type`."""
    type: str = ""
    parent: str | None = None
    after: list[str] = field(default_factory=list)
    """The steps that this one directly depends on."""
    start: int | None = None
    """Nanoseconds since 1970, like `end`."""
    end: int | None = None
    tools: list[str] = field(default_factory=list)
    """Those that the step runs or asks for."""
    calls: list[Call] = field(default_factory=list)
    system_prompt: str = ""
    instruction_prompt: str = ""
    tokens: int = 0
    cost: float = 0.0
    error: str = ""
    data: Any = None
    source: Source
    record: Any = None
    """The JSON that it was read from."""

    @property
    def seconds(self) -> float:
        if self.calls or self.start is None or self.end is None:
            return sum(call.seconds for call in self.calls)
        return max(0, self.end - self.start) / 1e9

    @property
    def errors(self) -> list[str]:
        return list(filter(None, (self.error, *(call.error for call in self.calls))))

    @property
    def failed(self) -> bool:
        return bool(self.error or (self.calls and self.errors))

    @property
    def agent(self) -> str:
        """Whose work it is. A tool's reply in a chat is that of its caller."""
        return self.receiver if self.kind == "tool" and self.receiver else self.subject

    @property
    def addressee(self) -> str | None:
        """To whom it hands the work on."""
        return self.receiver if self.receiver and self.kind != "tool" else None

    def to_json(self) -> dict[str, Any]:
        plain = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "record"}
        return plain | {"calls": [asdict(call) for call in self.calls], "source": asdict(self.source)}


@dataclass(slots=True)
class Trace:
    id: str
    format: str
    file: str
    steps: list[Step]
    """In time order."""

    def digest(self) -> str:
        """Identifies the trace by what it holds, wherever its file is and however that is laid out."""
        content = [(s.id, s.name, s.subject, s.start, s.end, s.error, s.data) for s in self.steps]
        return hashlib.sha256(json.dumps(content, default=str).encode()).hexdigest()[:16]

    def to_json(self) -> dict[str, Any]:
        steps = [step.to_json() for step in self.steps]
        return {"id": self.id, "format": self.format, "file": self.file, "steps": steps}


def chain(steps: list[Step]) -> list[Step]:
    """Make each step that names no cause follow the one before it."""
    for before, step in pairwise(steps):
        step.after = step.after or [before.id]
    return steps
