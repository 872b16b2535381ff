"""What was in each prompt, by how often it changes."""

import re
from collections import Counter
from typing import Literal

from pydantic import BaseModel

from mas.journal.history import History
from mas.traces.audit.privacy import prompt_of

Span = Literal["static", "session", "turn"]


class Part(BaseModel):
    title: str
    span: Span
    characters: int


class PromptParts(BaseModel):
    task: str
    turn: str
    agent: str
    tokens: int
    """As the server counted them."""
    parts: list[Part]

    def size(self, span: Span) -> int:
        return sum(part.characters for part in self.parts if part.span == span)


def split_prompts(history: History) -> list[PromptParts]:
    """The instructions are static. A section is per session if another of the task's prompts has it too."""
    calls = history.calls()
    sections = [_sections(prompt_of(call).context) for call in calls]
    uses = Counter(text for each in sections for text in {section.strip() for section in each})
    found = []
    for call, each in zip(calls, sections, strict=True):
        instructions, _, exchange = prompt_of(call)
        parts = [Part(title="Instructions", span="static", characters=sum(map(len, instructions)))]
        for text in each:
            title = text.partition("\n")[0][3:83] if text.startswith("## ") else "Context"
            span: Span = "session" if uses[text.strip()] > 1 else "turn"
            parts.append(Part(title=title, span=span, characters=len(text)))
        if exchange:
            size = sum(map(len, exchange))
            parts.append(Part(title="Earlier replies and their results", span="turn", characters=size))
        tokens = (call.value or {}).get("prompt_tokens", 0)
        found.append(
            PromptParts(task=history.task, turn=call.turn, agent=call.agent, tokens=tokens, parts=parts)
        )
    return found


def _sections(text: str) -> list[str]:
    return [section for section in re.split(r"(?<=\n\n)(?=## )", text) if section]
