"""Carries a task on, live, from one of its messages into a new run."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from mas.bus.effect_runner import Model
from mas.config.settings import Settings
from mas.errors import ConfigError, DataError
from mas.journal.code_version import code_digest
from mas.journal.history import History
from mas.journal.open import chosen_tasks, read_history
from mas.journal.records import Fork, Input, Json, Message, Parent, Record, Resumed, Turn, to_json
from mas.llm.absent import AbsentModel
from mas.messages.payloads import PAYLOADS
from mas.replay.data import task_in
from mas.router.table import ROUTES, route
from mas.runs.batch import open_run
from mas.runs.folder import RunFolder, starts_of
from mas.runs.policies import make_policies
from mas.runs.resuming import check_unchanged, misfit, recorded_settings
from mas.runs.tasks import checked_question
from mas.runs.team import Team, Watcher
from mas.tools.model import ModelTraits
from mas.traces.trace import Overview, with_children

# Not the endpoint, the notes' folder or unconfined Python: someone else's run must not choose where a key
# is sent, or what may be touched on this machine.
_INHERITED = ("strict", "solo", "without", "analysts", "privacy", "house", "layouts", "encoding")


async def fork_task(
    run: Path,
    task: str,
    at: str,
    data: Path,
    out: Path,
    settings: Settings,
    *,
    edits: Mapping[str, str] | None = None,
    watcher: Watcher | None = None,
    model: Model | None = None,
) -> Overview:
    """The fork's overview. `at` is a message's id, the start of one, or a type for its first message.

    `edits` maps dotted paths in the payload to new values: JSON, or plain text where text stands now.
    The fork of a child task goes on to its investigation's new report, and returns that task's overview.
    """
    parent = RunFolder(run)
    (task,) = chosen_tasks(run, parent.tasks(), [task])
    history, sealed = read_history(run, task), parent.records()
    if not sealed:
        raise ConfigError(f"{run} has no run.jsonl, which holds its settings")
    if RunFolder(out).records():
        raise ConfigError(f"{out} already holds a run; choose another --out")
    if history.of_type("RerunRequest"):
        raise ConfigError(f"{task} is a rerun, in which nobody chose anything; fork its parent")
    chosen = _find(history, at)
    prefix = History(_up_to(history.records, chosen.id))
    header, terms = prefix.header, prefix.terms
    fork = Fork(parent=Parent(run=_name(run), digest=sealed[-1].hash, head=history.head), at=chosen.id)
    edited = _edited(chosen, edits) if edits else chosen.payload
    settings = _inherit(settings, starts_of(sealed)[0].settings, terms.effort)
    unfit = _unfit(prefix, settings)
    if unfit and edits:
        raise ConfigError(
            f"another version of mas sent that message, and its turns no longer fit ({unfit}); "
            "fork at Question, and edit the message in that run"
        )
    inputs = task_in(data, read_history(run, header.parent_task).header if header.parent_task else header)
    check_unchanged(replace(inputs, question=header.question), prefix)
    if edits:
        fork.original, chosen.payload = chosen.payload, edited
    copies = [_Copy(prefix, fork, unfit)]
    if header.parent_task and not (edits and chosen.type == "Question"):
        asker = _until_answered(read_history(run, header.parent_task), task)
        copies.append(_Copy(asker, replace(fork, original=None), _unfit(asker, settings)))
    elif header.parent_task:  # nobody asked the edited question
        header.parent_task = None
    if edits and chosen.type == "Question":
        header.question = edited["text"]
    top = copies[-1].prefix
    copies += (_Copy(child, replace(fork, original=None)) for child in _finished_children(run, top, task))
    inputs = replace(inputs, id=top.task, question=top.header.question)
    recorded = json.dumps([to_json(record) for copy in copies for record in copy.prefix.records])
    names = set(re.findall(r'"([0-9a-f]{64})"', recorded))
    blobs = [parent.blobs.get(name) for name in names if (run / "blobs" / name).exists()]
    if terms.policies["coordinator"]["model"].get("absent") and not (model or settings.model.base_url):
        model = AbsentModel()

    async with open_run([inputs], out, settings, parent=fork.parent, watcher=watcher, model=model) as team:
        coordinator = team.policies["coordinator"]
        was, now = terms.policies["coordinator"]["model"]["name"], coordinator.model.name
        if was != now:
            team.watcher.notice(f"The run used the model {was}; the fork goes on with {now}.")
        if terms.code != code_digest():
            team.watcher.notice("The run was made by another version of the analysts.")
        for content in blobs:
            team.folder.blobs.put(content)
        for copy in copies:
            _write(team, copy)
        team.watcher.begin(1)
        return with_children(await team.answer(inputs, coordinator.effort), team.overviews.values())


class _Copy(NamedTuple):
    """What a fork inherits of one task."""

    prefix: History
    fork: Fork
    unfit: str = ""


def _write(team: Team, copy: _Copy) -> None:
    header, terms = copy.prefix.header, team.terms(team.policies["coordinator"].effort)
    header.parent = copy.fork.parent
    with team.folder.journal(header.task) as journal:
        for record in copy.prefix.records:
            journal.append(record)
        journal.append(Resumed(**terms, fork=copy.fork))
        if copy.unfit:
            team.start_again(journal, header, terms, copy.unfit)
        if header.parent_task:  # its parent looks for it among the tasks that have been started
            team.overviews[header.task] = team.folder.publish(History(journal.records))


def _until_answered(asker: History, child: str) -> History:
    """An investigation as it stood while it waited for this child."""
    answers = (e for e in asker.performed("AskChild") if e.value and e.value["task"] == child)
    if (answer := next(answers, None)) is None:
        raise ConfigError(f"{asker.task} has not heard from {child} yet; resume it, and then fork")
    return History(asker.records[: answer.seq - asker.header.seq])


def _finished_children(run: Path, prefix: History, forked: str) -> Iterator[History]:
    """Those that had answered, and those that were at work beside a forked child. None is paid for again."""
    asked = {e.value["task"]: e for e in read_history(run, prefix.task).performed("AskChild") if e.value}
    for name, effect in asked.items():
        beside = forked in asked and effect.started <= asked[forked].time
        if name != forked and (beside or effect.seq <= prefix.records[-1].seq):
            yield read_history(run, name)


def _unfit(prefix: History, settings: Settings) -> str:
    """Why today's team cannot go on from there. A change of team that cannot work is refused."""
    recorded = prefix.terms.policies
    if prefix.terms.code == code_digest():
        _check_team(prefix, list(recorded), settings.team)
        return ""
    traits = ModelTraits.model_validate(recorded["coordinator"]["model"], extra="ignore")
    policies = make_policies(settings, traits, lambda _: None)
    return misfit(prefix, {role: policy.model_dump(mode="json") for role, policy in policies.items()})


