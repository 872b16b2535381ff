"""Infers a graph by code. Every update commutes, so the order of the traces has no bearing."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from mas.graph.model import Graph, Link, Mark, Move, State, Transition
from mas.graph.naming import learn_names
from mas.graph.steps import Call, Step, Trace
from mas.graph.templates import generalised
from mas.graph.walk import Use, Walk, Walker, holder


def infer(traces: Iterable[Trace], graph: Graph | None = None) -> Graph:
    """Extends `graph` in place, if one is given."""
    graph = graph or Graph()
    held = [(_without_content(trace), trace.digest()) for trace in traces]
    learn_names(graph, [trace for trace, _ in held])
    walker = Walker(graph)
    systems: defaultdict[Move, set[str]] = defaultdict(set)
    instructions: defaultdict[Move, set[str]] = defaultdict(set)
    for trace, digest in held:
        walk = walker.walk(trace)
        absorb(graph, walk, digest)
        for step in walk.steps:
            for move in walk.into[step.id] if step.system_prompt or step.instruction_prompt else ():
                systems[move].add(step.system_prompt)
                instructions[move].add(step.instruction_prompt)
    for move in systems:
        transition, tally = graph.transitions[move], graph.tally(("transition", move))
        transition.system_prompt = generalised(transition.system_prompt, systems[move] - {""})
        instruction = generalised(
            transition.instruction_prompt or tally.instruction, instructions[move] - {""}
        )
        if tally.traces > 1 or transition.instruction_prompt:
            transition.instruction_prompt, tally.instruction = instruction, ""
        else:
            tally.instruction = instruction
    graph.mark_shapes()
    return graph


def absorb(graph: Graph, walk: Walk, digest: str) -> None:
    """Make the graph explain this walk, and count it. `digest` is that of its trace, as it was read."""
    for step in walk.steps:
        state = graph.states.get(step.state) or graph.states.setdefault(
            step.state, State(step.state, step.kind)
        )
        state.kind = min(state.kind, step.kind)
        if step.id not in walk.out_of and holder(step) not in state.ends:
            state.ends = sorted([*state.ends, holder(step)])
    for made in walk.out_of.values():
        beside = {move[1:] for move, _ in made}
        for move, _ in made:
            if known := graph.transitions.get(move):
                known.together = [other for other in known.together if other in beside]
            else:
                graph.transitions[move] = Transition(*move, together=sorted(beside - {move[1:]}))
    _count(graph, walk, digest)


def _count(graph: Graph, walk: Walk, digest: str) -> None:
    graph.traces += 1
    uses: defaultdict[Mark, list[Use]] = defaultdict(list)
    for use in walk.uses(graph.agent_unit):
        uses[use[0]].append(use)
    links = {step.id: Link(str(step.source), walk.trace.id, step.id, digest=digest) for step in walk.steps}
    for mark, occurrences in uses.items():
        tally = graph.tally(mark)
        tally.traces += 1
        tally.count += len(occurrences)
        examples: dict[bool, Step] = {}
        for _, step, work in occurrences:
            examples.setdefault(bool(work and work.failed), step)
            if work:
                tally.failures += work.failed
                tally.tokens += work.tokens
                tally.microseconds += round(work.seconds * 1e6)
                tally.nanodollars += round(work.cost * 1e9)
            if mark[0] == "call" and isinstance(work, Step | Call):
                tally.kind = min(tally.kind or work.kind, work.kind)
        for failed, step in examples.items():
            tally.depth = min(tally.depth or walk.depths[step.id], walk.depths[step.id])
            tally.cite(replace(links[step.id], failed=True) if failed else links[step.id])


def _without_content(trace: Trace) -> Trace:
    """All the traces are held until their names are learnt, and their content is most of their size."""
    return replace(trace, steps=[replace(step, data=None, record=None) for step in trace.steps])
