"""The prompt of a conversation, and how its answers are shown."""

import asyncio
import json
import signal
import sys
from contextlib import suppress
from pathlib import Path

import click

from mas.api.results import answer_of
from mas.cli.answers import caveat_lines, code_lines, result_lines, status_line, wrapped
from mas.cli.remember import listing
from mas.cli.report_text import report_lines
from mas.cli.stopping import Stopped, run_until_stopped
from mas.cli.terminal import plain
from mas.errors import DataError, MasError
from mas.journal.file import Blobs
from mas.journal.records import Json
from mas.journal.rows import read_rows
from mas.reports.export import FORMATS, PICTURES, check_destination
from mas.reports.filled import FilledReport
from mas.reports.writing import REPORT_SUFFIXES
from mas.runs.conversation import Conversation, Heard
from mas.runs.tasks import check_not_input, public_location
from mas.traces.trace import Overview
from mas.traces.usage import Usage

_SHOWN = 50
_JSON_ROWS = 1000
_HELP = """/filters        show the active filters
/clear          drop them, and start a new subject
/use N          answer the last question by its alternative [N]
/save FILE      write the last table (.csv, .parquet, .xlsx), its chart (.png, .svg),
                or the last report (.html, .md, .xlsx, .ipynb)
/remember TEXT  save a rule for every later question about this data; without TEXT, list them
/good           keep the last question with its query, as a verified example
/forget ID      remove a rule or an example, by its id or its words
/quit           leave, as Ctrl-D does; Ctrl-C stops a question"""


