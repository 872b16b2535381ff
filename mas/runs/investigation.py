"""An investigation: one task whose question is a goal, from its start or from where it was interrupted."""

from pathlib import Path

from mas.bus.effect_runner import Model
from mas.config.settings import Settings
from mas.errors import ConfigError
from mas.journal.history import History
from mas.llm.absent import AbsentModel
from mas.memory.corrections.scope import Scope
from mas.messages.payloads import Question
from mas.messages.reports import OVERVIEW
from mas.runs.conversation import open_conversation
from mas.runs.folder import RunFolder
from mas.runs.tasks import checked_question
from mas.runs.team import Watcher
from mas.traces.trace import Overview, overview, with_children


async def investigate(
    data: Path | str,
    goal: str,
    out: Path,
    settings: Settings,
    *,
    no_model: bool = False,
    resume: bool = False,
    origin: Scope | None = None,
    watcher: Watcher | None = None,
    model: Model | None = None,
) -> Overview:
    """Its usage includes its children's. To resume a finished one needs no model, and writes nothing."""
    if "investigator" not in settings.team:
        raise ConfigError("a report needs the investigator; leave out --solo and --without investigator")
    question = checked_question(goal) if goal.strip() else OVERVIEW
    folder = RunFolder(out)
    begun = _last_investigation(folder, goal and question) if resume else None
    if begun and begun.closed:
        everything = (overview(history) for history in map(folder.history, folder.tasks()) if history)
        return with_children(overview(begun), everything)
    if no_model or (begun and begun.terms.policies["coordinator"]["model"].get("absent")):
        model = AbsentModel()
        without = tuple(dict.fromkeys((*settings.without, "document", "vision")))
        settings = settings.model_copy(update={"effort": "low", "without": without})
    async with open_conversation(
        data, out, settings, origin=origin, watcher=watcher, model=model
    ) as conversation:
        if begun:
            return await conversation.resume(begun)
        return await conversation.put(Question(text=question, investigate=True))


def _last_investigation(folder: RunFolder, question: str) -> History:
    for history in filter(None, map(folder.history, reversed(folder.tasks()))):
        asked = any(message.payload.get("investigate") for message in history.of_type("Question"))
        if (asked or history.of_type("Inquiry")) and question in ("", history.header.question):
            return history
    raise ConfigError(
        f"{folder.path} holds no investigation{' of this goal' if question else ''} to carry on"
    )
