"""What the coordinator knows of a task, and what the evidence says of each candidate."""

from statistics import fmean

from pydantic import BaseModel, ConfigDict

from mas.agents.verifier.checks import NO_SOURCE
from mas.messages import payloads as p
from mas.messages.caveats import Caveat
from mas.messages.documents import Gap
from mas.messages.findings import Disagreement, Opinion
from mas.messages.verdicts import Candidate, CheckReport, Confidence, Synthesis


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
    repeated: bool = False
    """Sent back, and submitted again unchanged."""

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
    def typed_in(self) -> bool:
        return self.candidate is not None and not self.candidate.sources

    def fails(self, check: str) -> bool:
        return self.report is not None and any(c.name == check and c.blocking for c in self.report.checks)


class Progress(BaseModel):
    model_config = ConfigDict(defer_build=True)

    question: str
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

    def latest(self) -> list[Entry]:
        """Each attempt's last word."""
        return list(
            {entry.attempt: entry for entry in sorted(self.entries, key=lambda e: e.attempt)}.values()
        )

    def votes(self, entry: Entry) -> int:
        own = entry.candidate
        return sum(bool(own and e.candidate and own.agrees_with(e.candidate)) for e in self.latest())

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
            return *sound, self.votes(entry), -len(entry.barriers), -doubts, -entry.attempt, position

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

    def confidence(self, chosen: Entry) -> Confidence:
        """Rests on agreement and checks. What a model says of itself plays no part."""
        cost = {"low": 0.97, "medium": 0.85, "high": 0.75}
        understanding = 1.0
        for disagreement in self.understanding.disagreements if self.understanding else ():
            understanding *= cost[disagreement.severity]
        planning = (0.5 + self.plan.support / 2 if self.plan else 0.8) * 0.9**self.replans
        planning *= 0.7 if self.plan_verdict and self.plan_verdict.report.barriers else 1
        execution = (self.votes(chosen) + 0.5) / (self.attempts + 1)
        verification = 0.6
        if chosen.report:
            verification = fmean(check.passed for check in chosen.report.checks) * 0.9 ** len(
                chosen.report.concerns
            )
        verification *= 0.5 ** min(2, len(chosen.barriers))
        overall = (understanding * planning) ** 0.5 * execution * verification
        parts = {"understanding": understanding, "planning": planning, "execution": execution}
        parts |= {"verification": verification, "overall": overall}
        return Confidence(**{name: round(value, 3) for name, value in parts.items()})
