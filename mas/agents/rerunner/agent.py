"""Runs a saved answer's code on new data, and says what has changed. Uses no model."""

from collections.abc import Sequence

from mas.agents.base import Agent, Turn
from mas.agents.rerunner import inputs
from mas.agents.rerunner.report import Renewal
from mas.agents.rerunner.results import Recomputation, carried, recompute, subject
from mas.memory.working import Slot
from mas.messages import payloads as p
from mas.messages.base import Value
from mas.messages.caveats import Caveat
from mas.messages.data import Catalog
from mas.messages.reports import TableSize
from mas.messages.reruns import Changes, Mismatch, SavedAnswer
from mas.tools import effects as e

_OLD_DATES = (
    "Parts of this report stay on the dates that they were written for, and the data now runs later. "
    "Run mas report to cover the new dates."
)


class Rerun(Value):
    saved: SavedAnswer
    results: tuple[Recomputation, ...]
    changes: Changes
    sizes: tuple[TableSize, ...]

    @property
    def has_new_data(self) -> bool:
        """A database may have."""
        return bool(self.changes.files_added or self.changes.files_changed or not self.saved.catalog.files)

    def new_defects(self, results: Sequence[Recomputation]) -> list[str]:
        """Those that the approval did not know. On unchanged data, it may only have had no steward."""
        approval = self.saved.approval
        findings = approval.report.findings if approval.report else ()
        known = set(map(subject, [*approval.caveats, *(each for f in findings for each in f.caveats)]))
        return [
            each.text
            for now in results
            for each in now.defects
            if each.kind == "data" and subject(each) not in known
            if self.has_new_data or each.text in self.saved.doubts
        ]

    @property
    def reviewed(self) -> list[Recomputation]:
        """Of a report, the steward checks what the findings rest on."""
        findings = self.saved.report.findings if self.saved.report else ()
        wanted = {self.saved.answer, *(finding.result for finding in findings)}
        return [each for each in self.results if each.old in wanted]


RERUN = Slot("rerun", Rerun)


