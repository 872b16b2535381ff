"""The Python API. What `mas` exports is stable; every other module is internal."""

import asyncio
import html
import os
import tempfile
from collections.abc import Coroutine, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict, TypeVar, Unpack, overload

from mas.config.settings import Settings, load_settings
from mas.errors import ConfigError, DataError, MasError
from mas.memory.corrections.scope import Scope
from mas.messages.charts import Chart
from mas.reports.filled import FilledReport
from mas.reports.table import Picture, Table, not_mathematics
from mas.reports.units import declared_units
from mas.runs.batch import run_tasks
from mas.runs.conversation import open_conversation
from mas.runs.folder import RunFolder, new_run_path
from mas.runs.investigation import investigate
from mas.runs.rerun import rerun_originals, saved_in
from mas.runs.tasks import find_tasks, locate, public_location
from mas.runs.teaching import Taught, Teaching
from mas.tools.effects import RunPython, RunSql
from mas.traces.trace import Overview, ReleasedTable, overview

if TYPE_CHECKING:
    import pandas

T = TypeVar("T")
PathLike: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = "PathLike | Sequence[PathLike] | pandas.DataFrame | Mapping[str, pandas.DataFrame]"


class Options(TypedDict, total=False):
    """Each overrides the environment and `mas.toml`, as the flag of the same name does."""

    base_url: str
    model: str
    api_key: str
    effort: Literal["low", "standard", "high"]
    strict: bool
    runtime: Literal["ray", "inline"]
    memory: PathLike
    rules: PathLike
    privacy: Literal["full", "schema-only"]
    role: str
    jwt: str
    max_cost: float
    config: PathLike


@dataclass(frozen=True)
class Investigation:
    """A report. Its findings and caveats have the fields that `mas report --json` prints."""

    goal: str
    status: Literal["approved", "best_effort"]
    title: str
    conclusion: str
    findings: list[dict[str, Any]] = field(repr=False, hash=False)
    caveats: list[dict[str, Any]] = field(repr=False, hash=False)
    usage: dict[str, Any] = field(repr=False, hash=False)
    run: Path
    _filled: FilledReport = field(repr=False, compare=False)

    def save(self, path: PathLike) -> None:
        """Write the report as .html, .md, .xlsx or .ipynb."""
        from mas.reports.writing import write_report

        write_report(self._filled, Path(path))

    def _repr_html_(self) -> str:
        from mas.reports.writing import report_html

        page = html.escape(report_html(self._filled))
        return f'<div><iframe srcdoc="{page}" style="width:100%;height:48em;border:0"></iframe></div>'


