"""A report as Markdown, in which a figure links to its table, where the cited cells are bold."""

import re
from collections.abc import Iterator, Mapping
from urllib.parse import quote

from mas.reports.evidence import Evidence
from mas.reports.outline import Outline, Passage, Section
from mas.reports.plot import printable

_ROWS = 30
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&#]|(?:^|(?<=^ ))[-+=](?![\w$])")
_NUMBERED = re.compile(r"^(\s?\d+)([.)])(?=\s|$)")
_LINKED = re.compile(r"[$@]|:(?=//)|(?<=www)\.", re.IGNORECASE)


def escaped(text: str) -> str:
    """On one line. GitHub and Jupyter find addresses and mathematics despite escapes, but not across tags."""
    text = _MARKUP.sub(r"\\\g<0>", re.sub(r"\s+", " ", printable(text)))
    text = _NUMBERED.sub(r"\1\\\2", text)
    text = re.sub(r"!$", r"\\!", text)  # before a link, it would make an image
    return _LINKED.sub(lambda sign: f"<span>&#{ord(sign[0])};</span>", text)


def _figure(text: str) -> str:
    """The link around an amount already keeps its dollar sign from pairing with another."""
    return text.replace("$", "\\$") if re.fullmatch(r"-?\$[\d,.]+", text) else escaped(text)


def prose(passage: Passage) -> str:
    link = passage.evidence and f"#table-{passage.evidence.number}"
    text = "".join(
        escaped(piece) if isinstance(piece, str) else f"[{_figure(piece.text)}]({link})"
        for piece in passage.pieces
    ).strip()
    if passage.unsupported:
        text = f"{f'~~{text}~~ ' if text else ''}**{escaped(passage.withdrawal).strip()}**"
    return f"**{passage.label}.** {text}" if passage.label else text


def fenced(code: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{language}\n{printable(code)}\n{fence}"


def table(evidence: Evidence) -> str:
    def cell(row: int, column: int) -> str:
        text = escaped(evidence.cell(row, column)).strip()
        return f"**{text}**" if text and (row, column) in evidence.cited else text

    rows, columns = evidence.first_rows(_ROWS), range(len(evidence.result.columns))
    lines = [
        ["Row", *map(escaped, evidence.headings)],
        ["--:", *("--:" if n in evidence.amounts else "---" for n in columns)],
        *([str(row + 1), *(cell(row, n) for n in columns)] for row in rows),
    ]
    text = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return text if len(rows) == evidence.result.rows else f"{text}\n\n{evidence.extent(len(rows))}."


def opening(outline: Outline) -> Iterator[str]:
    yield f"# {escaped(outline.title)}"
    for label, text in (("Question", outline.goal), ("Data", outline.source), ("Warning", outline.warning)):
        if text:
            yield f"**{label}:** {escaped(text)}"
    yield "## Conclusion"
    for sentence, finding in outline.conclusion:
        yield prose(sentence) + (f" (Finding {finding})" if finding else "")
    if outline.no_conclusion:
        yield outline.no_conclusion
    if outline.next_steps:
        yield "**Next steps**"
        yield "\n".join(f"- {escaped(step)}" for step in outline.next_steps)


def lead_in(section: Section) -> Iterator[str]:
    yield f"### {f'{section.number}. ' if section.number else ''}{escaped(section.title)}"
    if text := prose(section.passage):
        yield text


def closing(outline: Outline) -> Iterator[str]:
    yield "## How this was made"
    yield " ".join(outline.method)
    yield f"{escaped(outline.record)}. `mas replay` checks the run."


def markdown(outline: Outline, pictures: Mapping[int, str]) -> str:
    """`pictures` has the relative path of each finding's chart."""
    blocks = [*opening(outline), *_remarks(outline.caveats, None)]
    for title, sections in outline.parts:
        blocks.append(f"## {title}")
        for section in sections:
            blocks += lead_in(section)
            if plot := section.evidence.plot:
                blocks.append(f"![{escaped(plot.chart.title)}]({quote(pictures[section.number])})")
            blocks += [*_evidence(section.evidence), *_remarks(section.remarks, section.evidence)]
    return "\n\n".join([*blocks, *closing(outline)]) + "\n"


def _remarks(remarks: list[Passage], own: Evidence | None) -> Iterator[str]:
    for remark in remarks:
        yield f"> {prose(remark)}"
        if remark.evidence and remark.evidence is not own:
            yield from _evidence(remark.evidence)


def _evidence(evidence: Evidence) -> Iterator[str]:
    yield f"#### Table {evidence.number}"
    yield table(evidence)
    yield f"<details><summary>{evidence.code_name}</summary>"
    yield fenced(evidence.result.code, evidence.result.language)
    yield "</details>"