class Rerunner(Agent):
    role = "rerunner"
    tools = (
        *(e.ReadSaved, e.LoadCatalog, e.FitLayouts, e.TryLayout, e.SetLayout, e.AddTable),
        *(e.Refit, e.RunSql, e.RunPython, e.Audit, e.CompareRows, e.ReadRows, e.FindLeads),
    )

    async def handle(self, turn: Turn) -> None:
        match turn.message.payload:
            case p.RerunRequest(saved=blob):
                try:
                    await self._begin(turn, await turn.use(e.ReadSaved(blob=blob)))
                except e.ToolFailure as failure:
                    turn.send(p.Fault(cause=failure.message))
            case p.DataReview(caveats=defects):
                rerun = turn.memory[RERUN]
                found = dict(zip((each.old for each in rerun.reviewed), defects, strict=True))
                results = [
                    each.model_copy(update={"defects": found.get(each.old, ())}) for each in rerun.results
                ]
                await self._finish(turn, rerun, results)
            case _:
                self.unexpected(turn)

    async def _begin(self, turn: Turn, saved: SavedAnswer) -> None:
        unfitted = await _lay_out(turn, saved)
        catalog = await turn.use(e.LoadCatalog())
        mismatches = [*inputs.of_documents(saved, catalog), *inputs.of_identity(saved, catalog)]
        results: list[Recomputation] = []
        if not _causes(mismatches):
            for table in saved.extracted:
                await turn.use(e.AddTable(table=table))
            results = [await recompute(turn, saved, old) for old in dict.fromkeys(saved.results())]
        read = {name for each in results for r in (each.old, each.result) if r for name in r.sources}
        mismatches += _of_layouts(unfitted, catalog, read)
        mismatches += [mismatch for each in results for mismatch in each.fit.mismatches]
        used = {column for each in results for column in each.fit.columns}
        mismatches += inputs.of_rules(saved, catalog, used, read)
        current = {name for each in results if each.result for name in each.result.sources}
        mismatches += list(inputs.lasting(saved, catalog, current, mismatches))
        changes = inputs.input_changes(saved, catalog, read)
        changes = changes.model_copy(update={"mismatches": tuple(dict.fromkeys(mismatches))})
        sizes = tuple(TableSize(name=t.name, rows=t.rows) for t in catalog.tables if t.name in current)
        rerun = Rerun(saved=saved, results=tuple(results), changes=changes, sizes=sizes)
        if causes := _causes(changes.mismatches):
            turn.send(p.ChangeNotice(changes=changes))
            turn.send(p.Fault(cause=" ".join(causes[:3])))
        elif "steward" in self.policy.team:
            turn.memory[RERUN] = rerun
            turn.send(
                p.DataReviewRequest(results=tuple(each.result for each in rerun.reviewed if each.result))
            )
        else:
            await self._finish(turn, rerun, rerun.results)

    async def _finish(self, turn: Turn, rerun: Rerun, results: Sequence[Recomputation]) -> None:
        saved, changes, approval = rerun.saved, rerun.changes, rerun.saved.approval
        answer = report = None
        if saved.report:
            # Each finding is given the remarks on its own query.
            own = {
                mismatch for each in results for mismatch in each.fit.mismatches if mismatch.kind != "table"
            }
            general = [m for m in changes.mismatches if m not in own and m.kind != "period"]
            if any(mismatch.kind == "period" for mismatch in changes.mismatches):
                general.insert(0, Mismatch(kind="period", effect="doubt", text=_OLD_DATES))
            renewal = Renewal(turn, saved, results)
            report = await renewal.report(rerun.sizes, self._remarks(general))
            caveats = list(report.caveats)
            marked = sum(bool(statement.unsupported) for statement in report.statements())
            doubts = [f"The new figures no longer support {marked} of its statements."] if marked else []
            doubts += [
                m.line for m in changes.mismatches if m in own and m.effect == "doubt" and m.kind != "period"
            ]
            changes = changes.model_copy(update={"findings": renewal.changes(), "unsupported": marked})
        else:
            (now,), general = results, list(changes.mismatches)
            assert now.result
            answer, doubts = now.result, []
            earlier = await turn.together(carried(turn, saved, caveat, now) for caveat in approval.caveats)
            caveats = [*now.defects, *self._remarks(general), *filter(None, earlier)]
            code = now.old.code if now.old.code != now.fit.code else ""
            changes = changes.model_copy(update={"result": now.change, "code_before": code})
        doubts += rerun.new_defects(results)
        doubts += [mismatch.line for mismatch in general if mismatch.effect == "doubt"]
        turn.send(p.ChangeNotice(changes=changes))
        turn.send(
            p.RerunResult(
                question=saved.question,
                parent=saved.run,
                candidate=answer,
                report=report,
                chart=approval.chart,
                sound=approval.approved and not doubts,
                doubts=tuple(dict.fromkeys([*doubts, *approval.doubts])),
                caveats=tuple(caveats),
                filters=saved.filters,
                assumption=saved.assumption,
                confidence=approval.confidence,
            )
        )

    def _remarks(self, mismatches: Sequence[Mismatch]) -> list[Caveat]:
        return [Caveat(kind="method", text=mismatch.line, by=self.role) for mismatch in mismatches]


def _causes(mismatches: Sequence[Mismatch]) -> list[str]:
    """A page that is misread explains whatever else is amiss, so it comes first."""
    fatal = (mismatch for mismatch in mismatches if mismatch.effect == "fails")
    return [mismatch.line for mismatch in sorted(fatal, key=lambda mismatch: mismatch.kind != "layout")]


async def _lay_out(turn: Turn, saved: SavedAnswer) -> list[str]:
    """Sets the steward's layouts on the new pages, and returns the files that they do not fit."""
    if not saved.approval.pages:
        return []
    fitted = await turn.use(e.FitLayouts(pages=saved.approval.pages))
    unfitted = list(fitted.unfitted)
    for recipe in fitted.recipes:
        try:
            await turn.use(e.TryLayout(recipe=recipe))
        except e.ToolFailure:
            unfitted.append(recipe.file)
        else:
            await turn.use(e.SetLayout(recipe=recipe))
    return unfitted


def _of_layouts(unfitted: Sequence[str], catalog: Catalog, read: set[str]) -> list[Mismatch]:
    needed = read | {member for table in catalog.tables if table.name in read for member in table.members}
    # A misread page may have fallen out of its family, and so go unread.
    families = any(table.members for table in catalog.tables if table.name in read)
    files = {table.source for table in catalog.tables if families or table.name in needed}
    return [
        Mismatch(
            kind="layout",
            effect="fails",
            text=f"The answer needs a model: {file} is not laid out like the page that the steward settled. "
            "Give its layout in mas.toml, or ask again.",
        )
        for file in dict.fromkeys(unfitted)
        if file in files
    ]
