"""A conversation: a run whose tasks are a person's questions, each told of those before it."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from functools import reduce
from itertools import count
from pathlib import Path
from typing import NamedTuple

from mas.bus.effect_runner import Model
from mas.config.settings import Settings
from mas.data.backends.registry import without_password
from mas.data.service.access import Access
from mas.errors import ConfigError, DataError
from mas.journal.history import History
from mas.journal.records import Asked, Cleared, ConversationOpened
from mas.llm.absent import AbsentModel
from mas.memory.corrections.requests import is_correction, is_statement, request_in
from mas.memory.corrections.scope import Scope, same_frames
from mas.memory.corrections.wording import bears_on, content, subject
from mas.messages.base import digest
from mas.messages.findings import Exchange, Pick
from mas.messages.payloads import Question
from mas.runs.batch import open_run
from mas.runs.folder import RunFolder, starts_of
from mas.runs.offers import Offers
from mas.runs.rerun import Original
from mas.runs.resuming import check_unchanged
from mas.runs.tasks import Task, checked_question, locate
from mas.runs.teaching import Taught, Teaching
from mas.runs.team import Team, Watcher, interruptible
from mas.runtime.ray.daemon import running_daemon
from mas.traces.trace import Overview, with_children

_REMEMBERED = 5
_EARLIER = "Before that choice: "
_VOLATILE_CLAIMS = {"exp", "iat", "nbf", "jti", "session_id", "amr"}


class Heard(NamedTuple):
    question: str
    """What is left to answer, if anything."""
    notice: str = ""
    taught: Taught | None = None
    typed: bool = True
    """Whether the question is in the person's words."""


