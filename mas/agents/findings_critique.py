"""The result critic's part in an investigation: it tries to break the findings, by queries of its own."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from mas.agents.base import Policy, Turn
from mas.agents.prompting.prose import ask_for_prose, fault_in, rows_of, show_finding, uses_model
from mas.agents.prompting.sections import Section, brief_sections, one_line
from mas.agents.prompting.structured_reply import Reply, ask
from mas.messages import payloads as p
from mas.messages.data import Row
from mas.messages.figures import escaped
from mas.messages.reports import Challenge, ReportFinding, Rewording
from mas.messages.verdicts import Candidate
from mas.tools.effects import RunSql, ToolFailure

HEADLINES = 5
_MOST_TESTS = 8
TESTING = f"""Try to break the findings, above all the first {HEADLINES}. For each of those, write the query \
most likely to overturn it: the same comparison within a third variable that could account for it, the rows \
behind a small group, an incomplete period, or a defect such as repeated rows or missing values."""
JUDGING = """Judge each finding by your test of it. Most hold. Also read every finding against its own \
table: reword one that claims more than the table shows, or a cause."""


class Test(Reply):
    finding: str
    """its id"""
    doubt: str
    """in a few words"""
    sql: str
    """gives one small table, with the number of rows behind each mean or share"""


class Tests(Reply):
    tests: tuple[Test, ...]
    """up to 8"""


class Judgement(Reply):
    test: str
    """its id, such as T1"""
    outcome: Literal["held", "weakened", "broken"]
    """weakened: true, but the reader must know this. broken: false or misleading, so it is withdrawn"""
    text: str
    """one sentence for the reader on what was tried and seen, with references to the test's table"""


class Rewrite(Reply):
    finding: str
    title: str
    """with no figure and no reference"""
    text: str
    """with references to the finding's table"""


class Judgements(Reply):
    judgements: tuple[Judgement, ...] = ()
    rewordings: tuple[Rewrite, ...] = ()
    """usually none"""


class _Shown(NamedTuple):
    finding: ReportFinding
    rows: tuple[Row, ...]


async def review(turn: Turn, policy: Policy, work: p.FindingsProposal) -> p.FindingsReview:
    if not (work.findings and policy.deliberates and uses_model(policy)):
        return p.FindingsReview()
    tables = await turn.together(rows_of(turn, finding.result) for finding in work.findings)
    findings = {f.id: _Shown(f, rows) for f, rows in zip(work.findings, tables, strict=True)}
    room = policy.model.scaled(400)
    shown = "\n\n".join(show_finding(*each, room, code=True) for each in findings.values())
    sections = [*brief_sections(work.brief, reading=False), Section("Findings", shown, 1)]
    planned = await ask(turn, policy, TESTING, sections, Tests)
    if planned is None:
        return p.FindingsReview(shortfall="The critic could not test the findings.")
    wanted = [test for test in planned.tests if test.finding in findings][:_MOST_TESTS]
    ran = await turn.together(_run(turn, f"T{n}", test) for n, test in enumerate(wanted, 1))
    tests = {each.finding.id: each for each in ran if each}
    about = {f"T{n}": test.finding for n, test in enumerate(wanted, 1)}
    sections += [Section("Your tests", "\n\n".join(show_finding(*t, room) for t in tests.values()), 1)]
    goal = work.brief.question
    verdict = await ask_for_prose(
        turn, policy, JUDGING, sections, Judgements, lambda reply: _faults(reply, findings, tests, goal)
    )
    if verdict is None:
        return p.FindingsReview(shortfall="The critic gave no verdict on the findings.")
    challenges: dict[str, tuple[Challenge, ...]] = {}
    for judged in verdict.judgements:
        if test := tests.get(judged.test):
            # A verdict stands though its words cannot be released: the reader still gets its table.
            text = "" if _fault(judged.text, test, goal) else judged.text
            if text or judged.outcome != "held":
                text = text or "A test of the critic's speaks against it."
                challenge = Challenge(outcome=judged.outcome, text=text, result=test.finding.result)
                challenges[about[judged.test]] = (*challenges.get(about[judged.test], ()), challenge)
    rewordings = {
        new.finding: Rewording(title=new.title.strip().rstrip("."), text=new.text)
        for new in verdict.rewordings
        if not _fault(_whole(new), findings.get(new.finding), goal)
    }
    return p.FindingsReview(challenges=challenges, rewordings=rewordings)


async def _run(turn: Turn, name: str, test: Test) -> _Shown | None:
    try:
        result = await turn.use(RunSql(sql=test.sql, keep=True, mend=True))
    except ToolFailure:
        return None
    if not result.sources:  # figures that were typed into a query are no evidence
        return None
    kept, title = Candidate.of(result), f"Of {test.finding}: {one_line(test.doubt)}"
    return _Shown(ReportFinding(id=name, title=title, text="", result=kept), await rows_of(turn, kept))


def _whole(new: Rewrite) -> str:
    return f"{escaped(new.title)}\n{new.text}" if new.title.strip() and new.text.strip() else ""


def _fault(prose: str, about: _Shown | None, goal: str) -> str:
    if about is None:
        return "nothing that ran has this id"
    if not prose.strip():
        return "it is empty"
    return fault_in(prose, about.finding.result, about.rows, [goal, *about.finding.limits])


def _faults(
    reply: Judgements, findings: Mapping[str, _Shown], tests: Mapping[str, _Shown], goal: str
) -> Iterator[str]:
    for judged in reply.judgements:
        if fault := _fault(judged.text, tests.get(judged.test), goal):
            yield f"on {judged.test}, {fault}"
    for new in reply.rewordings:
        if fault := _fault(_whole(new), findings.get(new.finding), goal):
            yield f"on {new.finding}, {fault}"
