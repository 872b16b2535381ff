"""Gives the steps of a trace the names that a graph has for them, by the patterns that it has learnt."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from mas.graph.model import Graph, NameRole
from mas.graph.names import normalised, state_of, without_ids, without_operation
from mas.graph.patterns import Sightings, best_match, learn, literal, varies
from mas.graph.steps import Step, Trace

_ANYONE = "{text}"
"""A pattern that spells nothing out would accept any agent, so it is only for the one that opens a trace."""


class _Name(NamedTuple):
    role: NameRole
    written: str
    """With the counters that the import took out."""
    imported: str


class _Parts(NamedTuple):
    subject: _Name
    receiver: _Name
    label: _Name
    """What the state says beyond who acts. It may be empty, like the receiver."""


class Naming:
    def __init__(self, graph: Graph) -> None:
        self._patterns = {role: set(patterns) - {_ANYONE} for role, patterns in graph.names.items()}
        self._anyone_opens = _ANYONE in graph.names.get("agent", ())
        self._found: dict[_Name, str | None] = {}

    def pattern(self, name: _Name) -> str | None:
        if name not in self._found:
            patterns = self._patterns.get(name.role, ())
            self._found[name] = best_match(patterns, name.written) or best_match(patterns, name.imported)
        return self._found[name]

    def applied(self, trace: Trace) -> Trace:
        if not self._patterns:
            return trace
        parts = dict(_parts(trace))
        opener = next(iter(parts.values())).subject if parts and self._anyone_opens else None

        def general(name: _Name) -> str:
            pattern = self.pattern(name)
            if pattern in (literal(name.imported), None):
                return _ANYONE if name == opener and not pattern else name.imported
            return pattern

        return replace(
            trace, steps=[_named(s, *map(general, parts[s.id])) if s.id in parts else s for s in trace.steps]
        )


def learn_names(graph: Graph, traces: Sequence[Trace]) -> None:
    """Add to the graph's patterns. A name that it already has keeps its meaning."""
    known = _known(graph)
    seen = [[parts for _, parts in _parts(trace)] for trace in traces]
    sightings: defaultdict[NameRole, dict[str, Sightings]] = defaultdict(dict)
    naming = Naming(graph)
    for number, steps in enumerate(seen):
        for parts in set(steps):
            for name in parts:
                if name.imported and name.imported not in known and not naming.pattern(name):
                    found = sightings[name.role].setdefault(name.written, Sightings(name.imported))
                    found.imported = min(found.imported, name.imported)
                    found.traces.add(number)
                    if name.role != "agent":
                        found.subjects.add(parts.subject.imported)
                    elif name == parts.subject != steps[0].subject and parts.label.role == "tool":
                        found.tools.add(parts.label.imported)
    for role, names in sightings.items():
        patterns = learn(names, words=role != "tool")
        _add(graph, role, patterns | {literal(name) for name in known if best_match(patterns, name)})
    _add(graph, "agent", _opening_patterns(graph, [steps for steps in seen if steps], known))


def _add(graph: Graph, role: NameRole, patterns: set[str]) -> None:
    if patterns:
        graph.names[role] = sorted({*graph.names.get(role, ()), *patterns})


def _known(graph: Graph) -> set[str]:
    names = set()
    for move, transition in graph.transitions.items():
        for state, subject in transition.matches or [(move.target, move.subject)]:
            names |= {subject, move.receiver, _label(state, subject, move.receiver)}
    # The others were made by a pattern, which stays.
    return names - {"", *(pattern for patterns in graph.names.values() for pattern in patterns)}


def _opening_patterns(graph: Graph, traces: list[list[_Parts]], known: set[str]) -> set[str]:
    """For traces of one system that are each opened under a name of their own, such as a user's."""
    naming = Naming(graph)
    openers: defaultdict[str, set[int]] = defaultdict(set)
    others: Counter[str] = Counter()
    for number, steps in enumerate(traces):
        opener = steps[0].subject
        if opener.imported not in known and not naming.pattern(opener):
            openers[opener.imported].add(number)
            rest = {name for parts in steps for name in parts if name.imported and name != opener}
            others.update({naming.pattern(name) or name.imported for name in rest})
    most = sum(map(len, openers.values())) / 2
    one_system = 3 * sum(count for count in others.values() if count > most) > others.total()
    if not (one_system and varies(openers)):
        return set()
    agents = {move.subject for move in graph.transitions} & known | (openers.keys() & others.keys())
    return {_ANYONE, *map(literal, agents)}


def _parts(trace: Trace) -> Iterator[tuple[str, _Parts]]:
    by_id = {step.id: step for step in trace.steps}
    for step in trace.steps:
        if step.kind == "plumbing":
            continue
        # A span lends its name to those below it.
        owner, passed = step, {step.id}
        while owner.kind != "agent" and (parent := by_id.get(owner.parent or "")):
            if parent.subject != step.subject or parent.id in passed:
                break
            owner = parent
            passed.add(parent.id)
        label = _label(step.state, step.subject, step.receiver)
        parts = _Parts(
            _Name("agent", _written(owner, step.subject), step.subject),
            _Name("agent", step.receiver, step.receiver),
            _Name("tool" if step.kind == "tool" else "step", _written(step, label), label),
        )
        yield step.id, parts


def _written(step: Step, imported: str) -> str:
    name = without_operation(step.name)
    return without_ids(name) if imported and normalised(name) == imported else imported


def _label(state: str, subject: str, receiver: str) -> str:
    if state in (state_of(subject), f"{subject} → {receiver}"):
        return ""
    actor = next((name for name in (subject, receiver) if name and state.startswith(f"{name}: ")), None)
    return state.removeprefix(f"{actor}: ") if actor else state


def _named(step: Step, subject: str, receiver: str, label: str) -> Step:
    if not label:
        state = state_of(subject) if step.state == state_of(step.subject) else f"{subject} → {receiver}"
    elif step.state.startswith(f"{step.subject}: "):
        state = f"{subject}: {label}"
    elif step.receiver and step.state.startswith(f"{step.receiver}: "):
        state = f"{receiver}: {label}"
    else:
        state = label
    return replace(step, state=state, subject=subject, receiver=receiver)
