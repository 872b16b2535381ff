"""Merges the analyses by code into one brief of citable findings."""

import re
from collections import Counter
from typing import Any

from mas.agents.base import Agent, Turn
from mas.agents.prompting.knowledge import show_correction, show_passage
from mas.agents.prompting.sections import (
    Section,
    brief_sections,
    bullets,
    one_line,
    show_join,
    show_match,
    show_rows,
    show_table,
    take,
)
from mas.agents.prompting.structured_reply import Reply, ask, opinion_of
from mas.memory.working import Slot
from mas.messages import payloads as p
from mas.messages.base import Role
from mas.messages.findings import Brief, Disagreement, Finding, Reading, Stop
from mas.tools.effects import AskModel, ReadRows

ROSTER = Slot("roster", p.Roster)
RESOLUTION = Slot("resolution", p.Resolution)
SCHEMA = Slot("schema", p.SchemaAnalysis)
DOMAIN = Slot("domain", p.DomainAnalysis)
DOCUMENTS = Slot("documents", p.DocumentAnalysis)
HEARD = Slot("heard", dict[str, str])
BRIEF = Slot("brief", Brief)

JOB = """The specialists may disagree about what the question means. Settle it from the findings. A quoted \
rule beats a guess; otherwise take the plainest reading that the tables support."""
_OPEN = re.compile(
    r"(?i)(why (did|has|have)|what (drove|caused|explains)|investigate|give (me )?an overview)\b"
)
"""For a team whose resolver does not ask the model."""
_EARLIER_ROWS = 50
_LETTERS = {
    "reading": "U",
    "table": "T",
    "join": "J",
    "value": "V",
    "rule": "R",
    "correction": "R",
    "passage": "D",
    "notice": "N",
    "remark": "A",
}


class Ruling(Reply):
    ruling: str
    """the reading to follow and why, in at most two sentences"""
    settled: bool = True
    """false if another reading remains as likely"""
    ask_back: str = ""
    """if not settled, one specific question for the person who asked, naming the readings to choose from"""


