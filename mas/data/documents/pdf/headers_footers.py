"""Running headers, footers and page numbers."""

import re
from collections import Counter
from collections.abc import Iterator

from mas.data.documents.pdf.layout import Line, Page

_PAGE_NUMBER = re.compile(
    r"[-–—\s]*(?:page|p\.|第)?\s*(\d{1,4}|[ivx]{1,5})\s*页?[\s,，]*(?:(?:of|/|/?\s*共)\s*\d+\s*页?)?[-–—\s]*",
    re.I,
)


def drop_furniture(pages: list[Page]) -> None:
    """Remove lines that stand apart in a margin and recur, changing at most with the page's number."""
    size = body_size(pages)
    edges = [(page, _from_edge(page, top)) for page in pages for top in (True, False)]
    counts = Counter(
        key for page, lines in edges for line in lines[:3] for key in set(_keys(line, page, size))
    )
    enough = 2 if len(pages) <= 6 else 3
    for page, lines in edges:
        dropped = 0
        for at, line in enumerate(lines[:3]):
            inner = lines[at + 1] if at + 1 < len(lines) else None
            recurs = any(counts[key] >= enough for key in _keys(line, page, size))
            if not _is_page_number(line, page) and (not recurs or _heads_a_table(line, inner)):
                break
            if inner is None or abs(inner.whole.middle - line.whole.middle) > 1.7 * size:
                dropped = at + 1
        page.items = [item for item in page.items if not any(item is line for line in lines[:dropped])]


def body_size(pages: list[Page]) -> float:
    sizes: Counter[float] = Counter()
    for line in (item for page in pages for item in page.items if isinstance(item, Line)):
        sizes[round(line.whole.size, 1)] += len(line.whole.text)
    return max(sizes, key=sizes.__getitem__, default=10)


def _from_edge(page: Page, top: bool) -> list[Line]:
    lines = (item for item in page.items if isinstance(item, Line))
    half = (line for line in lines if (line.top < page.height / 2) == top)
    return sorted(half, key=lambda line: line.top, reverse=not top)[:4]


def _depth(line: Line, page: Page) -> float:
    return min(line.whole.middle, page.height - line.whole.middle) / max(page.height, 1)


def _is_page_number(line: Line, page: Page) -> bool:
    found = _PAGE_NUMBER.fullmatch(line.whole.text)
    if not found or _depth(line, page) > 0.18:
        return False
    return found[1] == str(page.number) or re.search("page|页", found[0], re.I) is not None


def _heads_a_table(line: Line, inner: Line | None) -> bool:
    if inner is None or not 1 < len(line.runs) <= len(inner.runs) + 1 or len(inner.runs) < 2:
        return False
    return abs(inner.top - line.top) < 2.6 * line.whole.size


def _keys(line: Line, page: Page, size: float) -> Iterator[tuple[str, int, int | None]]:
    text, depth, place = line.whole.text, _depth(line, page), round(line.top / 4)
    if depth < (0.12 if line.whole.size < 0.95 * size else 0.09):
        yield text, place, None
    # "Invoice 12" at the head of page 12 is content, so a changing line must be deep in the margin.
    numbered = _PAGE_NUMBER.fullmatch(text)
    if depth < (0.18 if numbered else 0.08) and line.whole.size < 1.1 * size:
        if numbered and not numbered[1].isdigit():
            yield "roman", place, None
        for run in line.runs[:1] + line.runs[-1:] if len(line.runs) < 3 else []:
            if re.fullmatch(r"\d{1,4}", run.text):  # beside the name of whichever chapter it is
                yield "", place, int(run.text) - page.number
        for number in re.finditer(r"\d{1,4}", text):
            yield text[: number.start()] + text[number.end() :], place, int(number[0]) - page.number
