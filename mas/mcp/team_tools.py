"""The tools that put the team to work. They share one run, and with it one gateway and one budget."""

import asyncio
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, NamedTuple

from mas.config.settings import Settings
from mas.errors import ConfigError, DataError
from mas.journal.file import Blobs
from mas.journal.open import read_history
from mas.journal.rows import read_rows
from mas.mcp import results as r
from mas.mcp.data_tools import WITHHELD
from mas.mcp.pictures import chart_of, charts_of
from mas.memory.corrections.requests import request_in
from mas.messages.findings import Exchange
from mas.messages.payloads import Question
from mas.messages.reports import OVERVIEW
from mas.reports.filled import FilledReport
from mas.reports.writing import write_report
from mas.runs.conversation import Conversation, following, open_conversation
from mas.runs.folder import new_run_path
from mas.runs.investigation import investigate
from mas.runs.tasks import checked_question, public_location
from mas.runs.team import Watcher
from mas.traces.trace import Overview
from mas.words import clip

_NO_MODEL = (
    "No model is configured, so use inspect, sql, drivers or report. For ask, the server needs --base-url, "
    "MODEL_API_URL or --embedded."
)
_NOT_SAVED = "Nothing was remembered: an agent cannot write a rule. The user can, with mas remember."
_FINDINGS = 12
_EVIDENCE_ROWS = 20


class Illustrated(NamedTuple):
    result: r.Result
    pictures: list[bytes]


class TeamTools:
    def __init__(
        self, context: Path | str, settings: Settings, runs: Path, watcher: Watcher, *, has_model: bool
    ) -> None:
        self._context = context
        self._settings = settings
        self._runs = runs
        self._watcher = watcher
        self._has_model = has_model
        self._private = settings.privacy == "schema-only"
        self._run = runs / new_run_path().name
        self._cleanup = AsyncExitStack()
        self._opening: asyncio.Task[Conversation] | None = None
        self._threads: dict[str, tuple[Exchange, ...]] = {}

    async def ask(self, question: str, follows: str | None, limit: int, charts: bool) -> Illustrated:
        if not self._has_model:
            raise ConfigError(_NO_MODEL)
        if follows and follows not in self._threads:
            raise DataError(f"this server has answered no task {follows!r}; ask the question in full")
        earlier = self._threads.get(follows or "", ())
        asked = Question(text=checked_question(question), interactive=True, earlier=earlier)
        seen = await (await self._conversation()).put(asked)
        self._threads[seen.task_id] = following(earlier, seen)
        unsaved = r.remarks("method", [_NOT_SAVED] if request_in(question) else [])
        return await asyncio.to_thread(self._answered, seen, limit, charts, unsaved)

    async def report(self, goal: str, no_model: bool, charts: bool) -> Illustrated:
        if no_model or self._private or not self._has_model:
            run = self._runs / new_run_path().name
            seen = await investigate(
                self._context, goal, run, self._settings, no_model=True, watcher=self._watcher
            )
        else:
            asked = Question(text=checked_question(goal) if goal.strip() else OVERVIEW, investigate=True)
            run, seen = self._run, await (await self._conversation()).put(asked)
        return await asyncio.to_thread(self._reported, seen, run, charts)

    async def close(self) -> None:
        if self._opening:
            await asyncio.gather(self._opening, return_exceptions=True)
        await self._cleanup.aclose()

    async def _conversation(self) -> Conversation:
        """Opened at the first call that needs it, and tried again if that fails."""
        if not self._opening or (self._opening.done() and self._opening.exception()):
            opened = open_conversation(self._context, self._run, self._settings, watcher=self._watcher)
            self._opening = asyncio.create_task(self._cleanup.enter_async_context(opened))
        return await asyncio.shield(self._opening)

    def _answered(
        self, seen: Overview, limit: int, charts: bool, remarks: list[dict[str, Any]]
    ) -> Illustrated:
        table, summary = seen.answer, seen.final_summary or seen.reason
        caveats = [caveat.model_dump() for caveat in seen.caveats] or r.remarks("method", seen.doubts)
        rows, pictures = r.Rows(), []
        if self._private:
            # Code wrote figures into the summary and the caveats, after the verdict.
            caveats = [
                *read_history(self._run, seen.task_id).final.get("caveats", []),
                *r.remarks("method", [WITHHELD]),
            ]
            summary = seen.stop.text if seen.stop else seen.reason
            rows = r.rows_of(table, ()) if table else rows
        elif table:
            rows = r.rows_of(table, read_rows(Blobs(self._run).get(table.blob), limit))
            pictures = chart_of(seen, self._run) if charts else []
        elif filled := FilledReport.of(seen, self._run, public_location(self._context)):
            report = self._reported(seen, self._run, charts)
            summary = "\n".join([summary, *map(filled.text, filled.report.findings[:_FINDINGS])])
            remarks = [*remarks, *r.remarks("method", [f"The evidence is in {self._page(seen, self._run)}"])]
            pictures = report.pictures
        answered = r.Answered(
            **dict(rows),
            status=seen.status,
            summary=clip(summary, r.CODE_CHARS),
            caveats=r.caveats_of([*remarks, *caveats]),
            confidence=seen.team_confidence and seen.team_confidence.overall,
            file=str(self._run / seen.task_id / "prediction.csv") if table else None,
            **_record(seen, self._run),
        )
        return Illustrated(answered, pictures)

    def _page(self, seen: Overview, run: Path) -> Path:
        return run / seen.task_id / "report.html"

    def _reported(self, seen: Overview, run: Path, charts: bool) -> Illustrated:
        if not (filled := FilledReport.of(seen, run, public_location(self._context))):
            raise DataError(f"there is no report: {WITHHELD if self._private else seen.reason}")
        write_report(filled, page := self._page(seen, run))
        report, about = filled.report, {"status": seen.status, "file": str(page), **_record(seen, run)}
        if self._private:
            caveats = r.caveats_of(r.remarks("method", [f"{WITHHELD} A person can open the file."]))
            return Illustrated(r.Reported(title="", conclusion="", findings=[], caveats=caveats, **about), [])
        share = r.MOST_CHARS // _FINDINGS
        findings = [
            r.Finding(
                title=clip(each.title, r.CELL_CHARS),
                text=clip(filled.text(each), r.TEXT_CHARS),
                evidence=r.rows_of(each.result, filled.rows(each)[:_EVIDENCE_ROWS], share),
                caveats=r.caveats_of(
                    [
                        *(caveat.model_dump() for caveat in each.caveats),
                        *r.remarks(
                            "method", (filled.text(c) for c in each.challenges if c.outcome != "held")
                        ),
                    ],
                    share,
                ),
            )
            for each in report.findings
        ]
        kept = len(r.fitting((each.model_dump() for each in findings[:_FINDINGS]), r.MOST_CHARS))
        more = r.remarks(
            "method", [f"The file has {len(findings) - kept} more findings."] * (kept < len(findings))
        )
        reported = r.Reported(
            title=clip(report.title, r.CELL_CHARS),
            conclusion=clip(" ".join(map(filled.text, report.conclusion)), r.TEXT_CHARS),
            findings=findings[:kept],
            caveats=r.caveats_of([*more, *(caveat.model_dump() for caveat in report.caveats)]),
            **about,
        )
        return Illustrated(reported, charts_of(filled) if charts else [])


def _record(seen: Overview, run: Path) -> dict[str, Any]:
    return {"run": str(run), "task": seen.task_id, "usage": seen.usage.model_dump()}
