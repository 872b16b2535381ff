"""Finding the tables that a document holds in prose: their keys and columns."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

from mas.agents.base import Policy, Turn
from mas.agents.document.passages import Paragraph, sample, show
from mas.agents.document.units import leading_measure
from mas.agents.prompting.sections import Section, one_line
from mas.agents.prompting.structured_reply import Reply, ask
from mas.messages.documents import ValueType
from mas.words import terms

JOB = """Some documents are a table told as prose: they give the same attributes for many records. From \
these samples, design the table or tables to extract. A record's attributes may lie in distant sections, so \
cover every section, and ignore asides that are about no record. Where the documentation names the table or \
its columns, use its names."""


class Field(Reply):
    name: str
    """in snake_case"""
    type: ValueType = "text"
    """text is copied as written; number is for whole-number ids too; date may have a time; category is for a
    few fixed values, such as true and false, that the text words in different ways"""
    meaning: str = ""
    """a few words, if the name does not say it all; for a category, its values"""
    unit: str = ""
    """for a measure, the unit that the column is kept in, such as kg or 万元; code converts the others"""
    needed: bool = True
    """false only if the question surely needs it neither to answer, nor to filter, nor to join; a very long
    document is then read without it"""


class Layout(Reply):
    name: str
    columns: tuple[Field, ...]
    keys: tuple[str, ...] = ()
    """the column, rarely several, by which the text refers to a record wherever it mentions it"""


class Design(Reply):
    tables: tuple[Layout, ...]
    """empty if the document does not list records; usually one"""


def snake(name: str) -> str:
    return re.sub(r"\W+", "_", name).strip("_")[:60] or "unnamed"


async def design(
    turn: Turn,
    policy: Policy,
    source: str,
    found: Sequence[Paragraph],
    hints: Sequence[str],
    question: str,
    printed: Sequence[str],
) -> list[Layout] | None:
    """None if the model gave no usable reply."""
    if policy.strategy.extraction == "forms" and (columns := _documented(found, hints)):
        return [Layout(name=snake(PurePosixPath(source).stem), columns=columns)]
    shown = sample(
        found, min(policy.model.scaled(policy.strategy.sample_characters), policy.model.window * 2 // 3)
    )
    sections = [
        Section("Documentation", "\n".join(hints), 2),
        Section("Its printed tables, which are read already", "\n".join(printed), 2),
        Section(f"Samples of {one_line(source)}", show(shown), 1),
        Section("Question", question),
    ]
    reply = await ask(turn, policy, JOB, sections, Design, check=_problem, share=sections[:-1])
    return [_tidied(layout) for layout in reply.tables[:4] if layout.columns] if reply else None


def _documented(found: Sequence[Paragraph], hints: Sequence[str]) -> tuple[Field, ...]:
    """The documentation's columns, if most paragraphs call their values by those names."""
    meanings: dict[str, str] = {}
    for name, meaning in re.findall(r"(\w+)[*`]*:(.*)", "\n".join(hints)):
        meanings.setdefault(name, meaning)
    labels = {name: set(terms(name)) for name in meanings if terms(name)}
    texts = [set(terms(paragraph.text)) for paragraph in found if not paragraph.text.startswith("#")]
    named = [[name for name, label in labels.items() if label <= words] for words in texts]
    if sum(len(names) > 1 for names in named) < 0.75 * len(named):
        return ()
    counts = Counter(name for names in named for name in names)
    units = {name: leading_measure(meanings[name].lower().partition(" in ")[2]) for name in counts}
    return tuple(Field(name=name, unit=units[name]) for name, count in counts.items() if count > 1)


def _problem(reply: Design) -> str | None:
    for layout in reply.tables:
        if unknown := {snake(key) for key in layout.keys} - {snake(column.name) for column in layout.columns}:
            return f"the key {min(unknown)} must be among the columns too"
    return None


def _tidied(layout: Layout) -> Layout:
    columns = {snake(c.name).lower(): c.model_copy(update={"name": snake(c.name)}) for c in layout.columns}
    keys = tuple(dict.fromkeys(columns[snake(key).lower()].name for key in layout.keys))
    return Layout(name=snake(layout.name), columns=tuple(columns.values()), keys=keys)
