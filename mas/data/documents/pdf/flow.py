"""The lines of all pages become headings, paragraphs and tables, whole across page breaks."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from mas.data.documents.blocks import PAGE, Block, Heading, Paragraph, Table, tabulate
from mas.data.documents.pdf.aligned import Row, aligned_table
from mas.data.documents.pdf.glyphs import Run
from mas.data.documents.pdf.headers_footers import body_size
from mas.data.documents.pdf.layout import Line, Page, Ruled
from mas.data.documents.pdf.line_joins import BULLET, Seams, is_wide

_SENTENCE_END = re.compile(r"[.!?:。！？：][\"'”’)）]*$")
_NUMBERED = re.compile(r"\(?\d{1,2}[.)]\s|[（(]?[\d一二三四五六七八九十]{1,3}[、）]")
_CONTINUED = re.compile(r".{0,80}(\(cont(inued|'d|\.)?\)|续表.{0,20}|[（(]续[）)])|continued", re.I)


def flow(pages: list[Page]) -> Iterator[Block]:
    return _Flow(pages).blocks()


class _Flow:
    def __init__(self, pages: list[Page]) -> None:
        self._pages = pages
        self._items = [item for page in pages for item in page.items]
        self._page = 0
        lines = [item for item in self._items if isinstance(item, Line)]
        self._seams = Seams(line.whole.text for line in lines)
        self._size = body_size(pages)
        self._heading_sizes = sorted({round(line.whole.size) for line in lines if self._is_large(line)})[::-1]
        self._continue_columns()
        self._margins = self._right_margins(lines)
        self._leading, self._spaced = self._spacing(lines)

    def blocks(self) -> Iterator[Block]:
        pending: list[Line] = []
        at = 0
        while at < len(self._items):
            item = self._items[at]
            found = self._ruled(at) if isinstance(item, Ruled) else aligned_table(self._items, at)
            if pending and (found or not (isinstance(item, Line) and self._continues(pending, item))):
                yield self._prose(pending)
                pending = []
            if found:
                yield from self._table(found[0])
            elif isinstance(item, Line):
                pending.append(item)
            at += found[1] if found else 1
        if pending:
            yield self._prose(pending)
        yield Paragraph(self._turn_to(len(self._pages)))

    def _turn_to(self, page: int) -> str:
        marks, self._page = PAGE * (page - self._page), page
        return marks

    def _continue_columns(self) -> None:
        """The last page of two columns often fills only the first."""
        edge = 0.0
        for page in self._pages:
            lines = [item for item in page.items if isinstance(item, Line)]
            if all(not line.column and line.whole.right < edge for line in lines):
                for line in lines:
                    line.column = 1
            edge = min((line.whole.left for line in lines if line.column == 2), default=0)

    def _frame(self, line: Line) -> tuple[int, int]:
        return round(self._pages[line.page - 1].width), line.column

    def _right_margins(self, lines: list[Line]) -> dict[tuple[int, int], float]:
        ends: dict[tuple[int, int], list[float]] = defaultdict(list)
        for line in lines:
            ends[self._frame(line)] += [line.whole.right] if len(line.runs) == 1 else []
        margins = {}
        for (width, column), rights in ends.items():
            widest = sorted(rights)[len(rights) * 98 // 100] if rights else 0
            margins[width, column] = widest if column else max(widest, 0.6 * width)
        return margins

    def _spacing(self, lines: list[Line]) -> tuple[float, bool]:
        """The step between a paragraph's lines, in font sizes, and whether paragraphs stand apart."""
        pairs = [(a, b) for a, b in pairwise(lines) if a.page == b.page and a.top < b.top and _alike(a, b)]
        inside = Counter(
            round(_step(a, b), 1)
            for a, b in pairs
            if not _SENTENCE_END.search(a.whole.text) and self._filled(a, b)
        )
        leading = min(max(sorted(inside), key=inside.__getitem__, default=1.3), 2.6)
        after_stops = [_step(a, b) > leading + 0.25 for a, b in pairs if _SENTENCE_END.search(a.whole.text)]
        return leading, sum(after_stops) > len(after_stops) / 3

    def _room(self, line: Line) -> float:
        return self._margins[self._frame(line)] - line.whole.right

    def _filled(self, line: Line, following: Line) -> bool:
        """Whether the next line's first word would not have fitted."""
        run = following.whole
        word = re.match(r"[!-~]*", run.text)
        return self._room(line) < run.size * (1.5 + 0.6 * (word.end() if word else 0))

    def _is_large(self, line: Line) -> bool:
        return line.whole.size > 1.12 * self._size

    def _continues(self, paragraph: list[Line], line: Line) -> bool:
        last = paragraph[-1]
        before, run = last.whole, line.whole
        turned = line.page != last.page or line.top < last.top
        stopped, filled = _SENTENCE_END.search(before.text), self._filled(last, line)
        smaller_font = filled and not (stopped or turned or self._is_large(last) or self._is_large(line))
        if not (_alike(last, line) or smaller_font) or line.page > last.page + 1:
            return False
        if not turned and _step(last, line) > self._leading + 0.25:
            return False
        if bullet := BULLET.match(run.text):
            return (
                bullet[0][0] in "-–" and filled and not stopped and not BULLET.match(paragraph[0].whole.text)
            )
        if _NUMBERED.match(run.text) and (stopped or _NUMBERED.match(paragraph[0].whole.text)):
            return False
        if before.bold != run.bold and not filled:
            return False
        nearly = self._room(last) < 0.25 * (self._margins[self._frame(last)] - before.left)
        if not stopped:
            ragged = nearly and (self._spaced or not is_wide(before.text))
            return filled or ragged or before.text[-1] in ",，、-" or (run.text[0].islower() and self._spaced)
        hanging = len(paragraph) == 1 and (BULLET.match(before.text) or _NUMBERED.match(before.text))
        if line.column == last.column and run.left > before.left + 0.8 * run.size and not hanging:
            return False
        return filled or (self._spaced and nearly and not turned)

    def _text(self, runs: Sequence[Run], full: Sequence[bool], marks: Sequence[str]) -> str:
        parts = []
        for at, run in enumerate(runs):
            text, seam = run.text, ""
            if at + 1 < len(runs):
                text, seam = self._seams.join(text, runs[at + 1].text, spaced=run.spaced, full=full[at])
            parts += [marks[at], text, seam]
        return "".join(parts)

    def _prose(self, lines: list[Line]) -> Block:
        runs = [line.whole for line in lines]
        lead = self._turn_to(lines[0].page)
        full = [self._room(line) < line.whole.size for line in lines]
        text = self._text(runs, full, [self._turn_to(line.page) for line in lines])
        if bullet := BULLET.match(text):
            return Paragraph(f"{lead}- {text[bullet.end() :]}")
        if len(text) < 200 and not text.startswith("#") and not text.endswith((".", "。")):
            if self._is_large(lines[0]):
                return Heading(min(self._heading_sizes.index(round(runs[0].size)) + 1, 6), lead + text)
            if len(lines) == 1 and runs[0].bold:
                return Heading(min(len(self._heading_sizes) + 1, 6), lead + text)
        return Paragraph(lead + text)

    def _ruled(self, start: int) -> tuple[list[Row], int]:
        """The table at `start` with its continuations, and the number of items that they take."""
        parts: list[Ruled] = []
        end = start
        for at in range(start, len(self._items)):
            item = self._items[at]
            if isinstance(item, Ruled) and (not parts or _carries_on(parts, item)):
                parts.append(item)
                end = at + 1
            elif isinstance(item, Ruled) or not _CONTINUED.fullmatch(item.whole.text):
                break
        return [(part.page, row) for part in parts for row in part.rows], end - start

    def _table(self, found: list[Row]) -> Iterator[Block]:
        yield Paragraph(self._turn_to(found[0][0]))
        rows: list[list[str]] = []
        turns: list[list[str]] = []
        repeating = 0
        for page, cells in found:
            row = [self._text(cell, [True] * len(cell), [""] * len(cell)) for cell in cells]
            if page != self._page:
                if row in rows[repeating:3]:
                    repeating = rows.index(row) + 1
                    if repeating == 1 or len(set(rows[repeating - 2])) < len(row):
                        continue  # the header again, which goes on below a row with merged cells
                turns += [row] * len(self._turn_to(page))
                repeating = 0
            rows.append(row)
        for block in tabulate(rows, _header_rows(found)):
            if isinstance(block, Table):
                places = {id(row): at for at, row in enumerate(block.rows)}
                block.pages, turns = [places.get(id(row), len(block.rows)) for row in turns], []
            yield block
        yield Paragraph(PAGE * len(turns))


def _header_rows(rows: list[Row]) -> int | None:
    """Two where a cell of the first row reaches down into the second."""
    reaching = len(rows) > 2 and any(a and a is b for a, b in zip(rows[0][1], rows[1][1], strict=True))
    return 2 if reaching else None


def _carries_on(parts: list[Ruled], table: Ruled) -> bool:
    last = parts[-1]
    if table.page != last.page + 1 or len(table.edges) != len(last.edges):
        return False
    first, header = ([run for cell in part.rows[0] for run in cell] for part in (table, parts[0]))
    if [run.text for run in first] == [run.text for run in header]:
        return True
    shifts = [a - b for a, b in zip(table.edges, last.edges, strict=True)]
    return max(shifts) - min(shifts) < 3 and not (first and all(run.bold for run in first))


def _step(above: Line, below: Line) -> float:
    return (below.whole.middle - above.whole.middle) / max(above.whole.size, below.whole.size)


def _alike(above: Line, below: Line) -> bool:
    return abs(above.whole.size - below.whole.size) < 0.08 * above.whole.size
