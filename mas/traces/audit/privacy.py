"""The criterion of private context: where the text of each prompt came from."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from mas.journal.history import History, Mailbox, leaves
from mas.journal.records import Json, Performed, Turn
from mas.tools.json_form import REPLY_TITLE
from mas.tools.model import JOB_TITLE
from mas.traces.audit.mechanics import Examiner
from mas.traces.audit.observations import Observation, breach

_INSTRUCTIONS = re.compile(rf"(?s)(?<=\n\n)## (?:{JOB_TITLE}|{REPLY_TITLE})\n.*?(?:\n\n(?=## )|\Z)")
TELLTALE = 16
"""Shorter texts, such as `proceed` or a column's name, turn up in two places by chance."""

_CELLS = {"preview", "frequent", "profile"}
# The audit's own statement of each role's scope, as the fields that must not reach it.
_NEVER_SEES = {
    "coordinator": _CELLS,
    "resolver": _CELLS,
    "domain": _CELLS,
    "document": _CELLS,
    "vision": _CELLS,
    "schema": {"knowledge", "about_field"},
    "synthesizer": {"knowledge", "frequent", "preview"},
    "planner": {"knowledge", "frequent", "preview"},
}


def reply_of(effect: Performed) -> Any:
    """What the model said: its tool calls, its JSON object, or else its text."""
    said = effect.value or {}
    if calls := said.get("calls"):
        return {"thought": said["text"], "calls": [[c["name"], _parsed(c["arguments"])] for c in calls]}
    return _parsed(said.get("text", ""))


def _parsed(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.JSONDecoder(strict=False).raw_decode(text, text.index("{"))[0]
    return text


class PromptText(NamedTuple):
    instructions: list[str]
    """With any worked examples."""
    context: str
    exchange: list[str]


def prompt_of(effect: Performed) -> PromptText:
    chats = effect.request["prompt"]["messages"]
    contents = [chat["content"] + "".join(c["arguments"] for c in chat.get("calls", ())) for chat in chats]
    titled = [
        n for n, chat in enumerate(chats) if chat["role"] == "user" and chat["content"].startswith("## ")
    ]
    main = titled[-1] if titled else len(chats) - 1
    context, jobs = _INSTRUCTIONS.sub("", contents[main]), _INSTRUCTIONS.findall(contents[main])
    return PromptText([*contents[:main], *jobs], context, contents[main + 1 :])


def texts(value: Any) -> set[str]:
    return {text for _, text in leaves(value) if isinstance(text, str)}


def _words(value: Any) -> set[str]:
    return set(re.findall(r"\w+", " ".join({str(leaf) for _, leaf in leaves(value)})))


class PrivateContext(Examiner):
    """All that a team knows enters through some analyst's tool or model. So a prompt has been built from
    another's context if it quotes such a text, and its analyst had not been given the words for it."""

    name = "Private context"
    clauses = (
        "a prompt quotes nothing that only another analyst has",
        "an analyst gets only what its role may see",
    )

    def examine(self, history: History) -> Iterator[Observation]:
        known: defaultdict[Mailbox, set[str]] = defaultdict(set)
        origins: defaultdict[Mailbox, dict[str, Performed]] = defaultdict(dict)
        begun: set[str] = set()
        for record in history.records:
            if not isinstance(record, Performed | Turn) or record.turn not in history.messages:
                continue
            name, role = record.turn, record.agent
            mailbox = role, history.deliveries[name].thread
            own = known[mailbox]
            if name not in begun:
                begun.add(name)
                message = history.messages[name]
                own |= _words(message.payload)
                yield from self._scope(role, message.payload, message.type, name)
            if isinstance(record, Turn):
                continue
            learned = record.outcome
            if record.tool == "AskModel":
                yield self._provenance(record, mailbox, own, origins)
                learned = reply_of(record)
            else:
                yield from self._scope(role, learned, record.tool, name)
            own |= _words(learned)
            if "value" in record.outcome:
                for line in {line.strip() for text in texts(learned) for line in text.split("\n")}:
                    if len(line) >= TELLTALE:
                        origins[mailbox].setdefault(line, record)

    def _provenance(
        self, call: Performed, mailbox: Mailbox, own: set[str], origins: dict[Mailbox, dict[str, Performed]]
    ) -> Observation:
        instructions, context, exchange = prompt_of(call)
        own |= _words(instructions)
        prompt = "\n".join([context, *exchange])
        foreign = {
            line: origin
            for where, lines in origins.items()
            if where != mailbox
            for line, origin in lines.items()
        }
        for line, origin in foreign.items():
            if line in prompt and not _words(line) <= own:
                source = f"only the {origin.agent}'s {origin.tool} gave"
                note = f"the {call.agent}'s prompt quotes {line[:60]!r}, which {source}"
                return breach(note, origin.turn, call.turn)
        note = f"the {call.agent}'s prompt is checked against {len(foreign):,} texts that others hold"
        return Observation(self.clauses[0], [call.turn], note)

    def _scope(self, role: str, given: Json, source: str, turn: str) -> Iterator[Observation]:
        if role in _NEVER_SEES:
            fields = {field for field, value in leaves(given) if value not in (None, "")}
            if seen := fields & _NEVER_SEES[role]:
                yield breach(f"{source} shows the {role} {min(seen)!r}, which is outside its scope", turn)
            else:
                yield Observation(self.clauses[1], [turn], f"{source} keeps to the {role}'s scope")
        elif role == "reporter" and given.get("status") in ("rejected", "failed") and given.get("candidate"):
            yield breach("the reporter is shown a candidate that was not released", turn)