class Conversation:
    """All that it knows is folded from the journals, so a restart loses nothing."""

    def __init__(
        self, team: Team, context: Path | str, origin: Scope | None = None, offers: Offers | None = None
    ) -> None:
        self._offers = offers
        self._team = team
        self._context = context
        self._origin = origin
        self.teaching = Teaching(team.settings, context, origin)

    @property
    def earlier(self) -> tuple[Exchange, ...]:
        cleared = {task for r in self._team.journal.records if isinstance(r, Cleared) for task in r.forgotten}
        return reduce(following, (seen for seen in self._asked() if seen.task_id not in cleared), ())

    @property
    def last_answer(self) -> Overview | None:
        return next((seen for seen in reversed(self._asked()) if seen.answer), None)

    @property
    def last_released(self) -> Overview | None:
        """A table or a report."""
        return next((seen for seen in reversed(self._asked()) if seen.answer or seen.report), None)

    def _asked(self) -> list[Overview]:
        """The person's own questions that were seen through."""
        return [seen for seen in self._team.overviews.values() if seen.closed and not seen.parent_task]

    def clear(self) -> None:
        """The next question starts afresh, with no filter."""
        self._team.journal.append(Cleared(forgotten=list(self._team.overviews)))
        self._team.journal.sync()

    def hear(self, message: str) -> Heard:
        """Saves what the message asks to have remembered. Pass only a person's own typing. It blocks."""
        message, last = checked_question(message), self._asked()[-1:]
        if not (request := request_in(message)):
            unsaved = "That is not saved beyond this conversation. To keep it, say: Remember that ..."
            return Heard(message, unsaved if last and is_correction(message) else "")
        said = last[0].question if last and last[0].task_id in self._typed() else ""
        rule = request.rule or (said if is_statement(said) and (subject(said) or is_correction(said)) else "")
        if not rule:
            return Heard(request.question, "Nothing was saved. Give the rule itself: Remember that ...")
        taught = self.teaching.remember(rule)
        # An answer that has just been corrected is given again.
        answered = self.earlier[-1].question if self.earlier and request.rule else ""
        again = answered if bears_on(taught.saved.correction, answered) else ""
        return Heard(request.question or again, taught.text, taught, typed=bool(request.question))

    def verify(self, question: str = "") -> Taught:
        """Keeps the last answer's code as an example, for the question as the person typed it. It blocks."""
        asked, last = self._asked(), self.last_released
        if not (last and (answer := last.answer)):
            raise DataError("a report has no one query to keep" if last else "there is no answer to keep yet")
        if not (question := question or _own_words(asked[: asked.index(last) + 1], self._typed())):
            raise DataError("say which question that answers: /good QUESTION")
        return self.teaching.verify(question, answer)

    def _typed(self) -> set[str]:
        return {
            task for r in self._team.journal.records if isinstance(r, Asked) and r.typed for task in r.tasks
        }

    async def ask(self, question: str, *, typed: bool = False) -> Overview:
        """`/use N` asks for the last answer's Nth alternative. `typed` vouches that a person wrote it."""
        question, earlier = checked_question(question), self.earlier
        if command := re.fullmatch(r"/use\b\s*\[?(.*?)\]?", question.strip()):
            question, earlier = self._picking(command[1])
        return await self.put(
            Question(text=question, interactive=True, earlier=earlier), typed=typed and not command
        )

    async def put(self, question: Question, *, typed: bool = False) -> Overview:
        name = next(name for n in count(1) if not (self._team.folder.path / (name := f"task_{n}")).exists())
        key = original = None
        if self._offers and not (question.earlier or question.investigate):
            key = self._offers.key(question.text)
            with interruptible():  # it may wait for the person's word
                original = self._offers.take(question.text)
        self._team.journal.append(Asked(tasks=[name], typed=typed or None, key=key))
        return await self._answer(self._task(name, question), original)

    async def resume(self, history: History) -> Overview:
        question = Question.model_validate(history.of_type("Question")[0].payload, extra="ignore")
        task = self._task(history.task, question)
        check_unchanged(task, history)
        return await self._answer(task)

    def _task(self, name: str, asked: Question) -> Task:
        return Task(
            name,
            asked.text,
            self._context,
            whole=False,
            earlier=asked.earlier,
            interactive=asked.interactive,
            investigate=asked.investigate,
            origin=self._origin,
        )

    async def _answer(self, task: Task, original: Original | None = None) -> Overview:
        team = self._team
        team.watcher.begin(1)
        try:
            effort = team.policies["coordinator"].effort
            seen = await (original.rerun(team, task) if original else team.answer(task, effort))
        finally:
            team.watcher.close()
        return with_children(seen, team.overviews.values())

    def _picking(self, number: str) -> tuple[str, tuple[Exchange, ...]]:
        last = self.last_answer
        offered = {str(n): caveat for n, caveat in enumerate(last.alternatives if last else (), 1)}
        if not (last and offered):
            raise ConfigError("there is no alternative to use: the last answer must offer one")
        if number not in offered:
            raise ConfigError(f"/use takes the number of an alternative: {', '.join(offered)}")
        chosen, before = offered[number].model_dump(), _exchange(last, "")
        language, code, condition = (
            chosen["result"]["language"],
            chosen["result"]["code"],
            chosen["condition"],
        )
        # An alternative is to the answer as it stood, so an earlier choice stays in the question.
        question = f"{before.question} Give the answer {condition}."
        assumptions = (
            f"As you chose, this is the answer {condition}.",
            *(_EARLIER + text.removeprefix(_EARLIER) for text in before.assumptions),
        )
        for seen in self._asked():
            if seen.answer and seen.answer.code == code:  # the person goes back to it
                question, assumptions = seen.resolved_question, _exchange(seen, "").assumptions
        pick = Pick(language=language, code=code, assumptions=assumptions, replaces=before.sql)
        return question, (before.model_copy(update={"pick": pick}),)


def following(earlier: tuple[Exchange, ...], seen: Overview) -> tuple[Exchange, ...]:
    """What the next question is told of, after this one."""
    asked_back = seen.stop.text if seen.stop and seen.stop.kind == "ambiguous" else ""
    if not (seen.answer or asked_back or seen.report):
        return earlier
    return (*earlier, _exchange(seen, asked_back))[-_REMEMBERED:]


def _own_words(asked: list[Overview], typed: set[str]) -> str:
    """A follow-up's resolved form is a model's, so the questions that it draws on stand in for it."""
    last = asked[-1]
    words = [last.question] if last.task_id in typed else []
    unexplained = content(last.resolved_question) - content(" ".join(words))
    for seen in reversed(asked[-_REMEMBERED - 1 : -1]):
        if seen.task_id in typed and (drawn := unexplained & content(seen.question)):
            words.insert(0, seen.question)
            unexplained -= drawn
    return " / ".join(words)