@dataclass(frozen=True)
class Answer:
    question: str
    status: Literal["approved", "best_effort", "rejected", "failed", "suspended"]
    confidence: float | None
    sql: str | None
    """None if there is no answer, or if a Python program computed it."""
    summary: str
    """The answer in words; or the question asked back, or why there is none."""
    doubts: tuple[str, ...]
    run: Path
    _table: ReleasedTable | None = field(repr=False, compare=False)
    caveats: list[dict[str, Any]] = field(default_factory=list, hash=False)
    """What could change the answer. Each has a `kind` and a `text`."""
    usage: dict[str, Any] = field(default_factory=dict, hash=False)
    """Model calls, tokens and `cost` in dollars, which is None if a price is unknown."""
    changes: dict[str, Any] | None = field(default=None, repr=False, hash=False)
    """For a rerun, what differs from its parent."""
    report: Investigation | None = field(default=None, repr=False)
    """In place of a table, if the question was an open one."""
    _task: str = field(default="", repr=False, compare=False)
    _chart: dict[str, Any] | None = field(default=None, repr=False, compare=False)

    @property
    def frame(self) -> "pandas.DataFrame | None":
        """The whole result, or None if nothing was released."""
        return self._released.frame if self._table else None

    def chart(self, **fields: Any) -> Picture:
        """A fitting chart of the result, with any of its fields set otherwise."""
        return self._released.chart(**fields)

    def save(self, path: PathLike) -> None:
        """Write the whole result as .csv, .parquet or .xlsx, its chart as .png or .svg, or a report."""
        (self.report or self._released).save(path)

    @cached_property
    def _released(self) -> Table:
        if not (table := self._table):
            raise DataError(f"there is no table to save or draw. {self.summary}")
        chart = Chart.model_validate(self._chart, extra="ignore") if self._chart else None
        folder = RunFolder(self.run)
        content, units = folder.blobs.get(table.blob), declared_units(folder.history(self._task))
        return Table(tuple(table.columns), tuple(table.types), table.rows, content, chart, table.code, units)

    def _repr_html_(self) -> str:
        if self.report:
            return self.report._repr_html_()
        trust = "" if self.confidence is None else f", confidence {self.confidence:.2f}"
        parts = [f"<p>{html.escape(self.summary)}</p>"]
        if table := self._table:
            # Unasked, only a result that is a chart's own table gets one, and no list of records.
            if self._chart or (len(table.columns) <= 4 and table.rows <= 1000):
                with suppress(DataError):
                    parts.append(self.chart()._repr_html_())
            parts.append(self._released._repr_html_())
            parts.append(f"<details><summary>How</summary><pre>{html.escape(table.code)}</pre></details>")
        parts += [f"<p>Caveat: {html.escape(caveat['text'])}</p>" for caveat in self.caveats]
        parts += [f"<p>Doubt: {html.escape(doubt)}</p>" for doubt in self.doubts if not self.caveats]
        return not_mathematics(f"{''.join(parts)}<p><b>{html.escape(self.status)}</b>{trust}</p>")


@dataclass(frozen=True)
class Run:
    path: Path
    answers: Mapping[str, Answer]
    """By task."""


@dataclass(frozen=True)
class Rule:
    """A rule, or a verified example."""

    id: str
    kind: Literal["rule", "example"]
    text: str
    code: str
    """An example's query or program."""
    file: Path
    warnings: tuple[str, ...]
    """What it contradicts, and which of its columns have gone."""


def rule_of(taught: Taught) -> Rule:
    each, file, _ = taught.saved
    return Rule(each.id, each.kind, each.text, each.code, file, taught.warnings)


def investigation_of(seen: Overview, run: Path, data: str = "") -> Investigation | None:
    if not (filled := FilledReport.of(seen, run, data)):
        return None
    fields = filled.to_json()
    return Investigation(
        **{name: fields[name] for name in ("goal", "status", "title", "findings", "caveats")},
        conclusion=seen.final_summary,
        usage=seen.usage.model_dump(),
        run=run.absolute(),
        _filled=filled,
    )


def answer_of(seen: Overview, run: Path, data: str = "") -> Answer:
    table = seen.answer
    return Answer(
        question=seen.question,
        status=seen.status,
        confidence=seen.team_confidence.overall if seen.team_confidence else None,
        sql=table.code if table and table.language == "sql" else None,
        summary=seen.final_summary or seen.reason,
        doubts=tuple(seen.doubts),
        run=run.absolute(),
        _table=table,
        _task=seen.task_id,
        _chart=seen.chart,
        caveats=[caveat.model_dump() for caveat in seen.caveats],
        usage=seen.usage.model_dump(),
        changes=seen.changes,
        report=investigation_of(seen, run, data),
    )


async def ask_async(
    data: Data, question: str, *, out: PathLike | None = None, **options: Unpack[Options]
) -> Answer:
    """Answer a question from paths, DataFrames or a database's URL.

    The run is kept in `out`. Asking again with the same `out` is a follow-up.
    """
    settings, folder = _settings(options), Path(out) if out else new_run_path()
    with _located(data) as (location, origin):
        async with open_conversation(location, folder, settings, origin=origin) as conversation:
            heard = await asyncio.to_thread(conversation.hear, question)
            if not heard.question:
                status: Any = "approved" if heard.taught else "rejected"
                return Answer(question, status, None, None, heard.notice, (), folder.absolute(), None)
            answer = answer_of(
                await conversation.ask(heard.question, typed=heard.typed), folder, _lasting(data)
            )
    told = [{"kind": "method", "text": heard.notice}] if heard.notice else []
    return replace(answer, caveats=[*answer.caveats, *told])


