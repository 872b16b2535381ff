"""Having the model quote the cells in a few paragraphs, and checking each quote against the text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from string import ascii_letters
from typing import Literal, NamedTuple
from unicodedata import normalize

from mas.agents.base import Policy, Turn
from mas.agents.document.passages import Paragraph, show
from mas.agents.document.quoted_values import MINUS, value_of
from mas.agents.document.table_design import Field, Layout, snake
from mas.agents.document.units import leading_measure
from mas.agents.prompting.sections import Section, bullets, one_line
from mas.agents.prompting.structured_reply import Reply, insist
from mas.messages.documents import QuotedCell
from mas.tools.effects import ToolFailure
from mas.words import clip

JOB = """Copy every record's cells out of the numbered paragraphs. Code checks each quote against its \
paragraph, converts units, and merges what different paragraphs say of one record. Leave out a column that a \
paragraph does not mention. Where one paragraph gives a wrong value and the right one, give the right one \
alone. An estimate or guess beside a missing value is no value."""
Status = Literal["stated", "corrected", "missing"]


class Quote(Reply):
    column: str
    quote: str = ""
    """the value's own characters, copied exactly, with its unit if it has one, and no other word or
    quotation mark"""
    value: str = ""
    """empty, except for a category, a number in words (in digits, without the unit) or a date that is not
    in ISO form (in ISO)"""
    status: Status = "stated"
    """corrected if it replaces another value or an earlier absence; missing if the text says that there is
    none, and then quote those words"""


class Mention(Reply):
    paragraph: int
    key: tuple[str, ...] = ()
    """the value of each key column, copied exactly, without the words or signs that introduce it;
    it may come from an earlier paragraph"""
    cells: tuple[Quote, ...] = ()
    """the other columns"""


class Mentions(Reply):
    records: tuple[Mention, ...]
    """one for each record in each paragraph; empty if there is none"""


class Claim(NamedTuple):
    paragraph: int
    record: tuple[str, ...]
    column: str
    status: Status
    evidence: QuotedCell


class Problem(NamedTuple):
    paragraph: int
    detail: str


@dataclass
class Harvest:
    claims: list[Claim] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    unread: list[int] = field(default_factory=list)
    cause: str = ""

    def add(self, other: "Harvest") -> None:
        self.claims += other.claims
        self.problems += other.problems
        self.unread += other.unread
        self.cause = self.cause or other.cause


