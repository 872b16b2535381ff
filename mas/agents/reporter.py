"""Writes the summary from the released table. Never sees a rejected candidate."""

from mas.agents.base import Agent, Turn
from mas.agents.prompting.sections import Section, bullets, literal, one_line
from mas.agents.prompting.structured_reply import Reply, ask
from mas.messages import payloads as p
from mas.tools.effects import AskModel, ReadRows
from mas.words import clip

JOB = """Tell the person who asked what the answer is, in one or two plain sentences in the language of the \
question. They see the whole table too. Claim nothing that it does not show. If doubts are listed, mention \
one that matters."""


class Wording(Reply):
    summary: str


class Reporter(Agent):
    role = "reporter"
    tools = (AskModel, ReadRows)

    async def handle(self, turn: Turn) -> None:
        final = turn.message.payload
        if not isinstance(final, p.Final):
            self.unexpected(turn)
        answer = final.candidate
        if answer is None:
            turn.send(
                p.Summary(text=final.stop.text if final.stop else f"No answer: {final.decision.reason}")
            )
            return
        rows = await turn.use(ReadRows(blob=answer.blob, limit=10))
        reply = None
        if self.policy.deliberates and not self.policy.private:
            lines = [
                " | ".join(literal(clip(cell, 100) if cell else None, "") for cell in row) for row in rows
            ]
            table = "\n".join([one_line(" | ".join(answer.columns)), *lines])
            assumed = [f"The question was read so: {final.assumption}"] if final.assumption else []
            sections = [
                Section("Question", final.question),
                Section(f"Answer: {len(rows)} of {answer.rows:,} rows shown", table, 2),
                Section("The query", clip(answer.code, 1500), 3),
                Section("Doubts", bullets([*final.doubts, *assumed]), 1),
            ]
            reply = await ask(turn, self.policy, JOB, sections, Wording)
        if reply:
            text = reply.summary
        elif answer.rows == 1:
            text = "; ".join(
                f"{name} = {cell or 'NULL'}" for name, cell in zip(answer.columns, rows[0], strict=True)
            )
        else:
            text = f"{answer.rows:,} rows of {', '.join(answer.columns)}."
        turn.send(p.Summary(text=text, caveats=final.caveats))