@overload
def remember(data: Data, text: str, **options: Unpack[Options]) -> Rule: ...
@overload
def remember(data: Data, text: None = None, **options: Unpack[Options]) -> list[Rule]: ...
def remember(data: Data, text: str | None = None, **options: Unpack[Options]) -> Rule | list[Rule]:
    """Save a rule for every later question about `data`, or without `text`, list what is known."""
    with _teaching(data, options) as teaching:
        return list(map(rule_of, teaching.known())) if text is None else rule_of(teaching.remember(text))


def forget(data: Data, which: str, **options: Unpack[Options]) -> Rule:
    """Remove a rule or an example, by its id or its words."""
    with _teaching(data, options) as teaching:
        return rule_of(Taught(teaching.forget(which), ()))


@contextmanager
def _teaching(data: Data, options: Options) -> Iterator[Teaching]:
    settings = _settings(options)
    with _located(data) as (location, origin):
        yield Teaching(settings, locate(location), origin)


async def report_async(
    data: Data,
    goal: str = "",
    *,
    out: PathLike | None = None,
    no_model: bool = False,
    resume: bool = False,
    **options: Unpack[Options],
) -> Investigation:
    """Investigate a goal, or give an overview, as `mas report` does. The run is kept in `out`."""
    settings, folder = _settings(options), Path(out) if out else new_run_path()
    with _located(data) as (location, origin):
        seen = await investigate(
            location, goal, folder, settings, no_model=no_model, resume=resume, origin=origin
        )
    if not (found := investigation_of(seen, folder, _lasting(data))):
        raise MasError(f"there is no report: {seen.reason}")
    return found


async def run_async(
    tasks: PathLike,
    *,
    out: PathLike | None = None,
    only: Sequence[str] = (),
    resume: bool = False,
    **options: Unpack[Options],
) -> Run:
    """Answer a folder of tasks, as `mas run` does."""
    folder = Path(out) if out else new_run_path()
    seen = await run_tasks(find_tasks(Path(tasks), only), folder, _settings(options), resume=resume)
    return Run(folder.absolute(), {task: answer_of(each, folder) for task, each in seen.items()})


def ask(data: Data, question: str, *, out: PathLike | None = None, **options: Unpack[Options]) -> Answer:
    """As `ask_async`, and blocks. It works in a notebook too."""
    return _wait_for(ask_async(data, question, out=out, **options))


def report(
    data: Data,
    goal: str = "",
    *,
    out: PathLike | None = None,
    no_model: bool = False,
    resume: bool = False,
    **options: Unpack[Options],
) -> Investigation:
    """As `report_async`, and blocks."""
    return _wait_for(report_async(data, goal, out=out, no_model=no_model, resume=resume, **options))


def run(
    tasks: PathLike,
    *,
    out: PathLike | None = None,
    only: Sequence[str] = (),
    resume: bool = False,
    **options: Unpack[Options],
) -> Run:
    """As `run_async`, and blocks."""
    return _wait_for(run_async(tasks, out=out, only=only, resume=resume, **options))


def query(
    data: Data, code: str, *, language: Literal["sql", "python"] = "sql", **options: Unpack[Options]
) -> Table:
    """Run a read-only query, or a program in the sandbox, on the tables that the team sees."""
    from mas.data.service.access import Access
    from mas.data.service.task_data import TaskData

    effect = RunSql(sql=code, keep=True) if language == "sql" else RunPython(code=code, keep=True)
    with (
        _located(data) as (location, _),
        closing(TaskData(Access.under(_settings(options), "", str(locate(location))))) as opened,
    ):
        result, content = opened.perform(effect)
    assert content is not None
    return Table(result.columns, result.types, result.rows, content, _code=result.code)


