"""The rules that a task's solver was shown, and what ties each of them to the answer."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mas.journal.history import History
from mas.journal.records import Json
from mas.memory.corrections.columns import mentions
from mas.memory.corrections.wording import content, subject
from mas.messages.corrections import Correction
from mas.traces.trace import Overview

_HEADING = re.compile(r"^\(.*?\) ")
_NUMBER = re.compile(r"(?<![\w.])\d+(?:,\d{3}(?!\d))*(?:\.\d+)?")
_QUOTED = re.compile(r"""(?<!\w)['"‘“]%?([^'"’”%\n]+)%?['"’”](?!\w)""")
_COMMENT = re.compile(r"""('[^']*'|"[^"]*")|(?:--|#).*""")


class Overlap(NamedTuple):
    held: list[str]
    """The rule's columns and values that the code holds."""
    absent: list[str]
    """Its values that the code lacks."""
    whole: bool
    """The code holds them all, and they are more than a lone number or column."""


def submission_of(history: History, seen: Overview) -> Json:
    """The message that took the answer to its reviewers, with its brief and plan. Or the latest of each."""
    payloads = [message.payload for message in reversed(history.messages.values())]
    answer = seen.answer and (seen.answer.blob, seen.answer.code)
    for payload in payloads:
        result = payload.get("result")
        if payload.get("brief") and result and (result["blob"], result["code"]) == answer:
            return payload
    return {part: next((p[part] for p in payloads if p.get(part)), None) for part in ("brief", "plan")}


def rules_of(history: History, seen: Overview) -> list[Json]:
    """One is `used` if it is cited, if the question or code has its term, or if the code holds it whole."""
    if not seen.answer:
        return []
    submission = submission_of(history, seen)
    brief, cites = submission.get("brief") or {}, (submission.get("plan") or {}).get("cites", ())
    columns = [c["name"] for table in brief.get("grounds", {}).get("tables", ()) for c in table["columns"]]
    code = seen.answer.code
    rules = list(_taught(brief, seen))
    written = [(each["id"], each["text"]) for each in brief.get("findings", ()) if each["kind"] == "rule"]
    for name, text in [*written, *_looked_up(history, [text for _, text in written])]:
        words = _HEADING.sub("", text).replace("*", "")
        held, absent, whole = overlap(words, code, columns)
        defined = subject(words)
        asked = bool(defined) and defined <= content(f"{seen.resolved_question} {code}")
        ties = {"cited": name in cites, "held": held, "absent": absent}
        rules.append({"id": name, "text": text, "used": name in cites or asked or whole, **ties})
    return rules


def _taught(brief: Json, seen: Overview) -> Iterator[Json]:
    """The coordinator has judged these already: its caveat quotes the rule, and says whether it was kept."""
    said = {getattr(caveat, "rule", ""): caveat for caveat in seen.caveats}
    for name, caveat in said.items():
        if name:
            yield {"id": name, "text": caveat.text, "taught": True, "used": True}
    for each in brief.get("corrections", ()):
        if (rule := Correction.model_validate(each, extra="ignore")).id not in said:
            yield {"id": rule.id, "text": rule.text, "taught": True, "used": False}


def _looked_up(history: History, known: Sequence[str]) -> list[tuple[str, str]]:
    replies = [m for m in history.messages.values() if (m.sender, m.type) == ("domain", "LookupReply")]
    passages = (text for reply in replies for text in re.split(r"\n(?! )", reply.payload["text"]))
    return [("", text) for text in dict.fromkeys(passages) if text not in known and _HEADING.match(text)]


def overlap(rule: str, code: str, columns: Sequence[str]) -> Overlap:
    code = _COMMENT.sub(r"\1", code)
    named = [name for name in dict.fromkeys(columns) if mentions(rule, name)]
    in_code = {float(number) for number in _NUMBER.findall(code.replace(",", " "))}
    numbers = {number: float(number.replace(",", "")) in in_code for number in _NUMBER.findall(rule)}
    labels = {label: mentions(code, label) for label in _QUOTED.findall(rule) if label not in named}
    labels |= {label: True for label in _QUOTED.findall(code) if label not in named and mentions(rule, label)}
    values = {f"'{label}'": there for label, there in labels.items()} | numbers
    held = [name for name in named if mentions(code, name)] + [v for v, there in values.items() if there]
    absent = [value for value, there in values.items() if not there]
    whole = len(held) == len(named) + len(values)
    return Overlap(held, absent, whole and (len(held) > 1 or any(labels.values())))
