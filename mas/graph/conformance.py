"""How well a graph explains traces, and how much it allows that they never do."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from mas.graph.formats import journal
from mas.graph.model import Graph, Move
from mas.graph.names import START
from mas.graph.steps import Step, Trace
from mas.graph.walk import Walk, Walker, holder
from mas.router.table import ROUTES

FORMAT = 1


@dataclass(frozen=True)
class Departure:
    number: int
    """The step's place in its trace, from 1."""
    step: str
    state: str
    subject: str
    reason: str
    place: str


@dataclass
class Verdict:
    id: str
    file: str
    moves: int
    departures: list[Departure]
    """One for each unexplained move, in the order of the steps."""

    def to_json(self) -> dict[str, Any]:
        first = asdict(self.departures[0]) if self.departures else None
        counts = {"moves": self.moves, "unexplained": len(self.departures)}
        fitness = _share(self.moves - len(self.departures), self.moves)
        return {"id": self.id, "file": self.file, "fitness": fitness, **counts, "first_unexplained": first}


@dataclass
class Conformance:
    verdicts: list[Verdict] = field(default_factory=list)
    precision: float = 1
    messages: set[tuple[str, str, str]] = field(default_factory=set)
    """The sender, type and receiver of each kind of message in our own runs."""

    @property
    def moves(self) -> int:
        return sum(verdict.moves for verdict in self.verdicts)

    @property
    def unexplained(self) -> int:
        return sum(len(verdict.departures) for verdict in self.verdicts)

    @property
    def fitness(self) -> float:
        return _share(self.moves - self.unexplained, self.moves)

    @property
    def forbidden(self) -> list[str]:
        """Messages that the router's table does not allow."""
        return _spelled(self.messages - _routes())

    @property
    def unused(self) -> list[str]:
        return _spelled(_routes() - self.messages)

    def to_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "fitness": self.fitness,
            "precision": self.precision,
            "moves": self.moves,
            "unexplained": self.unexplained,
            "router": {"forbidden": self.forbidden, "unused": self.unused} if self.messages else None,
            "traces": [verdict.to_json() for verdict in self.verdicts],
        }


def check(graph: Graph, traces: Iterable[Trace]) -> Conformance:
    report, walker = Conformance(), Walker(graph)
    visits: Counter[tuple[str, frozenset[str]]] = Counter()
    taken: defaultdict[tuple[str, frozenset[str]], set[Move | str]] = defaultdict(set)
    for trace in traces:
        walk = walker.walk(trace)
        report.verdicts.append(judge(graph, walk))
        if trace.format == journal.NAME:
            report.messages |= {(step.subject, step.type, step.receiver) for step in trace.steps}
        for step in (None, *walk.steps):
            context = (
                (step.state, frozenset(m.source for m in walk.into[step.id]))
                if step
                else (START, frozenset())
            )
            visits[context] += 1
            made = walk.out_of.get(step.id if step else None)
            taken[context] |= {move for move, _ in made} if made else {holder(step)} if step else set()
    allowed: dict[str, set[Move | str]] = {name: set(state.ends) for name, state in graph.states.items()}
    for move in graph.transitions:
        allowed[move.source].add(move)
    offers = [(count, allowed.get(context[0], set()), taken[context]) for context, count in visits.items()]
    report.precision = _share(
        sum(n * len(a & t) for n, a, t in offers), sum(n * len(a) for n, a, _ in offers)
    )
    return report


def judge(graph: Graph, walk: Walk) -> Verdict:
    places = {step.id: number for number, step in enumerate(walk.trace.steps, 1)}
    moves, departures = 0, []
    for step, reason in _moves(graph, walk, places):
        moves += 1
        if reason:
            departures.append(
                Departure(places[step.id], step.id, step.state, step.subject, reason, str(step.source))
            )
    departures.sort(key=lambda departure: departure.number)
    return Verdict(walk.trace.id, walk.trace.file, moves, departures)


def _moves(graph: Graph, walk: Walk, places: dict[str, int]) -> Iterator[tuple[Step, str]]:
    """Each move with the step that shows it, and why it is unexplained if it is."""
    for step in walk.steps:
        for name in step.after:
            if name not in places:
                yield step, "its cause is missing from the trace"
    for origin, made in walk.out_of.items():
        cause = walk.by_id[origin] if origin is not None else None
        for move, step in made:
            early = cause and _too_early(step, cause, places, walk.trace.format)
            yield step, f"it comes before its cause, {move.source}" if early else _unknown(graph, move)
        beside = {move[1:] for move, _ in made}
        due = {
            other: (move, step)
            for move, step in made
            if move in graph.transitions
            for other in graph.transitions[move].together
            if other not in beside
        }
        for other, (move, step) in due.items():
            yield step, f"it has always come with {Move(move.source, *other)}, which is missing"
    for step in walk.steps:
        if step.id not in walk.out_of:
            state = graph.states.get(step.state)
            ends = state is not None and holder(step) in state.ends
            yield (
                step,
                "" if ends else f"nothing follows it, and no branch has ended here with {holder(step)}",
            )


def _too_early(step: Step, cause: Step, places: dict[str, int], form: str) -> bool:
    listed_first = places[step.id] < places[cause.id]
    if step.start is None or cause.start is None:
        return listed_first
    # A span may seem to begin before its parent, whose clock may be another machine's, but not to end before.
    return (step.end or step.start) < cause.start or (listed_first and form == journal.NAME)


def _unknown(graph: Graph, move: Move) -> str:
    if move in graph.transitions:
        return ""
    return f"no transition {move}" if move.target in graph.states else f"no state {move.target}"


def _share(part: int, whole: int) -> float:
    return part / whole if whole else 1.0


def _routes() -> set[tuple[str, str, str]]:
    return {
        (sender, kind, receiver)
        for kind, route in ROUTES.items()
        for sender in route.senders
        for receiver in route.receivers
    }


def _spelled(messages: set[tuple[str, str, str]]) -> list[str]:
    return sorted(f"{kind} from {sender} to {receiver}" for sender, kind, receiver in messages)
