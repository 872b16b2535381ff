"""Runs the solver's code, and says what came of it in words that a model can act on."""

import re
from contextlib import suppress
from dataclasses import dataclass

from mas.agents.base import Policy, Turn
from mas.agents.executor.output_guards import guarded
from mas.agents.executor.work import Code, Work
from mas.agents.prompting.sections import one_line, show_result
from mas.agents.small_model.omissions import omissions
from mas.memory.corrections.usage import uses
from mas.messages.data import Probe, Result
from mas.messages.payloads import Assignment
from mas.tools.effects import RunPython, RunSql, ToolFailure
from mas.words import clip

_PROBE_CHARS = 1000
_EVERY_COLUMN = re.compile(r"(?i)(select\s+\*|from|describe|summarize)\s")
_ANY_ROWS = re.compile(r"(?is)(?!.*\border\s+by\b).*\blimit\s+\d+")


class Refused(Exception):
    """A call that did not work. The text is for the model."""


@dataclass(frozen=True)
class Attempt:
    turn: Turn
    policy: Policy
    assignment: Assignment
    work: Work

    @property
    def result_tokens(self) -> int:
        return min(self.policy.model.window // 8, self.policy.model.scaled(4000))

    async def probe(self, code: Code, *, save_as: str | None = None) -> tuple[Result, str]:
        """The result, and how it reads to the model. Raises Refused."""
        result = await self._run(code, RunSql(sql=code.text, save_as=save_as))
        seen = self.show(result)
        self.work.probes.append(
            Probe(
                language=code.language, code=code.text, saved_as=save_as or "", seen=clip(seen, _PROBE_CHARS)
            )
        )
        if result.mended:
            self.work.mended.append(code.key)
        return result, seen

    async def final(self, code: Code) -> Result:
        """The whole result, under the output guards. Raises Refused."""
        return await self._run(code, guarded(code.text, self.assignment.brief, self.assignment.plan))

    async def standalone(self, sql: str) -> str:
        """A query that others can run, who do not have this attempt's saved tables."""
        if self.work.saved and sql.strip():
            with suppress(ToolFailure):
                return (await self.turn.use(RunSql(sql=sql, saved=tuple(self.work.saved)))).code
        return sql

    def show(self, result: Result) -> str:
        return show_result(result, len(result.preview), self.result_tokens)

    def reason_to_hold(self, code: Code, result: Result) -> str:
        """Why the model should look at this result once more before it goes out, if it should."""
        if code.language != "sql" or code.key in self.work.held or not self.work.left:
            return ""
        probed = [Code(language=probe.language, text=probe.code).key for probe in self.work.probes]
        if result.mended and code.key not in self.work.mended:
            return "It had to be mended. If the repair is wrong, set `unmended` or write it another way."
        if not result.rows or result.remarks:
            return "Heed the remark. If it names the value that the question means, use exactly that value."
        if code.key in probed and (_EVERY_COLUMN.match(code.key) or _ANY_ROWS.fullmatch(code.key)):
            return f"That was a look at the data. The question is: {self.assignment.brief.question}"
        if probed[:1] == [code.key] and (lacking := omissions(self.assignment.brief, result)):
            question = self.assignment.brief.question
            return (
                f"That was your first probe, and it lacks {', '.join(lacking)}. The question is: {question}"
            )
        brief = self.assignment.brief
        for rule, unused in uses(brief.corrections, brief.question, result.code, result.sources):
            if unused and rule.kind == "rule" and not rule.gone:
                return (
                    f"It never uses {', '.join(unused)}, though the user's rule says: {one_line(rule.text)}"
                )
        return ""

    async def _run(self, code: Code, query: RunSql) -> Result:
        work, saved = self.work, tuple(self.work.saved)
        # A weak model sets a flag at random, so a repair can be refused only once it has been seen.
        mend = not (code.unmended and code.key in work.mended)
        try:
            if code.language == "python":
                result = await self.turn.use(RunPython(code=code.text, keep=query.keep, saved=saved))
            else:
                result = await self.turn.use(query.model_copy(update={"mend": mend, "saved": saved}))
        except ToolFailure as failure:
            work.error, work.same_error = failure.message, failure.message == work.error
            raise Refused(f"Error: {failure.message}") from None
        work.error, work.same_error = "", False
        if result.columns:
            work.last = code
        return result
