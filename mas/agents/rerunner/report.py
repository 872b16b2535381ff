"""A saved report with new figures. Its words stay, and those that no longer hold are marked."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TypeVar

from mas.agents.base import Turn
from mas.agents.prompting.prose import rows_of
from mas.agents.reporter.contrast import Rows, filled
from mas.agents.rerunner.results import Recomputation, carried
from mas.agents.rerunner.support import Figures, why_unsupported, without_figures
from mas.messages.analysis import Lead
from mas.messages.caveats import Caveat
from mas.messages.charts import refitted
from mas.messages.figures import BadReference, resolve
from mas.messages.reports import Report, ReportFinding, Statement, TableSize
from mas.messages.reruns import ResultChange, SavedAnswer
from mas.messages.verdicts import Candidate
from mas.tools.effects import FindLeads, ToolFailure
from mas.words import clip, listed

S = TypeVar("S", bound=Statement)


class Renewal:
    """Words are judged against the figures that they were written for, however many reruns lie between."""

    def __init__(self, turn: Turn, saved: SavedAnswer, results: Sequence[Recomputation]) -> None:
        assert saved.report
        assert saved.approval.report
        self._turn = turn
        self._saved = saved
        self._written = saved.approval.report
        by_parents = {each.old: each for each in results}
        pairs = zip(self._written.statements(), saved.report.statements(), strict=True)
        self._now = {written.result: by_parents[parents.result] for written, parents in pairs}
        """By the result that was written about."""
        self._figures: dict[str, Figures] = {}
        self._leads: dict[str, Lead] | None = None
        self._said: tuple[Lead, ...] = ()

    def changes(self) -> dict[str, ResultChange]:
        findings = (*self._written.findings, *self._written.checked)
        return {each.id: change for each in findings if (change := self._now[each.result].change)}

    async def report(self, sizes: tuple[TableSize, ...], remarks: Sequence[Caveat]) -> Report:
        written, update = self._written, dict[str, object]()
        caveats = [*remarks, *written.caveats]
        with suppress(ToolFailure):
            leads = await self._turn.use(FindLeads(goal=written.goal))
            self._leads, update["tests"] = {lead.key: lead for lead in leads.found}, leads.tests
            self._said = (*leads.found, *leads.background, *leads.absent)
            if news := [
                clip(lead.title, 80) for lead in leads.found if lead.key not in self._saved.approval.leads
            ]:
                text = f"Code now also finds: {listed(news)}. Run mas report to cover that."
                caveats.insert(0, Caveat(kind="method", text=text, by="rerunner"))
                if (
                    not self._saved.approval.leads
                ):  # the investigator's word that it found nothing is out of date
                    caveats = [caveat for caveat in caveats if caveat.by != "investigator"]
        findings = [await self._finding(each) for each in written.findings]
        fallen = {each.id: each.unsupported for each in findings if each.unsupported}
        conclusion = [
            await self._statement(each, because=fallen.get(each.finding, "")) for each in written.conclusion
        ]
        if fallen or any(each.unsupported for each in conclusion):
            # They cite no cell, and may rest on any finding.
            update |= {"title": clip(written.goal, 200) or "An overview of the data", "next_steps": ()}
        update |= {
            "findings": tuple(findings),
            "conclusion": tuple(conclusion),
            "checked": tuple([await self._finding(each) for each in written.checked]),
            "caveats": tuple(caveats),
            "tables": sizes,
        }
        return written.model_copy(update=update)

    async def _finding(self, written: ReportFinding) -> ReportFinding:
        now = self._now[written.result]
        challenges = [await self._statement(each) for each in written.challenges]
        finding = await self._statement(written, written.title, self._by_the_search(written, now))
        table = await self._read(finding.result)
        rows = Rows(table.result.columns, table.result.types, tuple(table.rows), table.result.rows)
        remarks = [
            Caveat(kind="method", text=m.line, by="rerunner") for m in now.fit.mismatches if m.kind != "table"
        ]
        earlier = [await carried(self._turn, self._saved, caveat, now) for caveat in written.caveats]
        caveats = [
            await filled(self._turn, each, rows) for each in (*now.defects, *remarks, *earlier) if each
        ]
        title = f"No longer supported: {written.title}" if finding.unsupported else written.title
        chart = written.chart and refitted(
            written.chart, table.result.columns, table.result.types, table.rows
        )
        update = {"title": title, "chart": chart, "caveats": tuple(caveats), "challenges": tuple(challenges)}
        return finding.model_copy(update=update | {"task": None})

    def _by_the_search(self, written: ReportFinding, now: Recomputation) -> str:
        """A lead's key names its table, so the search can speak only of code that reads the same ones."""
        if not (written.lead and self._leads is not None and now.fit.code == written.result.code):
            return ""
        was, still = written.lead in self._saved.approval.leads, written.lead in self._leads
        if was and not still:
            return "Code no longer finds this pattern among those that stand out from chance."
        if still and not was and written in self._written.checked:
            return "This showed nothing before, and now stands out from chance."
        return ""

    async def _statement(self, written: S, title: str = "", because: str = "") -> S:
        result = self._now[written.result].result
        assert result
        old, new = await self._read(written.result), await self._read(result)
        text = written.text
        # The title of a finding without a text is only the question that its table answers.
        in_doubt = text and not self._is_said_again(text, result.code)
        reason = why_unsupported(text, title, old, new) if in_doubt else ""
        try:
            resolve(text, new.result.columns, new.result.types, new.rows)
        except BadReference:
            text = without_figures(text, old)
        return written.model_copy(
            update={"text": text, "result": new.result, "unsupported": reason or because}
        )

    def _is_said_again(self, text: str, code: str) -> bool:
        """Whether code writes the same sentence on the new data, from the same query if it cites a cell."""
        return any(
            lead.text.startswith(text) and (lead.sql == code or "{" not in text) for lead in self._said
        )

    async def _read(self, result: Candidate) -> Figures:
        if result.blob not in self._figures:
            self._figures[result.blob] = Figures(result, await rows_of(self._turn, result))
        return self._figures[result.blob]._replace(result=result)