@dataclass(frozen=True)
class Harvester:
    turn: Turn
    policy: Policy
    source: str
    layout: Layout
    everything: Sequence[Paragraph]

    async def read(
        self, chunk: Sequence[Paragraph], problems: Sequence[Problem] = (), splits: int = 2
    ) -> Harvest:
        """A chunk whose reply is unusable, most often because it is too long, is read again in halves."""
        numbers = {paragraph.number for paragraph in chunk}
        before = self.everything[max(0, chunk[0].number - 2) : chunk[0].number - 1]
        notes = [
            f"[{problem.paragraph}] {problem.detail}" for problem in problems if problem.paragraph in numbers
        ]
        sections = [
            Section(
                f"Columns of {self.layout.name}, from {one_line(self.source)}",
                bullets(map(self._describe, self.layout.columns)),
            ),
            Section(
                "The paragraph before, only to show which record is meant",
                "".join(f"> {one_line(p.text[:600])}" for p in before),
                1,
            ),
            Section("Paragraphs", show(chunk)),
            Section("What went wrong when these were read before", bullets(notes), 1),
        ]
        room = self.policy.settings.max_tokens or min(
            self.policy.model.scaled(4096), self.policy.model.window // 3
        )
        try:
            reply = await insist(
                self.turn, self.policy, JOB, sections, Mentions, repairs=0, max_tokens=room, share=sections
            )
        except ToolFailure as failure:
            if failure.kind == "budget" or not splits or len(chunk) == 1:
                return Harvest(unread=sorted(numbers), cause=failure.message)
            halves = chunk[: len(chunk) // 2], chunk[len(chunk) // 2 :]
            first, second = await self.turn.together(self.read(half, problems, splits - 1) for half in halves)
            first.add(second)
            return first
        harvest = Harvest()
        for position, mention in enumerate(reply.records):
            self.check(mention, position, chunk, harvest)
        return harvest

    def _describe(self, column: Field) -> str:
        about = [
            column.type,
            *(["key"] if column.name in self.layout.keys else []),
            *filter(None, [column.unit]),
        ]
        return one_line(
            f"{column.name} ({', '.join(about)})" + (f": {column.meaning}" if column.meaning else "")
        )

    def check(self, mention: Mention, position: int, chunk: Sequence[Paragraph], harvest: Harvest) -> None:
        columns = {column.name.lower(): column for column in self.layout.columns}
        cells = [
            (columns[name], cell) for cell in mention.cells if (name := snake(cell.column).lower()) in columns
        ]
        given = {column.name: cell.quote for column, cell in cells} | dict(
            zip(self.layout.keys, mention.key, strict=False)
        )
        named = [p for p in chunk if p.number == mention.paragraph]
        keys = [given.get(key, "") for key in self.layout.keys]
        home = next((p for p in (*named, *chunk) if named or all(_find(key, [p]) for key in keys)), chunk[0])
        # A record is often named once, in a heading or an earlier paragraph, and then spoken of as "it".
        nearby = self.everything[max(0, home.number - 12) : home.number][::-1]
        try:
            identity = [
                (key, _evidence(columns[key.lower()], Quote(column=key, quote=text), nearby))
                for key, text in zip(self.layout.keys, keys, strict=True)
            ]
        except ValueError as error:
            harvest.problems.append(Problem(home.number, f"key {error}"))
            return
        record = tuple(
            " ".join(normalize("NFKC", cell.value or "").casefold().split()) for _, cell in identity
        ) or (f"{home.number} {position}",)
        harvest.claims += [Claim(home.number, record, key, "stated", cell) for key, cell in identity]
        after = identity[0][1].end - home.start if identity else 0
        for column, cell in cells:
            if column.name not in self.layout.keys and (cell.quote.strip() or cell.status == "missing"):
                try:
                    evidence = _evidence(column, cell, [home], after)
                except ValueError as error:
                    harvest.problems.append(Problem(home.number, str(error)))
                else:
                    harvest.claims.append(Claim(home.number, record, column.name, cell.status, evidence))


def _evidence(
    column: Field, cell: Quote, places: Sequence[Paragraph], after: int | None = None
) -> QuotedCell:
    """`after` is where the record's key ends, and None for the key itself."""
    found = _find(cell.quote, places, after or 0, column.name)
    try:
        if not found:
            raise ValueError(
                "it is not in the paragraph" if cell.quote.strip() else "quote the words that say so"
            )
        start, quote = found
        if cell.status == "missing":
            return QuotedCell(value=None, start=start, end=start + len(quote), quote=quote)
        if column.type == "number" and after is not None:
            start, quote = _widened(places[0], start, quote)
        value = value_of(" ".join(quote.split()), cell.value.strip(), column.type, column.unit)
    except (ValueError, ArithmeticError) as error:
        raise ValueError(f'{column.name}, "{clip(one_line(cell.quote), 80)}": {error}') from None
    return QuotedCell(value=value, start=start, end=start + len(quote), quote=quote)


def _widened(place: Paragraph, start: int, quote: str) -> tuple[int, str]:
    """With the sign, scale and unit that stand beside the number, which a model may leave out."""
    begin = start - place.start
    end = begin + len(quote)
    sign = re.search(f"(?:{MINUS}|[$€£¥])$", place.text[:begin]) if quote[0].isdigit() else None
    begin = sign.start() if sign else begin
    return place.start + begin, place.text[begin:end] + leading_measure(place.text[end : end + 40])


def _find(
    quote: str, places: Sequence[Paragraph], after: int = 0, column: str = ""
) -> tuple[int, str] | None:
    """The quote as whole words or a whole number. Of several, the one in a sentence that names the column."""
    if not (quote := quote.strip()):
        return None
    left = "(?<![A-Za-z])" if quote[0] in ascii_letters else ""
    right = "(?![A-Za-z])" if quote[-1] in ascii_letters else ""
    left = r"(?<!\d)(?<!\d[.,])" if quote[0].isdigit() else left
    right = r"(?![.,]?\d)" if quote[-1].isdigit() else right
    pattern = re.compile(left + r"\s+".join(map(re.escape, quote.split())) + right, re.IGNORECASE)
    label = column.replace("_", " ").lower()

    def rank(match: re.Match[str]) -> tuple[bool, bool, bool]:
        text = match.string
        sentence = text[max(text.rfind(". ", 0, match.start()), 0) : f"{text}. ".find(". ", match.end())]
        return match[0] != quote, match.start() < after, label not in sentence.lower()

    for place in places:
        if match := min(pattern.finditer(place.text), key=rank, default=None):
            return place.start + match.start(), match[0]
    return None
