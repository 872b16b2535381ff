"""Chooses the definitions, formulas and conventions that apply. Sees no table."""

import re

from mas.agents.base import Agent, Turn
from mas.agents.prompting import knowledge
from mas.agents.prompting.sections import Section, take
from mas.agents.prompting.structured_reply import Reply, ask, opinion_of
from mas.memory.corrections.usage import ranked
from mas.memory.working import Slot
from mas.messages import payloads as p
from mas.messages.corrections import Correction
from mas.messages.findings import Passage
from mas.tools.effects import AskModel

PASSAGES = Slot("passages", tuple[Passage, ...])
SPARE = Slot("spare", tuple[Correction, ...])
_EXAMPLES = 2
JOB = """From the numbered documentation, choose what applies to the question: definitions, formulas, \
thresholds, units, codes, synonyms, and conventions that hold for every question. Code quotes your choice \
and the closest matches to the solver, who also gets the description of every column that it uses. Do not \
answer the question."""


class Selection(Reply):
    applicable: tuple[int, ...]
    """numbers of the passages that apply even in part, most important first; may be empty"""
    departure: str = ""
    """usually empty. Only if two passages contradict each other, so that the answer depends on which is
    followed: say how, in their words and not by their numbers"""


class DomainAnalyst(Agent):
    role = "domain"
    tools = (AskModel,)

    async def handle(self, turn: Turn) -> None:
        match turn.message.payload:
            case p.DomainSlice(question=question, passages=passages, corrections=corrections):
                turn.memory[PASSAGES] = passages
                taught = self._choose(question, corrections)
                spare = tuple(each for each in corrections if each.kind == "rule" and each not in taught)
                if spare:
                    turn.memory[SPARE] = spare
                analysis = await self._analyse(turn, question, passages)
                left_out = analysis.left_out + len(spare)
                turn.send(analysis.model_copy(update={"corrections": taught, "left_out": left_out}))
            case p.RuleLookup(words=words):
                room = min(self.policy.model.scaled(1000), self.policy.model.window // 8)
                spare_rules = (
                    Passage(number=-n, heading="The user's own rule", text=knowledge.show_correction(each))
                    for n, each in enumerate(turn.memory.get(SPARE) or (), 1)
                )
                found = knowledge.nearest(words, [*spare_rules, *turn.memory[PASSAGES]], room, matching=True)[
                    :10
                ]
                text = "\n".join(map(knowledge.show_passage, found)) or "No passage has those words."
                turn.send(p.LookupReply(text=text))
            case _:
                self.unexpected(turn)

    def _choose(self, question: str, corrections: tuple[Correction, ...]) -> tuple[Correction, ...]:
        """Every rule that fits, the oldest first, and the nearest examples. No model can drop one."""
        likely, model = ranked(corrections, question), self.policy.model
        room = min(model.window // 8, model.scaled(2000))
        rules = [each for each in likely if each.kind == "rule"]
        examples = [each for each in likely if each.kind == "example" and each.code][:_EXAMPLES]
        chosen = rules[: len(take(map(knowledge.show_correction, rules), room))]
        chosen += examples[: len(take(map(knowledge.show_correction, examples), room, at_least_one=False))]
        chosen += [each for each in corrections if each.kind == "example" and each.gone]  # only to be flagged
        return tuple(each for each in corrections if each in chosen)

    async def _analyse(self, turn: Turn, question: str, passages: tuple[Passage, ...]) -> p.DomainAnalysis:
        rules = [passage for passage in passages if not passage.about_field]
        room = min(
            self.policy.model.window // 8,
            self.policy.model.scaled(600 if self.policy.effort == "low" else 2000),
        )
        chosen = knowledge.nearest(question, rules, room)
        # While every rule can be quoted, there is nothing to choose.
        consults = bool(rules) and self.policy.consults(conflict=len(chosen) < len(rules))
        reply = await self._select(turn, question, passages) if consults else None
        if reply:
            # The best matches go along whatever the model chose: a missing rule costs more than a spare one.
            numbered = {passage.number: passage for passage in passages}
            picked = [numbered[n] for n in reply.applicable if n in numbered]
            chosen = list(dict.fromkeys([*picked[:25], *knowledge.nearest(question, rules, 250)]))
        # A convention holds for every question, and need share no word with this one.
        conventions = [rule for rule in rules if re.search("(?i)convention|约定", rule.heading)]
        chosen = list(dict.fromkeys([*chosen, *knowledge.nearest(question, conventions, room // 4)]))
        departure = reply.departure if reply else ""
        return p.DomainAnalysis(
            rules=tuple(chosen),
            left_out=len(set(rules) - set(chosen)),
            departure=departure,
            opinion=opinion_of(self.policy, reply, departure),
        )

    async def _select(self, turn: Turn, question: str, passages: tuple[Passage, ...]) -> Selection | None:
        """Of the columns' descriptions, only the nearest are shown: one may hold a formula."""
        rules = [passage for passage in passages if not passage.about_field]
        fields = [passage for passage in passages if passage.about_field]
        shown = knowledge.nearest(
            question, rules, min(self.policy.model.window // 2, self.policy.model.scaled(8000))
        )
        shown += knowledge.nearest(question, fields, 300, matching=True)
        lines, heading = [], ""
        for passage in sorted(shown, key=lambda passage: passage.number):
            if passage.heading != heading:
                lines.append(f"### {(heading := passage.heading)}")
            lines.append(f"[{passage.number}] {passage.text}")
        sections = [Section("Documentation", "\n".join(lines), 1), Section("Question", question)]
        return await ask(turn, self.policy, JOB, sections, Selection)
