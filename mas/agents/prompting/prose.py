"""Prose that a model writes for a report: how it is asked for, shown and checked."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from mas.agents.base import Policy, Turn
from mas.agents.prompting.sections import Section, one_line, show_rows
from mas.agents.prompting.structured_reply import Reply, ask
from mas.messages.data import Row
from mas.messages.figures import BadReference, filled, is_numeric, resolve, unbacked
from mas.messages.reports import ReportFinding, Statement
from mas.messages.verdicts import Candidate
from mas.tools.effects import ReadRows
from mas.words import clip

R = TypeVar("R", bound=Reply)

FIGURES = """Never type a figure, in digits or in words such as "twice". Write {column} for a cell in the \
first row of the table that the text is about, and {column@3} for one in the third: code fills it in. \
{column:%} shows a fraction as a percentage, and {column:abs} drops the sign. Type units, years and labels \
yourself. Say what goes together with what, and never that one thing causes another."""
READ_ROWS = 400
_YEAR = re.compile(r"(?<![\d.,])(?:19|20)\d\d(?![\d%]|[.,]\d)")
_CODE = re.compile(r"\b[^\W\d_]\d\b|\bper 1(?:,?00|,?000|00,?000)\b(?![,.]?\d)")
_DATE = re.compile(r"\d{4}-(0[1-9]|1[0-2])-(\d\d)")
_MONTHS = "January February March April May June July August September October November December"
_SPELT = re.compile(
    r"(?i)\b(twice|thrice|(doubl|tripl|halv)(ed|es|ing)|(two|three|four|five|six|seven|eight|nine|ten|\w+ty"
    r"|hundred)[ -]?(times|fold|per ?cent|thirds|quarters|fifths))\b"
)


def uses_model(policy: Policy) -> bool:
    """Whether a model works on an investigation. It would have to be shown results, and follow a protocol."""
    return not (policy.model.absent or policy.private) and policy.strategy.solver == "tools"


async def rows_of(turn: Turn, result: Candidate) -> tuple[Row, ...]:
    return await turn.use(ReadRows(blob=result.blob, limit=READ_ROWS))


def fault_in(prose: str, result: Candidate, rows: Sequence[Row], limits: Iterable[str] = ()) -> str:
    """Why the prose cannot be released, or nothing. `limits` are texts whose numbers are no findings."""
    try:
        pieces = resolve(prose, result.columns, result.types, rows)
    except BadReference as error:
        return str(error)
    words = " ".join(piece for piece in pieces if isinstance(piece, str))
    labels = {*result.columns}
    for row in rows:
        labels |= {
            cell for cell, kind in zip(row, result.types, strict=True) if cell and not is_numeric(kind)
        }
    for month, day in _DATE.findall(" ".join([result.code, *labels])):
        name = _MONTHS.split()[int(month) - 1]
        labels |= {form for said in (name, name[:3]) for form in (f"{int(day)} {said}", f"{said} {int(day)}")}
    words = _unlabelled(words, labels)
    years = _YEAR.findall(" ".join([result.code, *labels, *(cell or "" for row in rows for cell in row)]))
    return typed_figure(_YEAR.sub(lambda year: "" if year[0] in years else year[0], words), limits)


def _unlabelled(words: str, labels: Iterable[str]) -> str:
    for label in sorted(labels, key=len, reverse=True):
        if not label.replace(".", "").isdecimal() and re.search(r"\d", label):
            words = re.sub(rf"(?<!\w){re.escape(label)}(?![\w%])", " ", words)
    return words


def typed_figure(words: str, limits: Iterable[str] = ()) -> str:
    """A number may be typed only as part of a name, such as Q3 or per 1,000, or where it was asked about."""
    limits = [_CODE.sub(" ", text) for text in limits]
    typed = [*unbacked(_CODE.sub(" ", words), limits), *(found[0] for found in _SPELT.findall(words))]
    return f'"{typed[0]}" is a typed figure; refer to a cell, or leave it out' if typed else ""


async def ask_for_prose(
    turn: Turn,
    policy: Policy,
    job: str,
    sections: Sequence[Section],
    kind: type[R],
    faults: Callable[[R], Iterable[str]],
) -> R | None:
    """The model has one chance to mend the faults. The caller leaves out each part that still has one."""
    drafts: list[R] = []

    def check(reply: R) -> str | None:
        drafts.append(reply)
        return "; ".join(filter(None, faults(reply))) if len(drafts) == 1 else None

    room = min(policy.model.scaled(4096), policy.model.window // 4)
    options = {} if policy.settings.max_tokens else {"max_tokens": room}
    await ask(turn, policy, f"{job}\n{FIGURES}", sections, kind, check=check, **options)
    return drafts[-1] if drafts else None


def text_of(statement: Statement, rows: Sequence[Row]) -> str:
    return one_line(filled(statement.text, statement.result.columns, statement.result.types, rows))


def show_finding(finding: ReportFinding, rows: Sequence[Row], tokens: int, *, code: bool = False) -> str:
    result = finding.result
    lines = [f"[{finding.id}] {one_line(finding.title)}", text_of(finding, rows)]
    lines += [f"Query: {one_line(clip(' '.join(result.code.split()), 1200))}"] if code else []
    lines += [show_rows(result.columns, [_short(row, result.types) for row in rows], result.rows, tokens)]
    lines += [f"Caveat: {one_line(caveat.text)}" for caveat in finding.caveats]
    return "\n".join(filter(None, lines))


def _short(row: Row, types: Sequence[str]) -> Row:
    def short(cell: str | None, kind: str) -> str | None:
        return f"{float(cell):.6g}" if cell and len(cell) > 9 and "." in cell and is_numeric(kind) else cell

    return tuple(map(short, row, types))
