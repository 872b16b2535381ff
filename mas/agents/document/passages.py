"""Cutting a text into paragraphs, sampling them, and ranking them against some words."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from mas.agents.prompting.sections import one_line, take
from mas.words import terms

_LONGEST = 1800


class Paragraph(NamedTuple):
    number: int
    start: int
    text: str
    heading: str


def paragraphs(text: str) -> list[Paragraph]:
    found: list[Paragraph] = []
    heading = ""
    for block in re.finditer(r"(?m)^#{1,6} .*|\S.*(?:\n(?!#{1,6} ).*\S.*)*", text):
        if re.match("#{1,6} ", block[0]):
            heading = block[0].lstrip("# ")[:200]
        for start, piece in _pieces(block[0]):
            found.append(Paragraph(len(found) + 1, block.start() + start, piece, heading))
    return found


def _pieces(text: str) -> Iterator[tuple[int, str]]:
    """A long paragraph breaks at the last line, sentence or word that fits."""
    start = 0
    while len(text) - start > _LONGEST:
        window = text[start : start + _LONGEST]
        ends = (window.rfind(mark) + len(mark) for mark in ("\n", ". ", "。", " "))
        length = next((end for end in ends if end > _LONGEST // 2), _LONGEST)
        yield start, window[:length]
        start += length
    yield start, text[start:]


def show(found: Sequence[Paragraph], *, numbered: bool = True) -> str:
    lines, heading = [], ""
    for paragraph in found:
        if paragraph.heading != heading:
            heading = paragraph.heading
            lines.append(f"(under: {one_line(heading)})")
        if paragraph.text.lstrip("# ") != heading:
            text = one_line(paragraph.text.replace("\n", " "))
            lines.append(f"[{paragraph.number}] {text}" if numbered else f"> {text}")
    return "\n".join(lines)


def sample(found: Sequence[Paragraph], characters: int) -> list[Paragraph]:
    """The opening, the start of each section, then even steps: a record's columns may lie far apart."""
    firsts = [i + step for step in (1, 2) for i, p in enumerate(found) if p.text.startswith("#")]
    if len(firsts) > 24:
        firsts = firsts[:: math.ceil(len(firsts) / 24)]
    steps = [len(found) * odd >> level for level in range(1, 8) for odd in range(1, 1 << level, 2)]
    chosen = []
    for index in dict.fromkeys([0, 1, *firsts, len(found) - 1, *steps]):
        if 0 <= index < len(found) and len(found[index].text) <= characters:
            characters -= len(found[index].text)
            chosen.append(found[index])
    return sorted(chosen)


def search(texts: Mapping[str, str], words: str) -> list[tuple[float, str, Paragraph]]:
    """Score, source and paragraph, best first. BM25 over stems, matched at the start of a word."""
    wanted = sorted(set(terms(words)))
    patterns = {
        term: re.compile((r"(?<![a-z0-9])" if term.isascii() else "") + re.escape(term)) for term in wanted
    }
    everything = [(source, p) for source, text in texts.items() for p in paragraphs(text) if p.text[0] != "#"]
    hits = []
    for _, paragraph in everything:
        folded = f"{paragraph.heading} {paragraph.text}".casefold()
        hits.append([term for term in wanted if term in folded and patterns[term].search(folded)])
    spread = {term: sum(term in found for found in hits) for term in wanted}
    mean = sum(len(p.text) for _, p in everything) / max(1, len(everything))
    weight = {t: math.log(1 + (len(hits) - n + 0.5) / (n + 0.5)) for t, n in spread.items()}
    scored = [
        (math.fsum(weight[term] for term in found) / (0.7 + 0.3 * len(p.text) / mean), source, p)
        for (source, p), found in zip(everything, hits, strict=True)
    ]
    return sorted(scored, key=lambda entry: -entry[0])


def quoted(source: str, paragraph: Paragraph) -> str:
    return f"{one_line(source)}: {one_line(paragraph.text)}"


def best(texts: Mapping[str, str], words: str, tokens: int, *, matching: bool) -> list[tuple[str, Paragraph]]:
    """The best paragraphs that fit, in reading order. `matching` leaves out those that share no word."""
    ranked = [(source, p) for score, source, p in search(texts, words) if score or not matching]
    return sorted(ranked[: len(take((quoted(*entry) for entry in ranked), tokens))])
