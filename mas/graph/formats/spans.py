"""From a tree of spans to steps that have a subject, a state and causes."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from mas.errors import DataError
from mas.graph.formats.chats import prompts, tools_asked_for
from mas.graph.names import normalised, state_of, without_ids, without_operation
from mas.graph.steps import Step, Trace

_PLUMBING = re.compile(r"Runnable[A-Z].*|Channel(Write|Read).*|_[A-Za-z_]+|.*\.end_of_trace")
_ROUNDING = 1_000_000


@dataclass(eq=False, slots=True)
class Span:
    trace: str
    step: Step
    model: str = ""
    wave: object = None
    """Siblings of one wave were started together, whatever their times say."""
    children: list["Span"] = field(default_factory=list)
    depth: int = -1


def traces_of(spans: Iterable[Span], form: str) -> list[Trace]:
    """A span that is listed twice counts once. `subject` is set only where a span names its agent."""
    grouped: defaultdict[str, dict[str, Span]] = defaultdict(dict)
    for span in spans:
        grouped[span.trace].setdefault(span.step.id, span)
    return [_trace(name, group, form) for name, group in grouped.items()]


def _trace(name: str, spans: dict[str, Span], form: str) -> Trace:
    roots: list[Span] = []
    for span in spans.values():
        parent = spans.get(span.step.parent or "")
        (parent.children if parent else roots).append(span)
    for root in roots:
        _describe(root, "" if root.children else "agent", 0)  # a root lends its name to what is below it
    if lost := next((span.step for span in spans.values() if span.depth < 0), None):
        raise DataError(f"{lost.source}: the span's parents form a cycle")
    clock = 0
    order = {}
    for position, span in enumerate(spans.values()):
        clock = clock if span.step.start is None else span.step.start
        order[span] = (clock, span.depth if clock else 0, position)
    _link(roots, [], order)
    steps = [span.step for span in sorted(order, key=order.__getitem__)]
    return Trace(name, form, steps[0].source.file, steps)


def _describe(span: Span, owner: str, depth: int) -> bool:
    """Returns whether this span or one below it reports tokens, which outer spans tend to repeat."""
    step, span.depth = span.step, depth
    name = without_operation(step.name.replace(span.model, "") if step.kind == "model" else step.name)
    label = without_ids(step.tools[0]) if step.kind == "tool" and step.tools else normalised(name)
    label = label or step.kind
    if step.kind == "step" and _PLUMBING.fullmatch(step.name):
        step.kind = "plumbing"
    if step.kind == "agent" and not step.subject:
        owner = label
    step.subject = without_ids(step.subject) or owner or ("agent" if step.kind == "agent" else label)
    own = step.kind == "agent" and not step.name.startswith("create_agent")
    step.state = state_of(step.subject, "" if own else label)
    if step.kind == "model":
        system, instruction = prompts(step.data["input"])
        step.system_prompt = step.system_prompt or system
        step.instruction_prompt = step.instruction_prompt or instruction
        step.tools = step.tools or tools_asked_for(step.data["output"])
    elif step.kind == "tool":
        step.tools = step.tools or [label]
    below = owner if step.kind == "plumbing" else step.subject
    counted = [_describe(child, below, depth + 1) for child in span.children]
    if any(counted):
        step.tokens, step.cost = 0, 0
    return any(counted) or bool(step.tokens)


def _working(spans: list[Span]) -> list[Span]:
    return [kept for s in spans for kept in (_working(s.children) if s.step.kind == "plumbing" else [s])]


def _link(siblings: list[Span], entry: list[str], order: dict[Span, tuple[int, int, int]]) -> list[str]:
    """Each sibling follows the last steps of those that had ended when it began. Returns the last steps."""
    siblings = sorted(_working(siblings), key=order.__getitem__)
    _mark_waves(siblings)
    frontier: list[Span] = []
    causes: dict[Span, list[Span]] = {}
    exits: dict[Span, list[str]] = {}
    rivals: set[frozenset[str]] = set()
    for span in siblings:
        subject = span.step.subject
        ended = [other for other in frontier if _precedes(other, span)]
        rivals |= {frozenset((subject, other.step.subject)) for other in frontier if other not in ended}
        passed = {cause for other in ended for cause in causes[other]}
        direct = [other for other in ended if other not in passed]
        if any(other.step.subject == subject for other in direct):
            # An agent that carries on beside another does not depend on what the other happens to finish.
            direct = [
                other
                for other in direct
                if other.step.subject == subject or frozenset((subject, other.step.subject)) not in rivals
            ]
        causes[span] = direct
        frontier = [other for other in frontier if other not in passed] + [span]
        span.step.after = [last for other in direct for last in exits[other]] or list(entry)
        exits[span] = _link(span.children, [span.step.id], order)
    followed = {cause for direct in causes.values() for cause in direct}
    return [last for span in siblings if span not in followed for last in exits[span]] or entry


def _mark_waves(siblings: list[Span]) -> None:
    """Tools that one reply asked for are independent, even if they ran one after another."""
    asker, wanted = None, []
    for span in siblings:
        if span.step.kind == "model":
            asker, wanted = span, list(span.step.tools)
        elif span.step.kind == "tool" and span.step.tools[0] in wanted:
            wanted.remove(span.step.tools[0])
            span.wave = asker


def _precedes(earlier: Span, later: Span) -> bool:
    if earlier.wave is not None and earlier.wave == later.wave:
        return False
    if earlier.step.end is None or later.step.start is None:
        return True
    overlap = earlier.step.end - later.step.start
    # Exports that keep milliseconds round an end past the next start.
    slight = overlap <= _ROUNDING and overlap * 10 < min(earlier.step.seconds, later.step.seconds) * 1e9
    return overlap <= 0 or slight