class Synthesizer(Agent):
    role = "synthesizer"
    tools = (AskModel, ReadRows)

    async def handle(self, turn: Turn) -> None:
        match turn.message.payload:
            case p.Shortcut(attempt=attempt, unaided=unaided):
                turn.send(p.Assignment(brief=turn.memory[BRIEF], plan=None, attempt=attempt, unaided=unaided))
                return
            case p.PlanRequest(decision=decision):
                turn.send(p.Briefing(brief=turn.memory[BRIEF], refusal=decision.reason))
                return
            case p.Investigate():
                turn.send(p.Inquiry(brief=turn.memory[BRIEF]))
                return
            case p.Roster() as roster:
                turn.memory[ROSTER] = roster
            case p.Resolution() as resolution:
                turn.memory[RESOLUTION] = resolution
            case p.SchemaAnalysis() as schema:
                turn.memory[SCHEMA] = schema
            case p.DomainAnalysis() as domain:
                turn.memory[DOMAIN] = domain
            case p.DocumentAnalysis() as documents:
                turn.memory[DOCUMENTS] = documents
            case _:
                self.unexpected(turn)
        heard = turn.memory[HEARD] = (turn.memory.get(HEARD) or {}) | {turn.message.sender: turn.message.id}
        if "explorer" in heard and heard.keys() >= set(turn.memory[ROSTER].specialists):
            await self._merge(turn, list(heard.values()))

    async def _merge(self, turn: Turn, causes: list[str]) -> None:
        roster, schema, domain = turn.memory[ROSTER], turn.memory[SCHEMA], turn.memory[DOMAIN]
        resolution, documents = turn.memory.get(RESOLUTION), turn.memory.get(DOCUMENTS)
        reading = resolution.reading if resolution else None
        disagreements = _disagreements(reading, schema, domain)
        serious = [d.detail for d in disagreements if d.meaningful]
        brief = Brief(
            question=roster.question,
            reading=reading,
            findings=(*_findings(roster, reading, schema, domain, documents), *await self._earlier(turn)),
            grounds=schema.grounds,
            corrections=domain.corrections,
            more_rules=domain.left_out,
            unread=roster.unread,
            missing=schema.missing,
            dialect=roster.dialect,
            interactive=roster.interactive,
            documents=tuple(take(map(one_line, documents.files), 300)) if documents else (),
            pictures=roster.pictures,
            gaps=documents.gaps if documents else (),
            pick=roster.previous.pick if roster.previous else None,
        )
        stop = _refusal(reading, schema) if roster.interactive and not brief.pick else None
        is_open, reply = self._is_open(roster, reading) and not brief.pick, None
        settled = stop or brief.pick or is_open
        if disagreements and self.policy.consults(conflict=bool(serious)) and not settled:
            sections = [
                *brief_sections(brief),
                Section("In dispute", bullets(d.detail for d in disagreements)),
            ]
            reply = await ask(turn, self.policy, JOB, sections, Ruling)
        if reply:
            ruling = Finding(id="S1", kind="ruling", by=self.role, text=reply.ruling)
            brief = brief.model_copy(update={"findings": (*brief.findings, ruling)})
        turn.memory[BRIEF] = brief
        own = opinion_of(self.policy, reply, *(() if reply and reply.settled else serious))
        if roster.interactive and reply and not reply.settled:
            stop = Stop(
                kind="ambiguous",
                text=reply.ask_back or f"{serious[0] if serious else reply.ruling} Which is it?",
            )
        understanding = p.Understanding(
            question=roster.question,
            filters=reading.filters if reading else (),
            assumption=reply.ruling if reply and serious else "",
            stop=stop,
            findings=tuple(finding.id for finding in brief.findings),
            opinions=(*(part.opinion for part in (resolution, schema, domain, documents) if part), own),
            disagreements=tuple(disagreements),
            corrections=domain.corrections,
            open=is_open,
        )
        turn.send(understanding, causes=causes)
        if self.policy.plans_first and not (stop or brief.pick or is_open):
            turn.send(p.Briefing(brief=brief), causes=causes)

    def _is_open(self, roster: p.Roster, reading: Reading | None) -> bool:
        """A program that asks expects a table, so only a person's question can turn out to be open."""
        if roster.investigate or not (roster.interactive and "investigator" in self.policy.team):
            return roster.investigate
        if reading and self.policy.deliberates:
            return reading.kind == "open"
        return bool(_OPEN.match(roster.question))

    async def _earlier(self, turn: Turn) -> list[Finding]:
        """The rows that a follow-up may point at."""
        last, model = turn.memory[ROSTER].previous, self.policy.model
        if last is None or self.policy.private:
            return []
        rows = await turn.use(ReadRows(blob=last.blob, limit=model.scaled(_EARLIER_ROWS)))
        text = show_rows(last.columns, rows, last.rows, min(model.window // 10, model.scaled(1200)))
        text += "".join(
            f"\nIts alternative [{n}] is the answer {one_line(condition)}."
            for n, condition in enumerate(last.alternatives, 1)
        )
        return [Finding(id="E1", kind="earlier", by=self.role, text=text)]


def _refusal(reading: Reading | None, schema: p.SchemaAnalysis) -> Stop | None:
    if reading and reading.restricted:
        return Stop(
            kind="restricted", text="That asks for restricted or system data, which is not available here."
        )
    if schema.missing and reading and (not reading.in_scope or schema.hopeless):
        return Stop(kind="unanswerable", text=f"The data cannot answer that. Missing: {schema.missing}")
    return None


def _findings(
    roster: p.Roster,
    reading: Reading | None,
    schema: p.SchemaAnalysis,
    domain: p.DomainAnalysis,
    documents: p.DocumentAnalysis | None,
) -> tuple[Finding, ...]:
    grounds = schema.grounds
    shown = {table.name for table in grounds.tables}
    bearing = (notice for notice in roster.notices if not notice.tables or shown.intersection(notice.tables))
    notices = take((one_line(notice.line) for notice in bearing), 500)
    if roster.pictures:
        notices.append(
            "The solver can have the images that these tables point to looked at, and gets a table of the "
            "findings. What an image shows is settled by that, and not by labels, which may be incomplete."
        )
    if roster.previous and roster.previous.sql:
        notices.append(
            f"In case the question follows up, the last answer came from: {one_line(roster.previous.sql)}"
        )
    readings = []
    if reading and reading.columns:
        readings.append(
            f"{reading.restated} Answer columns: {', '.join(reading.columns)}. Grain: {reading.grain}"
        )
    # A rule that is also a column's description is quoted with that column already.
    meanings = [column.meaning for table in grounds.tables for column in table.columns if column.meaning]
    rules = [r for r in domain.rules if not (r.about_field and any(r.text.endswith(m) for m in meanings))]
    groups: list[tuple[Any, Role, list[str]]] = [
        ("table", "schema", [show_table(table) for table in grounds.tables]),
        ("join", "schema", [*map(show_join, grounds.joins), *grounds.join_notes]),
        ("notice", "explorer", notices),
        (
            "notice",
            "document",
            take([*documents.remarks, *(g.detail for g in documents.gaps)], 600) if documents else [],
        ),
        ("passage", "document", list(documents.passages) if documents else []),
        (
            "correction",
            "domain",
            [show_correction(c) for c in domain.corrections if c.kind == "rule" or not c.gone],
        ),
        ("rule", "domain", [show_passage(rule) for rule in rules]),
        ("value", "schema", [show_match(match) for match in grounds.values]),
        ("reading", "resolver", readings),
        (
            "remark",
            "schema",
            [*schema.remarks, *([f"Not found: {schema.missing}"] if schema.missing else [])],
        ),
    ]
    about = {one_line(notice.line): notice.tables for notice in roster.notices}
    counts: Counter[str] = Counter()
    findings = []
    for kind, by, texts in groups:
        letter = _LETTERS[kind]
        for text in texts:
            counts[letter] += 1
            name = f"{letter}{counts[letter]}"
            findings.append(Finding(id=name, kind=kind, by=by, text=text, tables=about.get(text, ())))
    return tuple(findings)


def _disagreements(
    reading: Reading | None, schema: p.SchemaAnalysis, domain: p.DomainAnalysis
) -> list[Disagreement]:
    found = []
    if domain.departure:
        found.append(
            Disagreement(
                topic="interpretation",
                severity="high",
                between=("domain", "resolver"),
                detail=domain.departure,
            )
        )
    if reading and reading.rival_readings:
        found.append(
            Disagreement(
                topic="interpretation",
                severity="high",
                between=("resolver",),
                detail=f"The question might also mean: {'; '.join(reading.rival_readings)}",
            )
        )
    if reading and reading.in_scope == bool(schema.missing):
        detail = f"No table holds: {schema.missing}" if schema.missing else "The question seems out of scope."
        found.append(
            Disagreement(topic="scope", severity="medium", between=("resolver", "schema"), detail=detail)
        )
    places = Counter(match.phrase for match in schema.grounds.values if match.exact)
    for phrase in (phrase for phrase, count in places.items() if count > 1):
        detail = f'"{phrase}" occurs in {places[phrase]} columns.'
        found.append(Disagreement(topic="value", severity="low", between=("schema",), detail=detail))
    return found
