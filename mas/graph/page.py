"""The graph as one page. Each trace is packed apart, and is unpacked only when it is shown."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, get_args

from mas.graph.conformance import judge
from mas.graph.layout import layout
from mas.graph.model import Graph, Link, Mark, Move
from mas.graph.pictures import Level, picture
from mas.graph.steps import Step, Trace
from mas.graph.walk import Walk, Walker
from mas.traces.viewer.page import build_page, pack
from mas.words import clip

_ASSETS = [
    Path(__file__).with_name("assets") / name
    for name in ("graph.css", "labels.js", "canvas.js", "viewport.js", "panel.js", "app.js")
]
_SHOWN = 4000


def render(title: str, graph: Graph, traces: Iterable[Trace]) -> bytes:
    numbers: dict[Mark, int] = {}

    def number(mark: Mark) -> int:
        return numbers.setdefault(mark, len(numbers))

    wanted = {_target(link) for tally in graph.evidence.values() for link in tally.links}
    found: dict[tuple[str, str], tuple[int, int]] = {}
    data, listed, walker = {}, [], Walker(graph)
    for index, trace in enumerate(traces):
        walk, digest = walker.walk(trace), trace.digest()
        steps = _steps(graph, walk, number)
        for step, shown in zip(walk.steps, steps, strict=True):
            for target in wanted & {(name, step.id) for name in (digest, *_spellings(step, trace))}:
                found.setdefault(target, (index, shown["number"]))
        data[f"trace-{index}"] = pack(steps)
        unexplained = sum(bool(step["reasons"]) for step in steps)
        listed.append({"id": trace.id, "file": trace.file, "digest": digest, "unexplained": unexplained})
    seen = list(numbers)
    levels = {}
    for level in get_args(Level):
        drawn = picture(graph, level, seen)
        # Calls hang from their agent's card, so they take no part in the layout.
        lines = {edge: line for edge, line in drawn.lines.items() if not line.call}
        calls = {target: source for (source, target), line in drawn.lines.items() if line.call}
        placed = layout(
            [n for n in drawn.nodes if n not in calls], {e: line.shape for e, line in lines.items()}
        )
        levels[level] = {
            "nodes": [
                asdict(node)
                | {"id": name, "at": placed.nodes.get(name), "owner": calls.get(name)}
                | {"marks": [number(mark) for mark in node.marks]}
                for name, node in drawn.nodes.items()
            ],
            "lines": [
                {
                    "source": edge[0],
                    "target": edge[1],
                    "shape": line.shape,
                    "bends": placed.bends.get(edge, []),
                }
                | {"marks": [number(mark) for mark in line.marks]}
                for edge, line in lines.items()
            ],
        }
    graph.mark_shapes()
    about = {
        "title": title,
        "counted": graph.traces,
        "memory": graph.memory,
        "traces": listed,
        "agentUnit": graph.agent_unit,
        "names": graph.varying_names(),
    }
    data["graph"] = pack(about | {"levels": levels, "marks": [_mark(graph, mark, found) for mark in numbers]})
    return build_page(f"{title} · mas graph", _ASSETS, data)


def _target(link: Link) -> tuple[str, str]:
    return link.digest or f"{link.trace} {link.place}", link.step


def _spellings(step: Step, trace: Trace) -> set[str]:
    """A link from format 1 has no digest, and its file may have been spelled in another way."""
    files = {trace.file, os.path.relpath(trace.file), str(Path(trace.file).absolute())}
    return {f"{trace.id} {replace(step.source, file=file)}" for file in files}


def _steps(graph: Graph, walk: Walk, number: Callable[[Mark], int]) -> list[dict[str, Any]]:
    marks, reasons = defaultdict(list), defaultdict(list)
    for mark, step, _ in walk.uses(graph.agent_unit):
        marks[step.id].append(number(mark))
    for departure in judge(graph, walk).departures:
        reasons[departure.step].append(departure.reason)
    places = {step.id: place for place, step in enumerate(walk.trace.steps, 1)}
    return [
        _step(step)
        | {"number": places[step.id], "marks": marks[step.id], "reasons": reasons[step.id]}
        | {"agent": number(("agent", (step.agent,)))}
        for step in walk.steps
    ]


def _mark(graph: Graph, mark: Mark, found: dict[tuple[str, str], tuple[int, int]]) -> dict[str, Any]:
    family, key = mark
    own = graph.states.get(key[0]) if family == "state" else None
    move = graph.transitions.get(Move(*key)) if family == "transition" else None
    tally = graph.evidence.get(mark)
    agent = family == "agent" and any(of == "handover" and key[0] in pair for of, pair in graph.evidence)
    return {
        "of": family,
        "key": list(key),
        "foreign": not (own or move or tally or agent),
        "own": asdict(own) if own else asdict(move) if move else {},
        "tally": asdict(tally) if tally else None,
        "opens": [found.get(_target(link)) for link in tally.links] if tally else [],
    }


def _step(step: Step) -> dict[str, Any]:
    shown = step.data if isinstance(step.data, str) else json.dumps(step.data, indent=1, ensure_ascii=False)
    return {
        "name": step.name,
        "state": step.state,
        "subject": step.subject,
        "receiver": step.receiver,
        "place": str(step.source),
        "tokens": step.tokens,
        "seconds": step.seconds,
        "tools": step.tools,
        "errors": step.errors,
        "system": clip(step.system_prompt, _SHOWN),
        "instruction": clip(step.instruction_prompt, _SHOWN),
        "data": clip(shown, _SHOWN) if step.data is not None else "",
    }
