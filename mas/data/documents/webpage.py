"""HTML, as a reader of the page would see it. Nothing that it links to is fetched."""

import re
from typing import cast

from lxml import etree
from lxml.etree import _Element as Element

from mas.data.documents.blocks import Block, Heading, Paragraph, assemble, check_cells, one_line, tabulate
from mas.data.documents.content import Content
from mas.errors import DataError

_UNSHOWN = frozenset({"head", "script", "style", "template", "noscript", "svg"})
_NAVIGATION = frozenset({"nav", "navbar", "navbox", "navigation", "sidebar", "toc"})
_HIDING = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.I)
_BREAKING = re.compile(
    "p|div|li|[uod]l|d[dt]|t[dhr]|table|caption|section|article|header|footer|main|nav|aside|blockquote"
    "|figure|figcaption|form|address|details|summary|hr|option|pre|h[1-6]"
)


def read_html(source: str) -> Content:
    root = _parse(source)
    count = sum(1 for _ in root.iter("img"))
    return assemble(_Page(root).blocks, [f"{count} embedded image(s) were not read"] if count else [])


def html_blocks(source: str) -> list[Block]:
    return _Page(_parse(source)).blocks


def _parse(source: str) -> Element:
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    root = etree.fromstring(source.encode(), parser) if source.strip() else None
    for error in parser.error_log:
        if error.level_name == "FATAL":
            raise DataError(f"the HTML cannot be parsed past line {error.line}: {error.message.strip()}")
    return etree.Element("html") if root is None else root


def _shown(element: Element) -> bool:
    hidden = element.get("hidden") is not None or _HIDING.search(element.get("style") or "")
    return isinstance(element.tag, str) and element.tag not in _UNSHOWN and not hidden


def _text(element: Element) -> str:
    parts = [element.text or ""]
    for child in element:
        if _shown(child):
            edge = " " if child.tag == "br" or _BREAKING.fullmatch(child.tag) else ""
            parts += [_lead(child), edge, _text(child), edge]
        parts.append(child.tail or "")
    return "".join(parts)


def _lead(element: Element) -> str:
    """Keeps a footnote's number or an exponent from joining the number before it."""
    return "^" if element.tag == "sup" and (element.text or "0")[0].isdigit() else ""


class _Page:
    def __init__(self, root: Element) -> None:
        self.blocks: list[Block] = []
        self._run: list[str] = []
        self._bullet = ""
        self._visit(root)
        self._flush()

    def _visit(self, element: Element) -> None:
        tag = element.tag
        if breaking := _BREAKING.fullmatch(tag):
            self._flush()
        if re.fullmatch("h[1-6]", tag):
            self.blocks.append(Heading(int(tag[1]), one_line(_text(element))))
        elif tag == "pre":
            self.blocks.append(Paragraph("\n".join(_text(element).splitlines()).strip("\n")))
        elif tag == "table" and not _is_layout(element):
            self.blocks += _table(element)
        else:
            if tag == "li":
                self._bullet = "- "
            self._run.append("\n" if tag == "br" else _lead(element))
            self._add(element.text)
            for child in element:
                if _shown(child):
                    self._visit(child)
                self._add(child.tail)
            if breaking:
                self._flush()
            if tag == "li":
                self._bullet = ""

    def _add(self, text: str | None) -> None:
        self._run.append((text or "").replace("\n", " "))

    def _flush(self) -> None:
        text = "\n".join(one_line(line) for line in "".join(self._run).split("\n")).strip()
        self._run.clear()
        if text:
            self.blocks.append(Paragraph(self._bullet + re.sub(r"\n{3,}", "\n\n", text)))
            self._bullet = ""


def _is_layout(table: Element) -> bool:
    """Whether it only arranges the page. Its words are then kept as prose."""
    rows = _rows(table)
    if table.get("role") in ("presentation", "none") or (len(rows) < 2 and table.find(".//th") is None):
        return True
    if any(map(_is_navigation, (table, *table.iterancestors()))):
        return True
    if any(row.find("th") is not None for row in rows):
        return False
    return next(table.iterdescendants("table", "h1", "h2", "h3"), None) is not None or _is_links(table)


def _is_navigation(element: Element) -> bool:
    if element.tag == "nav" or element.get("role") in ("navigation", "menu", "menubar"):
        return True
    # Only a table's own class counts: a page's wrapper may be called "sidebar" or "menu" too.
    return element.tag == "table" and not _NAVIGATION.isdisjoint((element.get("class") or "").lower().split())


def _is_links(table: Element) -> bool:
    """Whether it holds links, and no word or number beside them."""
    beside = cast(list[str], table.xpath(".//text()[not(ancestor::a[@href])]"))
    return table.find(".//a[@href]") is not None and not re.search(r"\w", "".join(beside))


def _rows(table: Element) -> list[Element]:
    rows = [row for row in table.iter("tr") if next(row.iterancestors("table")) is table and _shown(row)]
    order = {"thead": 0, "tfoot": 2}
    return sorted(rows, key=lambda row: order.get(next(row.iterancestors()).tag, 1))


def _span(cell: Element, name: str, most: int) -> int:
    digits = re.match(r"\s*(\d{1,9})", cell.get(name) or "")
    count = int(digits[1]) if digits else 1
    return min(count, most) or (most if name == "rowspan" else 1)


def _table(table: Element) -> list[Block]:
    elements = _rows(table)
    filled: list[dict[int, str]] = [{} for _ in elements]
    header_rows = count = 0
    labelled = True
    for index, row in enumerate(elements):
        cells = [cell for cell in row if cell.tag in ("td", "th") and _shown(cell)]
        column = 0
        for cell in cells:
            while column in filled[index]:
                column += 1
            across, down = _span(cell, "colspan", 1000), _span(cell, "rowspan", len(elements) - index)
            check_cells(count := count + across * down)
            covered = dict.fromkeys(range(column, column + across), one_line(_text(cell)))
            for below in filled[index : index + down]:
                below.update(covered)
        heads = all(cell.tag == "th" or not one_line(_text(cell)) for cell in cells)
        named = sum(cell.tag == "th" for cell in cells) > 1 or index == 0
        if header_rows == index and ((heads and named) or next(row.iterancestors()).tag == "thead"):
            header_rows += 1
        labelled = labelled and [cell.tag for cell in cells] == ["th", "td"]
    rows = [[row.get(at, "") for at in range(max(row, default=-1) + 1)] for row in filled]
    caption = table.find("caption")
    title = "" if caption is None else one_line(_text(caption))
    return tabulate(rows, header_rows or (0 if labelled else None), title)
