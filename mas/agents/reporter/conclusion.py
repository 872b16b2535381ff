"""The opening of a report, written from the findings that were released."""

from collections.abc import Iterator, Mapping

from mas.agents.base import Policy, Turn
from mas.agents.prompting.prose import (
    ask_for_prose,
    fault_in,
    rows_of,
    show_finding,
    text_of,
    typed_figure,
    uses_model,
)
from mas.agents.prompting.sections import Section, bullets
from mas.agents.prompting.structured_reply import Reply
from mas.messages import payloads as p
from mas.messages.data import Row
from mas.messages.reports import Report, ReportFinding, Sentence

CONCLUDING = """Write the opening of this report for a director who reads nothing else, in the language of \
the goal. Answer the goal directly. Claim nothing that the findings do not, and keep what weakens them."""
NOTHING = "Nothing stands out from chance in this data."
_Rows = Mapping[str, tuple[Row, ...]]


class Line(Reply):
    finding: str
    """the id of the finding that it rests on, to whose table its references are"""
    text: str


class Opening(Reply):
    title: str
    """the main message in at most twelve words, with no figure and no reference"""
    conclusion: tuple[Line, ...]
    """two to five sentences"""
    next_steps: tuple[str, ...] = ()
    """up to three things to do or to check, with no figure and no reference"""


async def conclude(turn: Turn, policy: Policy, report: Report) -> p.Summary:
    results = {statement.result.blob: statement.result for statement in report.statements()}
    rows = dict(zip(results, await turn.together(rows_of(turn, r) for r in results.values()), strict=True))
    if report.findings and report.by_model and uses_model(policy):
        report = await _opened(turn, policy, report, rows)
    text = " ".join(
        text_of(sentence, rows[sentence.result.blob])
        for sentence in report.conclusion
        if not sentence.unsupported
    )
    return p.Summary(text=text or (report.title if report.findings else NOTHING), report=report)


async def _opened(turn: Turn, policy: Policy, report: Report, rows: _Rows) -> Report:
    findings = {finding.id: finding for finding in report.findings}

    def fault(line: Line) -> str:
        if not (finding := findings.get(line.finding)):
            return f"there is no finding {line.finding}"
        return fault_in(line.text, finding.result, rows[finding.result.blob], [report.goal, *finding.limits])

    def plain_fault(words: str) -> str:
        if "{" in words:
            return "only the conclusion can hold a reference"
        first = (fault_in(words, f.result, rows[f.result.blob], [report.goal]) for f in report.findings)
        return typed_figure(words) if all(first) else ""

    def faults(reply: Opening) -> Iterator[str]:
        yield from map(fault, reply.conclusion)
        yield from map(plain_fault, (reply.title, *reply.next_steps))

    sections = [
        Section("Goal", report.goal or "An overview of the data."),
        Section("Findings", "\n\n".join(_show(finding, rows) for finding in report.findings), 1),
        Section("Caveats", bullets(caveat.text for caveat in report.caveats), 2),
    ]
    if not (reply := await ask_for_prose(turn, policy, CONCLUDING, sections, Opening, faults)):
        return report
    conclusion = tuple(
        Sentence(text=line.text.strip(), result=findings[line.finding].result, finding=line.finding)
        for line in reply.conclusion
        if line.text.strip() and not fault(line)
    )
    title = "" if plain_fault(reply.title) else reply.title.strip().rstrip(".")
    return report.model_copy(
        update={
            "title": title or report.title,
            "conclusion": conclusion or report.conclusion,
            "next_steps": tuple(step for step in reply.next_steps[:3] if step and not plain_fault(step)),
        }
    )


def _show(finding: ReportFinding, rows: _Rows) -> str:
    tests = [f"Tested, and {c.outcome}: {text_of(c, rows[c.result.blob])}" for c in finding.challenges]
    return "\n".join([show_finding(finding, rows[finding.result.blob], 400), *tests])