def _exchange(seen: Overview, asked_back: str) -> Exchange:
    if not (answer := seen.answer):
        return Exchange(question=seen.resolved_question, filters=tuple(seen.filters), asked_back=asked_back)
    return Exchange(
        question=seen.resolved_question,
        filters=tuple(seen.filters),
        columns=tuple(answer.columns),
        types=tuple(answer.types),
        sql=answer.code if answer.language == "sql" else "",
        program=answer.code if answer.language == "python" else "",
        rows=answer.rows,
        blob=answer.blob,
        assumptions=tuple(caveat.text for caveat in seen.caveats if caveat.kind == "assumption"),
        alternatives=tuple(caveat.model_dump()["condition"] for caveat in seen.alternatives),
    )


@asynccontextmanager
async def open_conversation(
    data: Path | str,
    out: Path,
    settings: Settings,
    *,
    watcher: Watcher | None = None,
    model: Model | None = None,
    origin: Scope | None = None,
    reuse: bool = False,
    sole_question: str | None = None,
) -> AsyncIterator[Conversation]:
    """Carries on the conversation in `out`, if there is one. `origin` says what `data` is a copy of.

    With `reuse`, the answers of the runs beside `out` are offered. One for `sole_question` needs no model.
    """
    context = locate(data)
    about = await asyncio.to_thread(_subject, context, origin, settings, watcher or Watcher())
    records = RunFolder(out).records()
    began = next((record.subject for record in records if isinstance(record, ConversationOpened)), None)
    other = began != about or (origin and origin.frames and not _had_frames(RunFolder(out), origin))
    if records and other and (began or starts_of(records)[0].tasks):
        raise ConfigError(f"{out} is about other data, or belongs to another identity; choose another name")
    if settings.runtime is None and not (settings.address or running_daemon()):
        settings = settings.model_copy(update={"runtime": "inline"})
    offers = None
    if isinstance(context, Path) and not origin:
        offers = Offers(settings, context, out.parent if reuse else None, watcher or Watcher())
        with interruptible():
            model = AbsentModel() if sole_question and not records and offers.peek(sole_question) else model
    async with open_run(
        [], out, settings, resume=True, new_team=True, reruns=reuse, watcher=watcher, model=model
    ) as team:
        team.journal.append(ConversationOpened(subject=about))
        conversation = Conversation(team, context, origin, offers)
        known = await asyncio.to_thread(conversation.teaching.known)
        warnings = [taught.saved.correction.warning for taught in known] or conversation.teaching.strays()
        for warning in filter(None, warnings):
            team.watcher.notice(warning)
        yield conversation


def _had_frames(folder: RunFolder, origin: Scope) -> bool:
    """Whether the last question that loaded any data was about DataFrames of this shape."""
    for history in filter(None, map(folder.history, reversed(folder.tasks()))):
        for loaded in (effect.value for effect in history.performed("LoadCatalog") if effect.value):
            had = {Path(t["source"]).stem: [c["name"] for c in t["columns"]] for t in loaded["tables"]}
            shared = had.keys() & origin.frames.keys()
            return same_frames(*({name: each[name] for name in shared} for each in (had, origin.frames)))
    return True


def _subject(context: Path | str, origin: Scope | None, settings: Settings, watcher: Watcher) -> str:
    """What is asked about, by whom, and how privately. Also opens the data, and passes on its notices."""
    from mas.data.service.task_data import TaskData

    access = Access.under(settings, "", str(context))
    with closing(TaskData(access)) as data:
        for notice in data.notices():
            watcher.notice(notice)
    if origin:
        return digest([sorted(map(str, origin.paths)), sorted(origin.frames), settings.privacy])
    if isinstance(context, Path):
        return digest([str(context), settings.privacy])
    claims = {name: value for name, value in (access.claims or {}).items() if name not in _VOLATILE_CLAIMS}
    return digest([without_password(context), settings.database.role, claims, settings.privacy])
