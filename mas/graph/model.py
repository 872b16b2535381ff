"""The graph: states, transitions and memory, with the evidence beside them."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import TypeAdapter, ValidationError

from mas.encoding import read_text
from mas.errors import ConfigError, DataError
from mas.files import write_atomically
from mas.graph.names import START
from mas.graph.patterns import with_variables
from mas.graph.shapes import Shape, shapes

FORMAT = 2
LINKS = 5

Family = Literal["state", "transition", "agent", "handover", "call"]
Mark = tuple[Family, tuple[str, ...]]
"""Something that is counted, and the names that identify it."""
NameRole = Literal["agent", "tool", "step"]
AgentUnit = Literal["visit", "step"]


class Move(NamedTuple):
    source: str
    target: str
    subject: str
    receiver: str = ""

    def __str__(self) -> str:
        move = f"{self.source} → {self.target} by {self.subject}"
        return f"{move} to {self.receiver}" if self.receiver else move


@dataclass
class State:
    type: str
    kind: str = "step"
    description: str = ""
    ends: list[str] = field(default_factory=list)
    """With whom a branch may end in this state: a message's receiver, or else the subject."""


@dataclass
class Transition:
    source: str
    target: str
    subject: str
    receiver: str = ""
    shape: Shape = "forward"
    description: str = ""
    system_prompt: str = ""
    instruction_prompt: str = ""
    together: list[tuple[str, str, str]] = field(default_factory=list)
    """The target, subject and receiver of each move that has always been made from the same step as this."""
    matches: list[tuple[str, str]] = field(default_factory=list)
    """The imported state and subject of the steps that the traversal agent took along it."""

    @property
    def move(self) -> Move:
        return Move(self.source, self.target, self.subject, self.receiver)


@dataclass(frozen=True, slots=True)
class Link:
    place: str
    trace: str
    step: str
    failed: bool = False
    digest: str = ""
    """Of the trace's content. Format 1 had only the place."""


@dataclass
class Tally:
    of: Family
    key: tuple[str, ...]
    count: int = 0
    traces: int = 0
    failures: int = 0
    tokens: int = 0
    nanodollars: int = 0
    microseconds: int = 0
    """Whole numbers, so that a sum does not depend on its order."""
    depth: int = 0
    """How soon it has come in a trace, in steps that each depend on the last."""
    kind: str = ""
    instruction: str = ""
    """Held here until a second trace shows which of its parts vary."""
    links: list[Link] = field(default_factory=list)

    def cite(self, link: Link) -> None:
        """Keeps the same few whatever their order: failures first, with room for one that went well."""
        if len(self.links) < LINKS or link.failed or link.digest <= self.links[-1].digest:
            ranked = sorted({*self.links, link}, key=lambda kept: (kept.digest, kept.step, kept.place))
            badly = [kept for kept in ranked if kept.failed][: LINKS - 1]
            self.links = [*badly, *(kept for kept in ranked if not kept.failed)][:LINKS]


@dataclass
class _File:
    format: int
    states: list[State]
    transitions: list[Transition]
    memory: dict[str, str]
    traces: int = 0
    evidence: list[Tally] = field(default_factory=list)
    names: dict[NameRole, list[str]] = field(default_factory=dict)
    agent_unit: AgentUnit = "step"


class Graph:
    def __init__(self) -> None:
        self.states: dict[str, State] = {START: State(START, "start")}
        self.transitions: dict[Move, Transition] = {}
        self.memory: dict[str, str] = {}
        self.traces = 0
        self.evidence: dict[Mark, Tally] = {}
        self.names: dict[NameRole, list[str]] = {}
        """The patterns of `mas.graph.patterns`."""
        self.agent_unit: AgentUnit = "visit"
        """What an agent's tally counts. A graph that began in format 1 goes on counting steps."""

    def tally(self, mark: Mark) -> Tally:
        return self.evidence.get(mark) or self.evidence.setdefault(mark, Tally(*mark))

    def varying_names(self) -> list[str]:
        return with_variables(pattern for patterns in self.names.values() for pattern in patterns)

    def depths(self, family: Family) -> dict[str, int]:
        return {tally.key[0]: tally.depth for tally in self.evidence.values() if tally.of == family}

    def mark_shapes(self) -> None:
        """So that the forward transitions form a DAG."""
        marked = shapes(((move.source, move.target) for move in self.transitions), self.depths("state"))
        for move, transition in self.transitions.items():
            transition.shape = marked[move.source, move.target]

    def to_json(self) -> dict[str, Any]:
        self.mark_shapes()
        states = sorted(self.states.values(), key=lambda state: (state.type != START, state.type))
        evidence = [self.evidence[mark] for mark in sorted(self.evidence)]
        transitions = [self.transitions[move] for move in sorted(self.transitions)]
        whole = _File(FORMAT, states, transitions, dict(sorted(self.memory.items())), self.traces, evidence)
        whole.names, whole.agent_unit = dict(sorted(self.names.items())), self.agent_unit
        return asdict(
            whole,
            dict_factory=lambda pairs: {k: v for k, v in pairs if k == "transitions" or v not in ("", [])},
        )

    def save(self, path: Path) -> None:
        text = json.dumps(self.to_json(), indent=1, ensure_ascii=False) + "\n"
        try:
            write_atomically(path, text.encode("utf-8", "backslashreplace"))
        except OSError as error:
            raise ConfigError(f"cannot write {path}: {error.strerror}") from None

    @classmethod
    def load(cls, path: Path) -> "Graph":
        try:
            stored = json.loads(read_text(path))
            if (
                isinstance(stored, dict)
                and isinstance(stored.get("format"), int)
                and stored["format"] > FORMAT
            ):
                raise ConfigError(f"{path} has format {stored['format']}; upgrade mas to read it")
            whole = TypeAdapter(_File).validate_python(stored)
        except DataError as error:
            raise ConfigError(f"cannot read {error}") from None
        except ValidationError as error:
            problem = error.errors()[0]
            reason = "".join(f"{part}: " for part in problem["loc"]) + problem["msg"]
            raise ConfigError(f"{path} is not a graph from `mas graph infer` ({reason})") from None
        except (ValueError, RecursionError) as error:
            raise ConfigError(f"{path} is not a graph from `mas graph infer` ({error})") from None
        graph = cls()
        graph.states |= {state.type: state for state in whole.states}
        graph.transitions = {transition.move: transition for transition in whole.transitions}
        graph.memory, graph.traces = whole.memory, whole.traces
        graph.names = whole.names
        graph.evidence = {(tally.of, tally.key): tally for tally in whole.evidence}
        if graph.evidence:
            graph.agent_unit = whole.agent_unit
        for move in graph.transitions:
            if missing := {move.source, move.target} - graph.states.keys():
                raise ConfigError(f"{path}: the transition {move} names {min(missing)}, which is not a state")
        return graph
