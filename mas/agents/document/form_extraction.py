"""Extraction for a model that cannot keep to a JSON protocol: it fills in a form for each paragraph.

Where the server takes a grammar, the model can write nothing but stretches of that paragraph.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from mas.agents.document.passages import Paragraph
from mas.agents.document.quote_cells import Harvest, Harvester, Mention, Quote
from mas.agents.document.table_design import Field
from mas.agents.document.units import leading_measure
from mas.agents.prompting.sections import Section, one_line
from mas.agents.prompting.structured_reply import complete
from mas.tools.effects import ToolFailure
from mas.tools.model import Chat
from mas.words import terms

Form = dict[str, str]
"""What was quoted for each column."""

SYSTEM = (
    "Copy the value of each field from the text. Where the text gives a wrong value and the right one, "
    "copy the right one. Where it has no value, or only a guess, write none."
)
_LESSONS = (
    (
        'Text: We began with horse number 7, "Old Bess". Her breed was down as Shire, which the vet changed '
        "to Suffolk Punch. It rained for 2 days. She has a weight of 910.\n"
        "Fields: horse number, horse name, breed, weight",
        "horse number: 7\nhorse name: Old Bess\nbreed: Suffolk Punch\nweight: 910",
    ),
    (
        "Text: Then came the farm Elm Hollow. Nobody knows its county, though Kent has been suggested. "
        "Its acres come to 45.5 rather than the 60 on the map. The gate has 5 bars.\n"
        "Fields: farm, county, acres",
        "farm: Elm Hollow\ncounty: none\nacres: 45.5",
    ),
    (
        'Text: Stall B-12 is next. The owner showed as "Ann Lee" by mistake; it is really "Tom de Wit". '
        "We have no rent for it. One list says 4 for the doors, but 1 is right.\n"
        "Fields: stall, owner, rent, doors",
        "stall: B-12\nowner: Tom de Wit\nrent: none\ndoors: 1",
    ),
)
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_WORD = re.compile(r"\s*(?:[A-Za-zÀ-ɏ\d]+|\S)")
_MOST = 0.8


async def read(harvester: Harvester) -> tuple[Harvester, Harvest]:
    """The harvester comes back with the key and the types that the forms point to."""
    asked = _fields(harvester.everything, harvester.layout.columns)
    harvest, forms = Harvest(), dict[Paragraph, Form]()

    async def fill(paragraph: Paragraph) -> None:
        try:
            forms[paragraph] = await _fill(harvester, paragraph, asked[paragraph])
        except ToolFailure as failure:
            harvest.add(Harvest(unread=[paragraph.number], cause=failure.message))

    await harvester.turn.together(map(fill, asked))
    forms = {paragraph: form for paragraph, form in sorted(forms.items()) if form}
    keys = _keys(list(forms.values()), harvester.layout.keys)
    settled = {"keys": keys, "columns": tuple(_typed(c, forms) for c in harvester.layout.columns)}
    harvester = replace(harvester, layout=harvester.layout.model_copy(update=settled))
    for paragraph, form in forms.items():
        cells = tuple(Quote(column=column, quote=quote) for column, quote in form.items())
        harvester.check(Mention(paragraph=paragraph.number, cells=cells), 0, [paragraph], harvest)
    return harvester, harvest


def _fields(everything: Sequence[Paragraph], columns: Sequence[Field]) -> dict[Paragraph, list[Field]]:
    """A small model fills in whatever it is shown. So a column that one section keeps naming is not asked
    for in a section that never does."""
    sections: defaultdict[str, list[Paragraph]] = defaultdict(list)
    for paragraph in everything:
        if not paragraph.text.startswith("#"):
            sections[paragraph.heading].append(paragraph)
    words = {paragraph: set(terms(paragraph.text)) for found in sections.values() for paragraph in found}
    asked: defaultdict[Paragraph, list[Field]] = defaultdict(list)
    for column in columns:
        label = set(terms(column.name))
        naming = {name: sum(label <= words[p] for p in found) for name, found in sections.items()}
        at_home = any(count > max(1, len(sections[name]) / 2) for name, count in naming.items())
        for paragraph in words:
            if naming[paragraph.heading] or not at_home:
                asked[paragraph].append(column)

    def place(paragraph: Paragraph, column: Field) -> int:
        return f"{paragraph.text} {_label(column)}".lower().find(_label(column).lower())

    return {p: sorted(asked[p], key=lambda column: place(p, column)) for p in sorted(asked)}


async def _fill(harvester: Harvester, paragraph: Paragraph, columns: Sequence[Field]) -> Form:
    text = " ".join(paragraph.text.split())
    said = await complete(
        harvester.turn,
        harvester.policy,
        SYSTEM,
        [Section("", f"Text: {one_line(text)}\nFields: {', '.join(map(_label, columns))}")],
        examples=[
            c for q, a in _LESSONS for c in (Chat(role="user", content=q), Chat(role="assistant", content=a))
        ],
        max_tokens=40 * len(columns),
        grammar=grammar(text, columns),
        reply_name=harvester.policy.role,
    )
    lines = said.text.splitlines()
    given = {label.strip().lower(): quote.strip() for label, _, quote in (x.partition(":") for x in lines)}
    if not any(_label(column).lower() in given for column in columns):
        raise ToolFailure("model", "the model did not fill in the form")
    quotes = {column.name: given.get(_label(column).lower(), "") for column in columns}
    return {column: quote for column, quote in quotes.items() if quote.lower() not in ("", "none")}


def grammar(text: str, columns: Sequence[Field]) -> str:
    """GBNF for one line a column, whose value is `none` or whole words out of `text`."""

    def spelt(piece: str) -> str:
        return json.dumps(piece, ensure_ascii=False)

    words = _WORD.findall(text)
    numbers = [n[0] + leading_measure(text[n.end() : n.end() + 40]) for n in _NUMBER.finditer(text)]
    lines = [f"{spelt(f'{_label(c)}: ')} {'number' if c.type == 'number' else 'words'}" for c in columns]
    starts = [f"{spelt(word.strip())} w{n + 1}" for n, word in enumerate(words) if word[-1].isalnum()]
    rules = {
        "root": r' "\n" '.join(lines),
        "number": " | ".join(map(spelt, dict.fromkeys(["none", *numbers]))),
        "words": " | ".join(['"none"', *starts]),
        **{f"w{n}": f"({spelt(word)} w{n + 1})?" for n, word in enumerate(words)},
        f"w{len(words)}": '""',
    }
    return "".join(f"{name} ::= {body}\n" for name, body in rules.items())


def _keys(forms: Sequence[Form], named: Sequence[str]) -> tuple[str, ...]:
    """The column by which the most forms complete each other. Where merging would lose values, none."""
    completed = {}
    for column in dict.fromkeys([*named, *(column for form in forms for column in form)]):
        records: defaultdict[str, Form] = defaultdict(dict)
        keyed, gains, clashes = [form for form in forms if column in form], 0, 0
        for form in keyed:
            if (record := records[form[column]]) and len(form) > 1:
                adds = form.keys() - record.keys() and all(record.get(c, q) == q for c, q in form.items())
                gains, clashes = gains + bool(adds), clashes + (not adds)
            record |= form
        if len(keyed) > _MOST * len(forms) and clashes <= (1 - _MOST) * gains:
            completed[column] = gains
    return (max(completed, key=completed.__getitem__),) if completed else ()


def _typed(column: Field, forms: dict[Paragraph, Form]) -> Field:
    """A column of numbers is kept in the unit that most of them have, unless a real one was named."""
    quotes = [(p.text, form[column.name]) for p, form in forms.items() if column.name in form]
    units: Counter[str] = Counter()
    for text, quote in quotes:
        if (number := _NUMBER.match(quote)) and quote in text:
            unit = leading_measure(text.partition(quote)[2] if quote == number[0] else quote[number.end() :])
            units[unit.strip()] += quote in (number[0], number[0] + unit)
    # A stray word among numbers is the model's slip, but something like K1A0B1 shows that they are codes.
    coded = units.total() < sum(bool(_NUMBER.search(quote)) for _, quote in quotes)
    if column.type != "number" and (coded or units.total() <= _MOST * len(quotes)):
        return column.model_copy(update={"type": "text", "unit": ""})
    usual = max(units, key=units.__getitem__, default="")
    return column.model_copy(update={"type": "number", "unit": leading_measure(column.unit) or usual})


def _label(column: Field) -> str:
    return column.name.replace("_", " ")
