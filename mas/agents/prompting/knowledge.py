"""Cutting `knowledge.md` into passages, and finding those that bear on a question."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from mas.agents.prompting.sections import one_line, take
from mas.messages.corrections import Correction
from mas.messages.data import Table
from mas.messages.findings import FieldNote, Passage
from mas.words import terms

_HEADING = re.compile(r"(#{1,6})\s+(.*)")
_ITEM = re.compile(r"\s?([-*+]\s|\d+[.)]\s|\|)")
_FIELD = re.compile(r"\s*(?:[-*+]\s+|\|\s*)?([^:：|\n]{1,80}?)\s*(?:[:：|]|\s[-–—]\s)\s*(\S.*)", re.DOTALL)
_LONGEST = 1200


def split(knowledge: str, tables: Sequence[Table]) -> tuple[list[Passage], list[FieldNote], list[str]]:
    """All the passages; those that describe one column; and those that describe a join."""
    columns = {t.name: {c.name.casefold(): c.name for c in t.columns} for t in tables}
    names = {name.casefold(): name for name in columns}
    families = {member: table.name for table in tables for member in table.members}
    passages: list[Passage] = []
    notes: list[FieldNote] = []
    joins: list[str] = []
    for headings, text in _blocks(knowledge):
        about = _field_notes(headings, text, columns, names, families)
        if not about and _is_join(text, names):
            joins.append(text)
        notes += about
        heading = headings[-1] if headings else ""
        passages.append(
            Passage(number=len(passages) + 1, heading=heading, text=text, about_field=bool(about))
        )
    return passages, notes, joins


def _blocks(knowledge: str) -> list[tuple[tuple[str, ...], str]]:
    """List items, table rows, lines of prose and code blocks, each with the headings above it."""
    blocks: list[tuple[tuple[str, ...], str]] = []
    headings: dict[int, str] = {}
    fenced = open_block = False
    for line in knowledge.splitlines():
        fence = line.lstrip().startswith("```")
        if not fenced and (heading := _HEADING.match(line)):
            level = len(heading[1])
            headings = {k: v for k, v in headings.items() if k < level} | {level: heading[2].strip("*`# ")}
            open_block = False
        elif line.strip(" \t|-:"):
            last = blocks[-1][1] if open_block else ""
            indented = line.startswith(("  ", "\t")) and not _nested_field(line)
            wrapped = (
                not _ITEM.match(line) and line[0].islower() and last[-1:] not in ".。;" and ":" not in line
            )
            if last and (fenced or fence or indented or wrapped) and len(last) < _LONGEST:
                blocks[-1] = (blocks[-1][0], f"{last}\n{line.rstrip()}")
            else:
                pieces = re.findall(rf"(?s).{{1,{_LONGEST}}}(?:[.。]\s*|$)|.{{1,{_LONGEST}}}", line.strip())
                blocks += [(tuple(headings.values()), piece.strip()) for piece in pieces]
            open_block = True
        fenced ^= fence
    return blocks


def _nested_field(line: str) -> bool:
    return bool(re.match(r"\s+[-*+]\s+(\*\*|`)\w+(\*\*|`)\s*[:：(]", line))


def _field_notes(
    headings: tuple[str, ...],
    text: str,
    columns: dict[str, dict[str, str]],
    names: dict[str, str],
    families: dict[str, str],
) -> list[FieldNote]:
    found = _FIELD.match(text)
    if not found:
        return []
    label = re.sub(r"[*`]", "", found[1]).strip().casefold()
    meaning = found[2].strip("*| ")
    owner, _, field = label.rpartition(".")
    if owner in names:
        owners, labels = [names[owner]], [field]
    else:
        words = [w for h in reversed(headings) for w in (h.casefold(), *re.findall(r"\w+", h.casefold()))]
        owners = [names[word] for word in words if word in names][:1]
        labels = [label, *re.split(r"\s*[,(]\s*", label.rstrip(")"))]
    if not owners:
        # Under no table's heading, a name that several tables share could mean any of them.
        owners = [table for table in columns if label in columns[table] and table not in families]
        owners = owners if len(owners) == 1 else []
    owners += [families[owner] for owner in owners if owner in families]
    return [
        FieldNote(table=table, column=columns[table][name], text=meaning)
        for table in owners
        for name in dict.fromkeys(labels)
        if name in columns[table]
    ]


def _is_join(text: str, names: dict[str, str]) -> bool:
    named = {table for table in re.findall(r"(\w+)\.\w+", text.casefold()) if table in names}
    linking = re.search(r"(?i)\b(join\w*|references?|foreign key|links?)\b|->|→|关联", text)
    return (
        len(named) > 1
        and bool(linking)
        and len(text) < 200
        and not re.search(r"(?i)\b(select|where)\b", text)
    )


def show_passage(passage: Passage) -> str:
    text = re.sub(r"^[-*+]\s+", "", passage.text).replace("\n", "\n  ")
    return f"({passage.heading}) {text}" if passage.heading else text


def show_correction(each: Correction) -> str:
    text = one_line(" ".join(each.text.split()))
    if each.kind == "example":
        return f'Verified for the question "{text}", on the tables of that time: {one_line(each.code)}'
    return f"{text} (The data no longer has {one_line(', '.join(each.gone))}.)" if each.gone else text


def scores(question: str, passages: Sequence[Passage]) -> dict[int, float]:
    """BM25 by passage number. A passage that defines a term of a good match inherits some of its score."""
    bags = {p.number: set(terms(f"{p.heading} {p.text}")) for p in passages}
    spread = Counter(term for bag in bags.values() for term in bag)
    mean = sum(map(len, bags.values())) / max(1, len(bags)) or 1
    wanted = set(terms(question))
    found = {
        number: math.fsum(
            math.log(1 + (len(bags) - spread[t] + 0.5) / (spread[t] + 0.5)) for t in wanted & bag
        )
        / (0.7 + 0.3 * len(bag) / mean)
        for number, bag in bags.items()
    }
    defined = {p.number: set(terms(label[1])) for p in passages if (label := _FIELD.match(p.text))}
    for number, label_terms in defined.items():
        if label_terms and label_terms <= wanted:
            found[number] *= 2
    for best in sorted(found, key=lambda n: -found[n])[:3]:
        for number, label_terms in defined.items():
            if label_terms and label_terms <= bags[best]:
                found[number] = max(found[number], found[best] / 2)
    return found


def nearest(
    question: str, passages: Sequence[Passage], tokens: int, *, matching: bool = False
) -> list[Passage]:
    """The best passages that fit, best first. `matching` leaves out those that share no word."""
    score = scores(question, passages)
    ranked = sorted((p for p in passages if score[p.number] or not matching), key=lambda p: -score[p.number])
    return ranked[: len(take(map(show_passage, ranked), tokens))]