def rerun(
    run: PathLike,
    data: Data,
    *,
    out: PathLike | None = None,
    only: Sequence[str] = (),
    **options: Unpack[Options],
) -> Run:
    """Compute the answers of a stored run again on new data, with no model, as `mas rerun` does.

    An answer that no longer fits the data is `failed`, and its summary says why.
    """
    folder = Path(out) if out else new_run_path()
    with _located(data) as (location, origin):
        seen = _wait_for(
            rerun_originals(saved_in(Path(run), only), location, folder, _settings(options), origin=origin)
        )
    return Run(
        folder.absolute(), {task: answer_of(each, folder, _lasting(data)) for task, each in seen.items()}
    )


def open_run(path: PathLike) -> Run:
    """The answers of a stored run, read from its journals."""
    folder = RunFolder(Path(path))
    if not folder.records():
        raise ConfigError(f"{path} is not a run: it has no run.jsonl")
    histories = filter(None, map(folder.history, folder.tasks()))
    answers = {history.task: answer_of(overview(history), folder.path) for history in histories}
    return Run(folder.path.absolute(), answers)


def _settings(options: Options) -> Settings:
    given: dict[str, Any] = dict(options)
    if unknown := given.keys() - Options.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    config = given.pop("config", None)
    model = {"name": given.pop("model", None)} | {
        key: given.pop(key, None) for key in ("base_url", "api_key")
    }
    limits = {"run_cost": given.pop("max_cost", None)}
    return load_settings(
        config and Path(config),
        model=model,
        limits=limits,
        database={"role": given.pop("role", None)},
        **given,
    )


def _lasting(data: Any) -> str:
    """Where a report's notebook finds the data again. DataFrames are nowhere."""
    if not isinstance(data, str | os.PathLike):
        return ""
    return public_location(data if isinstance(data, str) else Path(data))


@contextmanager
def _located(data: Any) -> Iterator[tuple[Path | str, Scope | None]]:
    """Where the data can be read and, if that is a temporary folder, what it stands for."""
    if isinstance(data, str | os.PathLike):
        yield data if isinstance(data, str) else Path(data), None
        return
    with tempfile.TemporaryDirectory(prefix="mas-data-") as name:
        folder = Path(name)
        if isinstance(data, Sequence):
            origin = Scope(paths=tuple(Path(item).resolve() for item in data))
            for number, path in enumerate(origin.paths):
                if not path.exists():
                    raise ConfigError(f"{path} does not exist")
                link = folder / path.name
                link = folder / str(number + 1) / path.name if link.exists() else link
                link.parent.mkdir(exist_ok=True)
                link.symlink_to(path)
        else:
            frames = data if isinstance(data, Mapping) else {"data": data}
            origin = Scope(frames={table: _store(frame, table, folder) for table, frame in frames.items()})
        yield folder, origin


def _store(frame: Any, table: str, folder: Path) -> list[str]:
    """Returns the names of its columns."""
    if not hasattr(frame, "to_parquet"):
        raise TypeError(f"data must be paths, a URL or DataFrames, not {type(frame).__name__}")
    if not table or table.startswith(".") or Path(table).name != table:
        raise ConfigError(f"{table!r} cannot be the name of a table")
    try:
        if any(frame.index.names) or type(frame.index).__name__ != "RangeIndex":
            frame = frame.reset_index()
        names = [str(column) for column in frame.columns]
        frame.set_axis(names, axis=1).to_parquet(folder / f"{table}.parquet", index=False)
    except (ValueError, TypeError, NotImplementedError) as error:
        raise DataError(f"the DataFrame {table} cannot be read: {error}") from None
    return names


def _wait_for(work: Coroutine[Any, Any, T]) -> T:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:  # a notebook's loop is running, so the work gets a thread and a loop of its own
        loop = asyncio.new_event_loop()
        task = loop.create_task(work)
        with ThreadPoolExecutor(1) as thread:
            done = thread.submit(loop.run_until_complete, task)
            done.add_done_callback(lambda _: loop.close())
            try:
                return done.result()
            except KeyboardInterrupt:
                loop.call_soon_threadsafe(task.cancel)
                raise
    return asyncio.run(work)
