"""The functions, each of which does what a command does."""

import asyncio
from collections.abc import Coroutine, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar, Unpack, overload

from mas.api.inputs import Data, Options, PathLike, lasting_location, located, settings_of
from mas.api.results import Answer, Investigation, Rule, Run, answer_of, investigation_of, rule_of
from mas.errors import ConfigError, MasError
from mas.reports.table import Table
from mas.runs.batch import run_tasks
from mas.runs.conversation import open_conversation
from mas.runs.folder import RunFolder, new_run_path
from mas.runs.investigation import investigate
from mas.runs.rerun import rerun_originals, saved_in
from mas.runs.tasks import find_tasks, locate
from mas.runs.teaching import Taught, Teaching
from mas.tools.effects import RunPython, RunSql
from mas.traces.trace import overview

if TYPE_CHECKING:
    pass

T = TypeVar("T")


async def ask_async(
    data: Data, question: str, *, out: PathLike | None = None, **options: Unpack[Options]
) -> Answer:
    """Answer a question from paths, DataFrames or a database's URL.

    The run is kept in `out`. Asking again with the same `out` is a follow-up.
    """
    settings, folder = settings_of(options), Path(out) if out else new_run_path()
    with located(data) as (location, origin):
        async with open_conversation(location, folder, settings, origin=origin) as conversation:
            heard = await asyncio.to_thread(conversation.hear, question)
            if not heard.question:
                status: Any = "approved" if heard.taught else "rejected"
                return Answer(question, status, None, None, heard.notice, (), folder.absolute(), None)
            answer = answer_of(
                await conversation.ask(heard.question, typed=heard.typed), folder, lasting_location(data)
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
    settings = settings_of(options)
    with located(data) as (location, origin):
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
    settings, folder = settings_of(options), Path(out) if out else new_run_path()
    with located(data) as (location, origin):
        seen = await investigate(
            location, goal, folder, settings, no_model=no_model, resume=resume, origin=origin
        )
    if not (found := investigation_of(seen, folder, lasting_location(data))):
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
    seen = await run_tasks(find_tasks(Path(tasks), only), folder, settings_of(options), resume=resume)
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
        located(data) as (location, _),
        closing(TaskData(Access.under(settings_of(options), "", str(locate(location))))) as opened,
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
    with located(data) as (location, origin):
        seen = _wait_for(
            rerun_originals(saved_in(Path(run), only), location, folder, settings_of(options), origin=origin)
        )
    return Run(
        folder.absolute(),
        {task: answer_of(each, folder, lasting_location(data)) for task, each in seen.items()},
    )


def open_run(path: PathLike) -> Run:
    """The answers of a stored run, read from its journals."""
    folder = RunFolder(Path(path))
    if not folder.records():
        raise ConfigError(f"{path} is not a run: it has no run.jsonl")
    histories = filter(None, map(folder.history, folder.tasks()))
    answers = {history.task: answer_of(overview(history), folder.path) for history in histories}
    return Run(folder.path.absolute(), answers)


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
