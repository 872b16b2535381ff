"""What the coordinator knows of a task, and what the evidence says of each candidate."""

from pydantic import BaseModel, ConfigDict

from mas.agents.verifier.checks import NO_SOURCE
from mas.messages import payloads as p
from mas.messages.caveats import Caveat
from mas.messages.documents import Gap
from mas.messages.findings import Disagreement, Exchange, Opinion
from mas.messages.verdicts import Candidate, CheckReport, Scrutiny, Synthesis


class Entry(BaseModel):
    """One submission, or an attempt's failure to make one."""

    model_config = ConfigDict(defer_build=True)

    attempt: int
    candidate: Candidate | None
    cause: str
    gaps: tuple[Gap, ...] = ()
    opinions: tuple[Opinion, ...]
    caveats: tuple[Caveat, ...] = ()
    report: CheckReport | None = None
    scrutiny: Scrutiny = "code"
    repeated: bool = False
    """Sent back, and submitted again unchanged."""
    reply: str = ""
    """The solver's answer to the objections."""

    @property
    def missing(self) -> list[str]:
        """Missing evidence, which no retry can mend and no one can overrule."""
        return [gap.detail for gap in self.gaps if gap.blocking]

    @property
    def barriers(self) -> list[str]:
        found = [
            self.cause,
            NO_SOURCE if self.typed_in else "",
            *self.missing,
            *(self.report.barriers if self.report else ()),
        ]
        return list(dict.fromkeys(filter(None, found)))

    @property
    def defects(self) -> list[str]:
        return self.report.defects if self.report else []

    @property
    def typed_in(self) -> bool:
        return self.candidate is not None and not self.candidate.sources

    def fails(self, check: str) -> bool:
        return self.report is not None and any(c.name == check and c.blocking for c in self.report.checks)


class Progress(BaseModel):
    model_config = ConfigDict(defer_build=True)

    question: str
    interactive: bool = False
    chart_request: str = ""
    earlier: tuple[Exchange, ...] = ()
    understanding: p.Understanding | None = None
    plan: p.PlanReport | None = None
    plan_verdict: p.PlanVerdict | None = None
    replans: int = 0
    attempts: int = 0
    first_attempt: int = 1
    """The first one on the present plan."""
    running: list[int] = []
    entries: list[Entry] = []
    causes: list[str] = []
    """The messages heard since the last decision."""

    @property
    def picked(self) -> bool:
        return any(exchange.pick for exchange in self.earlier)

    def latest(self) -> list[Entry]:
        """Each attempt's last word."""
        return list(
            {entry.attempt: entry for entry in sorted(self.entries, key=lambda e: e.attempt)}.values()
        )

    def votes(self, entry: Entry) -> int:
        own = entry.candidate
        return sum(bool(own and e.candidate and own.agrees_with(e.candidate)) for e in self.latest())

    def dissenters(self, chosen: Entry) -> list[Entry]:
        """The attempts that say something else, and against which no more stands than against the chosen."""
        return [
            entry
            for entry in self.latest()
            if entry.candidate and chosen.candidate and not entry.candidate.says_the_same(chosen.candidate)
            if entry.attempt != chosen.attempt
            and not entry.typed_in
            and len(entry.barriers) <= len(chosen.barriers)
        ]

    def ranked(self) -> list[Entry]:
        """Candidates, best first. Earlier ones stay in the running, so a retry cannot lose a better one."""

        def merit(position: int) -> tuple[int, ...]:
            entry = self.entries[position]
            rows = entry.candidate.rows if entry.candidate else 0
            doubts = len(entry.report.doubts) if entry.report else 99
            sound = (
                not entry.typed_in,
                not entry.barriers,
                rows > 0,
                not entry.fails("output_schema"),
            )
            return (
                *sound,
                self.votes(entry),
                -len(entry.barriers),
                -len(entry.defects),
                -doubts,
                -entry.attempt,
                position,
            )

        positions = [position for position, entry in enumerate(self.entries) if entry.candidate]
        return [self.entries[position] for position in sorted(positions, key=merit, reverse=True)]

    def disagreements(self, chosen: Entry) -> list[Disagreement]:
        found = list(self.understanding.disagreements) if self.understanding else []
        results = {entry.candidate.signature for entry in self.latest() if entry.candidate}
        if len(results) > 1:
            detail = f"The attempts reached {len(results)} different results."
            found.append(
                Disagreement(topic="result", severity="medium", between=("executor",), detail=detail)
            )
        for concern in chosen.report.concerns if chosen.report else ():
            found.append(
                Disagreement(
                    topic="interpretation" if concern.topic in ("reading", "rule", "plan") else "action",
                    severity="high" if concern.blocking else "low",
                    between=(concern.by, "executor"),
                    detail=concern.summary,
                )
            )
        return found

    def synthesis(self, chosen: Entry, *, high_risk: bool) -> Synthesis:
        planning = [source.opinion for source in (self.plan, self.plan_verdict) if source]
        return Synthesis(
            attempts=self.attempts,
            agreeing=self.votes(chosen),
            opinions=(
                *(self.understanding.opinions if self.understanding else ()),
                *planning,
                *chosen.opinions,
            ),
            disagreements=tuple(self.disagreements(chosen)),
            high_risk=high_risk,
        )
