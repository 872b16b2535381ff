"""A trace in the terms of a graph: which moves each step makes, and from which steps."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from mas.graph.model import AgentUnit, Graph, Mark, Move
from mas.graph.names import START
from mas.graph.naming import Naming
from mas.graph.steps import Call, Step, Trace
from mas.graph.visits import Visit, visits

Use = tuple[Mark, Step, Step | Call | Visit | None]
"""One occurrence of a mark: at which step, and the work whose cost it bears."""


class Walk:
    def __init__(self, trace: Trace, steps: list[Step] | None = None) -> None:
        self.trace = trace
        self.steps = working(trace) if steps is None else steps
        self.by_id = {step.id: step for step in self.steps}
        self.into: dict[str, list[Move]] = {}
        """By step, the moves that lead to it: several at a join."""
        self.out_of: defaultdict[str | None, list[tuple[Move, Step]]] = defaultdict(list)
        """By step, or None for the start."""
        self.depths: dict[str, int] = {}
        for step in self.steps:
            causes = self.causes(step)
            self.depths[step.id] = 1 + max([self.depths.get(cause.id, 0) for cause in causes], default=0)
            made = {c.id: Move(c.state, step.state, step.subject, step.receiver) for c in causes}
            for cause, move in (
                made.items() if made else [(None, Move(START, step.state, step.subject, step.receiver))]
            ):
                self.out_of[cause].append((move, step))
                if move not in self.into.setdefault(step.id, []):
                    self.into[step.id].append(move)

    def causes(self, step: Step) -> list[Step]:
        return [self.by_id[cause] for cause in step.after if cause in self.by_id]

    def uses(self, unit: AgentUnit) -> Iterator[Use]:
        for step in self.steps:
            yield ("state", (step.state,)), step, step
            for move in self.into[step.id]:
                yield ("transition", move), step, step
            for call in step.calls:
                yield ("call", (call.agent, call.name)), step, call
            if step.kind in ("model", "tool"):
                name = step.state.removeprefix(f"{step.agent}: ")
                yield ("call", (step.agent, name)), step, step
            for pair in self._handovers(step):
                yield ("handover", pair), step, None
        for visit in visits(self.trace, self.steps, by_step=unit == "step"):
            yield ("agent", (visit.agent,)), visit.step, visit

    def _handovers(self, step: Step) -> list[tuple[str, str]]:
        pairs = [(cause.agent, step.agent) for cause in self.causes(step) if cause.addressee is None]
        pairs += [(step.agent, step.addressee)] if step.addressee else []
        return [pair for pair in dict.fromkeys(pairs) if pair[0] != pair[1]]


def holder(step: Step) -> str:
    """With whom a branch ends, if it ends at this step."""
    return step.receiver or step.subject


def working(trace: Trace) -> list[Step]:
    """Without plumbing, and each after its causes, which equal or skewed times may have put later."""
    waiting = {step.id: step for step in trace.steps if step.kind != "plumbing"}
    placed = []
    for step in trace.steps:
        stack = [waiting.pop(step.id)] if step.id in waiting else []
        while stack:
            if causes := [cause for cause in stack[-1].after if cause in waiting]:
                stack.append(waiting.pop(causes[0]))
            else:
                placed.append(stack.pop())
    return placed


def renamed(step: Step, move: Move, cause: Step | None) -> Step:
    """The step as the traversal agent has it, which follows only its latest cause."""
    after = [cause.id] if cause else []
    return replace(step, state=move.target, subject=move.subject, receiver=move.receiver, after=after)


def latest_cause(step: Step, earlier: dict[str, Step]) -> Step | None:
    return next((earlier[name] for name in reversed(earlier) if name in step.after), None)


class Walker:
    """Names steps as the graph does: by its patterns, and then as the traversal agent did."""

    def __init__(self, graph: Graph) -> None:
        self._naming = Naming(graph)
        self._named: defaultdict[tuple[str, str], list[Move]] = defaultdict(list)
        for move in sorted(graph.transitions):
            for match in graph.transitions[move].matches:
                self._named[match].append(move)

    def walk(self, trace: Trace) -> Walk:
        trace = self._naming.applied(trace)
        if not self._named:
            return Walk(trace)
        steps: dict[str, Step] = {}
        for step in working(trace):
            if moves := self._named.get((step.state, step.subject)):
                cause = latest_cause(step, steps)
                source = cause.state if cause else START
                steps[step.id] = renamed(
                    step, next((m for m in moves if m.source == source), moves[0]), cause
                )
            else:
                steps[step.id] = step
        return Walk(trace, list(steps.values()))
