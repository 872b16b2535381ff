"""Tables drawn with lines."""

from bisect import bisect_right
from collections import defaultdict
from typing import Any

from mas.data.documents.blocks import is_number
from mas.data.documents.pdf.glyphs import Box, Run
from mas.data.documents.pdf.layout import Ruled, joined, rows_of

_TOLERANCE = 3
_MAX_CROSSINGS = 20_000
"""More than this is a drawing or graph paper."""


def ruled_tables(rules: list[Box], words: list[Run], page: int) -> tuple[list[Ruled], list[Run]]:
    """The tables, and the words outside them."""
    tables = []
    for cells in _grids(rules) if words else []:
        xs = sorted({x for left, _, right, _ in cells for x in (left, right)})
        ys = sorted({y for _, top, _, bottom in cells for y in (top, bottom)})
        owners = {
            (row, column): cell
            for cell in cells
            for row in range(ys.index(cell[1]), ys.index(cell[3]))
            for column in range(xs.index(cell[0]), xs.index(cell[2]))
        }
        held: dict[Box | None, list[Run]] = defaultdict(list)
        for word in words:
            place = bisect_right(ys, word.middle) - 1, bisect_right(xs, (word.left + word.right) / 2) - 1
            held[owners.get(place)].append(word)
        outside = held.pop(None, [])
        if len(xs) < 3 or len(held) < max(2, len(cells) / 5):
            continue  # a frame around prose, or the grid of a chart
        lines: dict[Box | None, list[Run]] = {
            cell: [joined(row) for row in rows_of(inside)] for cell, inside in held.items()
        }
        rows = [
            [lines.get(owners.get((row, column)), []) for column in range(len(xs) - 1)]
            for row in range(len(ys) - 1)
        ]
        tables.append(Ruled([part for row in rows for part in _unstacked(row)], xs, ys[0], page))
        words = outside
    return tables, words


def _unstacked(row: list[list[Run]]) -> list[list[list[Run]]]:
    """Where only columns are ruled, one box holds many rows, which shows in a stack of numbers."""
    numbers = any(len(cell) > 2 and all(is_number(run.text) for run in cell[1:]) for cell in row)
    if not numbers or sum(len(cell) > 2 for cell in row) < 2:
        return [row]
    columns = {id(run): at for at, cell in enumerate(row) for run in cell}
    levels = rows_of(run for cell in row for run in cell)
    return [[[run for run in level if columns[id(run)] == at] for at in range(len(row))] for level in levels]


def _grids(rules: list[Box]) -> list[list[Box]]:
    upright = [rule for rule in rules if rule[2] - rule[0] < rule[3] - rule[1]]
    if not upright:
        return []
    from pdfplumber import table

    level = [rule for rule in rules if rule[2] - rule[0] >= rule[3] - rule[1]]
    edges = [_edge((left, top, left, bottom), "v") for left, top, _, bottom in upright]
    edges += [_edge((left, top, right, top), "h") for left, top, right, _ in level]
    edges = table.merge_edges(edges, _TOLERANCE, _TOLERANCE, _TOLERANCE, _TOLERANCE)
    posts = [edge for edge in edges if edge["orientation"] == "v"]
    beams = [edge for edge in edges if edge["orientation"] == "h"]
    if len(posts) * len(beams) > _MAX_CROSSINGS:
        return []
    # Many tables have no outer border, so the ends of the rules that a column's rule crosses close them.
    for post in posts:
        crossed = [
            beam
            for beam in beams
            if beam["x0"] < post["x0"] - _TOLERANCE < post["x0"] + _TOLERANCE < beam["x1"]
            and post["top"] - _TOLERANCE <= beam["top"] <= post["bottom"] + _TOLERANCE
        ]
        if crossed:
            left, right = min(beam["x0"] for beam in crossed), max(beam["x1"] for beam in crossed)
            edges += [_edge((x, post["top"], x, post["bottom"]), "v") for x in (left, right)]
            edges += [_edge((left, y, right, y), "h") for y in _open_ends(post, posts)]
    edges = table.merge_edges(edges, _TOLERANCE, _TOLERANCE, _TOLERANCE, _TOLERANCE)
    crossings = table.edges_to_intersections(edges, _TOLERANCE, _TOLERANCE)
    return table.cells_to_tables(table.intersections_to_cells(crossings))


def _open_ends(post: dict[str, Any], posts: list[dict[str, Any]]) -> list[float]:
    """Its ends that no other upright rule runs past."""
    ends = (post["top"], post["bottom"])
    return [y for y in ends if not any(p["top"] + _TOLERANCE < y < p["bottom"] - _TOLERANCE for p in posts)]


def _edge(box: Box, orientation: str) -> dict[str, Any]:
    left, top, right, bottom = box
    sides = {"x0": left, "x1": right, "top": top, "bottom": bottom, "doctop": top}
    return {**sides, "width": right - left, "height": bottom - top, "orientation": orientation}