class Chat:
    def __init__(
        self, runner: asyncio.Runner, run: Path, data: str, *, as_json: bool, out: Path | None, goes_on: bool
    ) -> None:
        """`goes_on` says whether another question can follow."""
        self._runner = runner
        self._run = run
        self._data = data
        self._as_json = as_json
        self._out = out
        self._goes_on = goes_on
        self._last: Overview | None = None
        if out:
            self._check(out)

    def answer(self, conversation: Conversation, question: str) -> bool:
        heard = conversation.hear(question)
        if not heard.question:
            said = json.dumps(self._receipt(question, heard)) if self._as_json else heard.notice
            click.echo(plain(said, lines=True))
            return bool(heard.taught)
        if heard.notice:
            _tell(heard.notice)
        seen = run_until_stopped(conversation.ask(heard.question, typed=heard.typed), self._runner)
        click.echo(
            json.dumps(answer_json(seen, self._run, self._chart_file(seen)))
            if self._as_json
            else "\n".join(self._lines(seen))
        )
        if seen.answer or seen.report:
            self._last = seen
            if self._out:
                self._save(self._out)
            if seen.chart and (file := self._chart_file(seen)) != self._out:
                answer_of(seen, self._run).save(file)
                _tell(f"Saved the chart to {file}")
        return bool(seen.answer or seen.report) or seen.status == "approved"  # an explanation has no table

    def converse(self, conversation: Conversation) -> bool:
        self._last = conversation.last_released
        at_terminal = sys.stdin.isatty()
        if at_terminal:
            with suppress(ImportError):
                import readline  # noqa: F401 - gives input() its editing keys and history
            _tell("Ask a question, or type /help.")
        for exchange in conversation.earlier[-1:]:
            _tell(f"Carrying on from: {exchange.question}")
        while True:
            try:
                line = input("\n? " if at_terminal else "").strip()
                if line in ("/quit", "/exit"):
                    return True
                self._obey(conversation, line)
            except EOFError:
                return True
            except (KeyboardInterrupt, Stopped) as stop:
                if not at_terminal or getattr(stop, "exit_code", 0) == 128 + signal.SIGTERM:
                    raise
                _tell("\nStopped. Ctrl-D leaves.")
            except MasError as error:
                if not at_terminal:
                    raise
                _tell(f"Error: {error}")

    def _obey(self, conversation: Conversation, line: str) -> None:
        match line.split(maxsplit=1):
            case ["/filters"]:
                last = conversation.earlier[-1:]
                _tell(
                    "; ".join(last[0].filters) or f"Those of: {last[0].question}"
                    if last
                    else "No filter is active."
                )
            case ["/clear"]:
                conversation.clear()
                _tell("Cleared.")
            case ["/save", file]:
                self._save(Path(file).expanduser())
            case ["/remember", text]:
                _tell(conversation.teaching.remember(text).text)
            case ["/good", *question]:
                _tell(conversation.verify(*question).text)
            case ["/forget", which]:
                gone = conversation.teaching.forget(which)
                _tell(f"Removed {gone.correction.cited} from {gone.file}")
            case ["/remember" | "/forget" as word]:
                _tell("\n".join(listing(known := conversation.teaching.known())))
                if known and word == "/forget":
                    _tell("Say which: /forget ID")
            case [word, *_] if word.startswith("/") and word != "/use":
                _tell(_HELP)
            case [_, *_]:
                self.answer(conversation, line)

    def _chart_file(self, seen: Overview) -> Path:
        if self._out and self._out.suffix.lower() in PICTURES:
            return self._out
        return self._run / seen.task_id / "chart.png"

    def _check(self, file: Path) -> None:
        check_destination(file, list(dict.fromkeys([*FORMATS, *REPORT_SUFFIXES])))
        check_not_input(file, self._data)

    def _save(self, file: Path) -> None:
        if not (last := self._last):
            raise DataError("there is no answer to save yet")
        if file != self._out:
            self._check(file)
        suffixes, what = (FORMATS, "a table") if last.answer else (REPORT_SUFFIXES, "a report")
        if file.suffix.lower() not in suffixes:
            raise DataError(
                f"{file} was not written: the answer is {what}, which is saved as {', '.join(suffixes)}"
            )
        answer_of(last, self._run, public_location(self._data)).save(file)
        saved = f"{last.answer.rows:,} row(s)" if last.answer else "the report"
        _tell(f"Saved {'the chart' if file.suffix.lower() in PICTURES else saved} to {file}")

    def _lines(self, seen: Overview) -> list[str]:
        if seen.stop:
            return [plain(seen.final_summary or seen.stop.text, lines=seen.stop.kind == "explanation")]
        if filled := FilledReport.of(seen, self._run):
            return [*report_lines(filled), "", status_line(seen)]
        understood = seen.resolved_question
        lines = []
        if understood != seen.question:
            lines.append(click.style(f"Read as: {plain(understood)}", dim=True))
        if seen.answer:
            lines += result_lines(seen.answer, Blobs(self._run), _SHOWN, chart=sys.stdout.isatty())
            lines += ["", *wrapped(seen.final_summary)]
        lines += caveat_lines(seen, numbered=self._goes_on)
        if seen.alternatives and self._goes_on:
            lines.append(click.style("To take one of these answers, type /use and its number.", dim=True))
        if seen.answer:
            lines += ["", *(click.style(line, dim=True) for line in code_lines(seen.answer))]
        if seen.filters:
            lines.append(f"Filters: {plain('; '.join(seen.filters))}")
        return [*lines, status_line(seen)]

    def _receipt(self, message: str, heard: Heard) -> Json:
        """For a message that only teaches, with an answer's fields, so that a program can read every line."""
        return {
            **dict.fromkeys(("question", "resolved_question"), message),
            "status": "approved" if heard.taught else "rejected",
            "summary": heard.notice,
            **dict.fromkeys(
                ("confidence", "stop", "sql", "row_count", "task_id", "report", "chart", "changes")
            ),
            **{name: [] for name in ("columns", "types", "rows", "filters", "doubts", "caveats")},
            "assumption": "",
            "usage": Usage().model_dump(),
            "run": str(self._run),
        }


def answer_json(seen: Overview, run: Path, chart_file: Path) -> Json:
    answer, table = answer_of(seen, run), seen.answer
    return {
        "question": answer.question,
        "resolved_question": seen.resolved_question,
        "status": answer.status,
        "confidence": answer.confidence,
        "summary": answer.summary,
        "stop": seen.stop and seen.stop.model_dump(),
        "sql": answer.sql,
        "columns": table.columns if table else [],
        "types": table.types if table else [],
        "row_count": table.rows if table else None,
        "rows": read_rows(Blobs(run).get(table.blob), _JSON_ROWS) if table else [],
        **seen.model_dump(
            include={"filters", "assumption", "doubts", "caveats", "usage", "task_id", "changes"}
        ),
        "report": (filled := FilledReport.of(seen, run)) and filled.to_json(),
        "chart": seen.chart and seen.chart | {"file": str(chart_file)},
        "run": str(run),
    }


def _tell(text: str) -> None:
    click.echo(plain(text, lines=True), err=True)
