"""A picture as Mermaid, DOT or React Flow JSON. Names only ever appear as escaped labels."""

import json
import re

from mas.graph.layout import layout
from mas.graph.pictures import Picture

_ROW = 110
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def _ids(picture: Picture) -> dict[str, str]:
    return {name: f"n{number}" for number, name in enumerate(picture.nodes)}


def mermaid(picture: Picture) -> str:
    def quoted(text: str) -> str:
        spelled = re.sub(r"[^\w ,.:→-]", lambda found: f"#{ord(found[0])};", _CONTROLS.sub(" ", text))
        return f'"{spelled or " "}"'

    ids, lines = _ids(picture), ["flowchart TD"]
    for name, node in picture.nodes.items():
        opening, closing = {"start": ("([", "])"), "model": ("{{", "}}"), "tool": ("[[", "]]")}.get(
            node.kind, ("(", ")")
        )
        lines.append(f"  {ids[name]}{opening}{quoted(node.label)}{closing}")
    for (source, target), line in picture.lines.items():
        label = f"|{quoted(', '.join(line.subjects))}|" if line.subjects else ""
        lines.append(f"  {ids[source]} {'-->' if line.shape == 'forward' else '-.->'}{label} {ids[target]}")
    return "\n".join(lines) + "\n"


def dot(picture: Picture) -> str:
    def quoted(text: str) -> str:
        return '"' + re.sub(r'["\\]', r"\\\g<0>", _CONTROLS.sub(" ", text)).replace("&", "&amp;") + '"'

    ids, lines = _ids(picture), ["digraph {", '  node [shape=box, style=rounded, fontname="Helvetica"]']
    for name, node in picture.nodes.items():
        shape = {"start": "oval", "model": "hexagon", "tool": "component"}.get(node.kind)
        extras = f", shape={shape}" if shape else ""
        if node.ends:
            extras += ", peripheries=2"
        lines.append(f"  {ids[name]} [label={quoted(node.label)}{extras}]")
    for (source, target), line in picture.lines.items():
        extras = "" if line.shape == "forward" else ", style=dashed, constraint=false"
        lines.append(f"  {ids[source]} -> {ids[target]} [label={quoted(', '.join(line.subjects))}{extras}]")
    return "\n".join([*lines, "}"]) + "\n"


def react_flow(picture: Picture) -> str:
    ids = _ids(picture)
    placed = layout(list(picture.nodes), {edge: line.shape for edge, line in picture.lines.items()}).nodes
    nodes = [
        {
            "id": ids[name],
            "position": {"x": placed[name][0], "y": placed[name][1] * _ROW},
            "data": {"label": node.label, "kind": node.kind},
        }
        for name, node in picture.nodes.items()
    ]
    edges = [
        {
            "id": f"{ids[source]}-{ids[target]}",
            "source": ids[source],
            "target": ids[target],
            "label": ", ".join(line.subjects),
            "animated": line.shape != "forward",
            "data": {"shape": line.shape},
        }
        for (source, target), line in picture.lines.items()
    ]
    return json.dumps({"nodes": nodes, "edges": edges}, indent=1) + "\n"


EXPORTS = {"mermaid": mermaid, "dot": dot, "react-flow": react_flow}
