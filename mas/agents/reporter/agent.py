"""Writes the summary from the released table. Code fills in every figure. Never sees a refused candidate."""

from collections.abc import Sequence

from mas.agents.base import Agent, Turn
from mas.agents.prompting.sections import Section, bullets, show_rows
from mas.agents.prompting.structured_reply import Reply, ask
from mas.agents.reporter.charting import CHARTED_ROWS, chart_for
from mas.agents.reporter.conclusion import conclude
from mas.agents.reporter.contrast import COMPARED_ROWS, Rows, filled, rows_of
from mas.messages import payloads as p
from mas.messages.charts import refitted
from mas.messages.figures import BadReference, resolve, unbacked, unbacked_words
from mas.messages.findings import Exchange
from mas.messages.verdicts import Candidate
from mas.tools.effects import AskModel, ReadRows
from mas.words import clip

SUMMARISING = """Tell the person who asked what the answer is, in one or two plain sentences in the language \
of the question. They see the whole table too, and its caveats. Claim nothing that it does not show."""
EXPLAINING = """The person asks about the last answer. Reply in a few plain sentences in their language: \
which data it used, which rows counted, and what was computed. Claim nothing that the code does not show."""
_FIGURES = """Never type a figure, in digits or in words. Write {column} for a cell of the first row and \
{column@3} for one of the third, and code fills it in. {column:%} shows a fraction as a percentage."""
_SHOWN_ROWS = 10


class Wording(Reply):
    summary: str


class Reporter(Agent):
    role = "reporter"
    tools = (AskModel, ReadRows)

    async def handle(self, turn: Turn) -> None:
        final = turn.message.payload
        if not isinstance(final, p.Final):
            self.unexpected(turn)
        if final.investigation:
            turn.send(await conclude(turn, self.policy, final.investigation))
        elif final.candidate:
            compared = any(caveat.result for caveat in final.caveats)
            table = await rows_of(turn, final.candidate, COMPARED_ROWS if compared else _SHOWN_ROWS)
            caveats = await turn.together(filled(turn, caveat, table) for caveat in final.caveats)
            text, chart = await self._summarise(turn, final, final.candidate, table), None
            if asked := final.chart_request:
                points = await rows_of(turn, final.candidate, CHARTED_ROWS)
                chart = await chart_for(
                    turn, self.policy, asked, final.question, final.candidate.code, points
                )
                text = text if chart else f"{text.rstrip('.')}. No chart fits this result."
            elif final.saved_chart:
                points = await rows_of(turn, final.candidate, CHARTED_ROWS)
                chart = refitted(final.saved_chart, points.columns, points.types, points.first)
            turn.send(p.Summary(text=text, caveats=tuple(caveats), chart=chart))
        elif final.stop:
            words = await self._explain(turn, final.question, final.explains) if final.explains else ""
            turn.send(p.Summary(text=words or final.stop.text))
        else:
            turn.send(p.Summary(text=f"No answer: {final.decision.reason}"))

    async def _summarise(self, turn: Turn, final: p.Final, answer: Candidate, table: Rows) -> str:
        if self.policy.consults(conflict=final.interactive) and not self.policy.private:
            sections = [Section("Question", final.question), Section("The query", clip(answer.code, 1500), 3)]
            if words := await self._word(turn, SUMMARISING, sections, table, [final.question]):
                return words
        if answer.rows == 1:
            cells = zip(table.columns, table.first[0], strict=True)
            return "; ".join(f"{name} = {cell or 'NULL'}" for name, cell in cells)
        return f"{answer.rows:,} rows of {', '.join(answer.columns)}."

    async def _explain(self, turn: Turn, question: str, last: Exchange) -> str:
        """An account of a method may quote the numbers in its code."""
        code = last.sql or last.program
        first = () if self.policy.private else await turn.use(ReadRows(blob=last.blob, limit=_SHOWN_ROWS))
        sections = [
            Section("The last question", last.question),
            Section("The code that answered it", clip(code, 6000), 1),
            Section("What was assumed", bullets(last.assumptions), 1),
            Section("Question", question),
        ]
        table = Rows(last.columns, last.types, first, last.rows)
        return await self._word(turn, EXPLAINING, sections, table, [question, last.question, code])

    async def _word(
        self, turn: Turn, job: str, sections: list[Section], table: Rows, backing: Sequence[str]
    ) -> str:
        """Empty if the model gives no text whose every figure is backed."""
        rows = table.first[:_SHOWN_ROWS]
        backing = [
            *backing,
            *table.columns,
            str(table.total),
            *(cell for row in rows for cell in row if cell),
        ]

        def check(reply: Wording) -> str | None:
            try:
                pieces = resolve(reply.summary, table.columns, table.types, rows)
            except BadReference as error:
                return str(error)
            words = " ".join(piece for piece in pieces if isinstance(piece, str))
            typed = [*unbacked(words, backing), *unbacked_words(words, backing)]
            return f"no cell holds {typed[0]}; refer to a cell, or leave it out" if typed else None

        sections = [*sections, Section("The answer", show_rows(table.columns, rows, table.total, 1000), 2)]
        reply = await ask(turn, self.policy, f"{job} {_FIGURES}", sections, Wording, check=check, repairs=1)
        pieces = resolve(reply.summary, table.columns, table.types, rows, places=4) if reply else []
        return "".join(piece if isinstance(piece, str) else piece.text for piece in pieces)