def _name(run: Path) -> str:
    """Not the whole path, which would say more of this machine than an auditor needs."""
    return run.resolve().name


def _find(history: History, at: str) -> Message:
    messages = history.messages.values()
    found = [m for m in messages if m.type.casefold() == at.casefold() and m.receiver != "user"][:1]
    found = found or [message for message in messages if message.id.startswith(at)]
    if len(found) != 1:
        problem = f"{len(found)} messages that begin with {at!r}" if found else f"no message {at!r}"
        raise ConfigError(f"{history.task} has {problem}; mas replay --show lists them")
    if found[0].receiver == "user":
        raise ConfigError(f"message {at} goes to the user, so nothing follows from it; choose an earlier one")
    return found[0]


def _up_to(records: Sequence[Record], message: str) -> list[Record]:
    """Through the record that sent the message, and the notes of any earlier fork at that same point."""
    sending = (
        n
        for n, r in enumerate(records)
        if isinstance(r, Turn | Input)
        for s in r.sent
        if s.message.id == message
    )
    end = 1 + next(sending)
    while end < len(records) and isinstance(records[end], Resumed):
        end += 1
    return list(records[:end])


def _edited(message: Message, edits: Mapping[str, str]) -> Json:
    kind, payload = message.type, json.loads(json.dumps(message.payload))  # equal parts may be one object
    for path, text in edits.items():
        holder: Any = None
        value: Any = payload
        key: str | int = ""
        for step in path.split("."):
            holder, key = value, int(step) if isinstance(value, list) and step.isdecimal() else step
            keys = range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ()
            if key not in keys:
                there = ", ".join(map(str, keys)) or "nothing"
                raise ConfigError(f"this {kind} has no {path}; in place of {step!r} there is {there}")
            value = holder[key]
        try:
            holder[key] = text if isinstance(value, str) else json.loads(text)
        except (ValueError, RecursionError):
            raise ConfigError(f"{path} is not text, so its value must be JSON") from None
    try:
        if kind == "Question":
            payload["text"] = checked_question(payload["text"])
        return PAYLOADS[kind].model_validate(payload, extra="ignore").model_dump(mode="json")
    except DataError as error:
        raise ConfigError(str(error)) from None
    except ValidationError as error:
        first = error.errors()[0]
        raise ConfigError(f"that is no {kind}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None


def _inherit(settings: Settings, recorded: Json, effort: str) -> Settings:
    """The parent's team and limits, except for what is given anew."""
    was = recorded_settings(recorded, (*_INHERITED, "limits"))
    kept = {name: getattr(was, name) for name in _INHERITED if name not in settings.model_fields_set}
    if "privacy" not in kept and settings.privacy != was.privacy:
        raise ConfigError(f"the run has privacy = {was.privacy}, which a fork cannot change; start a new run")
    anew = {"run_seconds": None, "run_tokens": None} | settings.limits.model_dump(exclude_unset=True)
    model = settings.model
    if model.base_url and model.base_url == recorded["model"]["base_url"]:
        model = model.model_copy(update={"name": model.name or recorded["model"]["name"]})
    own = {"effort": settings.effort or effort, "limits": was.limits.model_copy(update=anew), "model": model}
    return settings.model_copy(update=kept | own)


def _check_team(prefix: History, old: Sequence[str], new: Sequence[str]) -> None:
    """An analyst can join or leave only before it would have heard, or been named in, any message."""
    if not (changed := set(old) ^ set(new)):
        return
    for message in prefix.messages.values():
        kind, sender = message.type, message.sender
        heard = {*route(kind, sender, old), *route(kind, sender, new)} if kind in ROUTES else set()
        if involved := changed & {*heard, *message.payload.get("specialists", ())}:
            raise ConfigError(
                f"the {min(involved)} cannot join or leave the team once {kind} has been sent; "
                "fork at an earlier message"
            )
