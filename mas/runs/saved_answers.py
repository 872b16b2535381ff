"""What a task's journal holds of its answer, in the form that a rerun starts from."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from pydantic import BaseModel

from mas.journal.history import History
from mas.journal.records import Json
from mas.messages.caveats import Caveat
from mas.messages.charts import Chart
from mas.messages.data import Catalog
from mas.messages.documents import Extracted
from mas.messages.layouts import PageCells, Recipe
from mas.messages.reports import Report
from mas.messages.reruns import Approval, Changes, SavedAnswer, SettledPage
from mas.messages.verdicts import Candidate, Confidence

M = TypeVar("M", bound=BaseModel)


def has_answer(history: History) -> bool:
    return bool(history.final.get("candidate") or history.final.get("investigation"))


def saved_answer(run: str, history: History, children: Sequence[History] = ()) -> SavedAnswer:
    """Of a task that `has_answer`. `run` is the name of its folder. Any version's journal will do."""
    final, family = history.final, [history, *children]
    earlier = [_read(SavedAnswer, effect.value) for effect in history.performed("ReadSaved")]
    notices = [_read(Changes, message.payload["changes"]) for message in history.of_type("ChangeNotice")]
    saved = SavedAnswer(
        run=run,
        task=history.task,
        question=final["question"],
        filters=final.get("filters", ()),
        assumption=final.get("assumption", ""),
        answer=_read(Candidate, final["candidate"]) if final.get("candidate") else None,
        report=_report(history),
        approval=earlier[0].approval if earlier else _approval(history, family),
        catalog=Catalog(),
        mismatches=notices[-1].mismatches if notices else (),
        doubts=final.get("doubts", ()) if earlier else (),
    )
    findings = (
        (*saved.approval.report.findings, *saved.approval.report.checked) if saved.approval.report else ()
    )
    caveats = (*saved.approval.caveats, *(caveat for finding in findings for caveat in finding.caveats))
    alternatives = (caveat.result for caveat in caveats if caveat.result)
    read = {name for result in (*saved.results(), *alternatives) for name in result.sources}
    added = {
        effect.request["table"]["name"]: effect.request["table"]
        for each in family
        for effect in each.performed("AddTable")
    }
    catalog = catalog_of(history)
    profiled = read | {member for table in catalog.tables if table.name in read for member in table.members}
    tables = tuple(
        table if table.name in profiled else table.model_copy(update={"columns": (), "notes": ()})
        for table in catalog.tables
        if table.name not in added
    )
    kept = {name: getattr(catalog, name) for name in ("dialect", "identity", "documents", "files")}
    extracted = tuple(_read(Extracted, table) for name, table in added.items() if name in read)
    return saved.model_copy(update={"catalog": Catalog(tables=tables, **kept), "extracted": extracted})


def catalog_of(history: History) -> Catalog:
    """As the task last saw it."""
    loaded = [effect.value for effect in history.performed("LoadCatalog") if effect.value]
    return _read(Catalog, loaded[-1]) if loaded else Catalog()


def _approval(history: History, family: Sequence[History]) -> Approval:
    final, catalog = history.final, catalog_of(history)
    code = (final.get("candidate") or {}).get("code")
    audits = (e.value or () for e in history.performed("Audit") if e.request["sql"] == code)
    passages = [
        text for each in family for m in each.of_type("DocumentAnalysis") for text in m.payload["passages"]
    ]
    return Approval(
        approved=final["status"] == "approved",
        doubts=final.get("doubts", ()),
        caveats=tuple(_read(Caveat, caveat) for caveat in final.get("caveats", ())),
        flaws=tuple(flaw["summary"] for flaws in audits for flaw in flaws),
        rules=tuple(each.text for each in catalog.corrections if each.kind == "rule"),
        confidence=_read(Confidence, final["confidence"]) if final.get("confidence") else None,
        chart=_read(Chart, chart) if (chart := history.to_user.get("Summary", {}).get("chart")) else None,
        report=_report(history),
        leads=tuple(
            lead["key"] for e in history.performed("FindLeads") if e.value for lead in e.value["found"]
        ),
        knowledge=catalog.knowledge.partition("\n\n# House rules\n")[0],  # the first format joined the two
        pages=tuple(dict.fromkeys(page for each in family for page in _settled(each))),
        quoted=tuple(d.source for d in catalog.documents if any(d.source in text for text in passages)),
    )


def _report(history: History) -> Report | None:
    """With the reporter's opening, if it got one."""
    report = history.to_user.get("Summary", {}).get("report") or history.final.get("investigation")
    return _read(Report, report) if report else None


def _settled(history: History) -> Iterator[SettledPage]:
    by_code = [_read(Recipe, page) for m in history.of_type("LayoutRequest") for page in m.payload["pages"]]
    seen = {e.value["content"]: e.value for e in history.performed("ReadCells") if e.value}
    for effect in history.performed("SetLayout"):
        recipe = _read(Recipe, effect.request["recipe"])
        agreed = recipe.model_copy(update={"content": None}) in by_code
        yield SettledPage(recipe=recipe, cells=_read(PageCells, seen[recipe.content]), overruled=not agreed)


def _read(kind: type[M], recorded: Json) -> M:
    return kind.model_validate(recorded, extra="ignore")
