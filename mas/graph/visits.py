"""An agent's visits: each lasts from when the work reaches it until it hands the work on."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from mas.graph.steps import Call, Step, Trace


@dataclass
class Visit:
    agent: str
    step: Step
    """The first that failed, or else the first."""
    parts: list[Step | Call] = field(default_factory=list)

    def add(self, step: Step, parts: Sequence[Step | Call]) -> None:
        if any(part.failed for part in parts) and not self.failed:
            self.step = step
        self.parts += parts

    @property
    def failed(self) -> bool:
        return any(part.failed for part in self.parts)

    @property
    def tokens(self) -> int:
        return sum(part.tokens for part in self.parts)

    @property
    def cost(self) -> float:
        return sum(part.cost for part in self.parts)

    @property
    def seconds(self) -> float:
        """Time that nested or parallel spans share counts once."""
        steps = [part for part in self.parts if isinstance(part, Step)]
        spans = sorted((s.start, s.end) for s in steps if s.start is not None and s.end is not None)
        total, reached = 0, 0
        for start, end in spans:
            total += max(0, end - max(start, reached))
            reached = max(reached, end)
        return total / 1e9 + sum(part.seconds for part in self.parts if isinstance(part, Call))


def visits(trace: Trace, steps: Sequence[Step], *, by_step: bool = False) -> list[Visit]:
    """`steps` are the trace's working steps, each after its causes. `by_step` makes each a visit."""
    everything = {step.id: step for step in (*trace.steps, *steps)}
    begun: dict[tuple[str, str, str], Visit] = {}
    of_step: dict[str, Visit] = {}
    for step in steps:
        earlier = [] if by_step else _carried_on(step, everything)
        visit = next((of_step[other.id] for other in earlier if other.id in of_step), None)
        # The messages that an agent sends in answer to one message are one visit.
        answers = step.kind == "message" and step.after and not by_step
        key = (step.agent, "after", step.after[0]) if answers else (step.agent, "at", step.id)
        of_step[step.id] = visit = visit or begun.setdefault(key, Visit(step.agent, step))
        visit.add(step, [call for call in step.calls if call.agent == step.agent] if step.calls else [step])
        for call in step.calls:
            if call.agent != step.agent:  # the receiver worked, and sent nothing
                begun.setdefault((call.agent, "after", step.id), Visit(call.agent, step)).add(step, [call])
    return list(begun.values())


def _carried_on(step: Step, steps: dict[str, Step]) -> list[Step]:
    """The span that this step lies in, and its causes, where they are the same agent's and not sent away."""
    parent, passed = steps.get(step.parent or ""), set()
    while parent and parent.kind == "plumbing" and parent.id not in passed:
        passed.add(parent.id)
        parent = steps.get(parent.parent or "")
    causes = [] if step.kind == "agent" else [steps.get(cause) for cause in step.after]
    return [s for s in (parent, *causes) if s and s.agent == step.agent and s.addressee is None]
