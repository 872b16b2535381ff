"""What must be the same for a run to be carried on."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from pydantic import ValidationError

from mas.agents.base import Policy
from mas.config.settings import Settings
from mas.encoding import read_text
from mas.errors import ConfigError, DataError
from mas.journal.code_version import code_digest
from mas.journal.format1 import unchanged_files
from mas.journal.history import History
from mas.journal.records import Json, RunStarted
from mas.messages.base import Role
from mas.runs.tasks import Task
from mas.tools.model import ModelTraits
from mas.traces.repeat import Divergence, repeat_turns

_SHAPE_THE_TEAM = (
    "effort",
    "strict",
    "solo",
    "without",
    "analysts",
    "privacy",
    "house",
    "reviewers",
    "layouts",
)


def recorded_settings(recorded: Json, names: Iterable[str]) -> Settings:
    """Those of a run's settings, without any that this version no longer has."""
    try:
        return Settings.model_validate({n: recorded[n] for n in names if n in recorded}, extra="ignore")
    except ValidationError as error:
        raise ConfigError(
            f"this version cannot take up the run's settings: {error.errors()[0]['msg']}"
        ) from None


def resumed_settings(settings: Settings, header: RunStarted) -> Settings:
    """The team stays as it was, and so does any limit that is not given anew. No permission carries over."""
    recorded = recorded_settings(header.settings, (*_SHAPE_THE_TEAM, "limits"))
    recorded = recorded.model_copy(update={"effort": header.policies["coordinator"]["effort"]})
    for name in _SHAPE_THE_TEAM:
        if name in settings.model_fields_set and getattr(settings, name) != getattr(recorded, name):
            was = recorded.model_dump(mode="json")[name]
            raise ConfigError(
                f"the run was started with {name} = {was}; resume with that, or start a new run"
            )
    limits = recorded.limits.model_copy(
        update={"run_seconds": None} | settings.limits.model_dump(exclude_unset=True)
    )
    kept = {name: getattr(recorded, name) for name in _SHAPE_THE_TEAM}
    return settings.model_copy(update={**kept, "limits": limits})


def resumed_policies(starts: Sequence[RunStarted], model: ModelTraits) -> dict[Role, Policy] | None:
    """None if only other code has worked on the run, since its team need not be today's."""
    if starts and (name := starts[0].policies["coordinator"]["model"]["name"]) != model.name:
        raise ConfigError(f"the run was started with the model {name}, not {model.name}; resume with that")
    own = next((start for start in starts if start.code == code_digest()), None)
    return {role: Policy.model_validate(policy) for role, policy in own.policies.items()} if own else None


def misfit(history: History, policies: Mapping[Role, Json]) -> str:
    """Why today's team cannot carry on from the turns that other code took. Empty if it can."""
    if history.terms.code == code_digest() or history.finals:
        return ""
    try:
        departed = repeat_turns(history, policies).departed
    except Divergence as divergence:
        departed = [divergence]
    return f"line {departed[0].record.seq + 1}: {departed[0]}" if departed else ""


def check_unchanged(task: Task, history: History) -> None:
    """Half of an answer about the old data and half about the new would be about neither."""
    if history.header.question != task.question:
        raise ConfigError(f"the question of {task.id} has changed since the run began; start a new run")
    if changed := changed_files(history, Path(task.context)):
        raise ConfigError(
            f"the data of {task.id} has changed since the run began ({changed[0]}); start a new run"
        )


def changed_files(history: History, context: Path) -> list[str]:
    """Those that were edited, removed or added since the task loaded its data."""
    from mas.data import documents
    from mas.data.load import load
    from mas.data.load.fingerprints import fingerprints

    catalog = next((loaded.value for loaded in history.performed("LoadCatalog") if loaded.value), None)
    if not catalog:
        return []
    root = context if context.is_dir() else context.parent
    try:
        now = fingerprints(context, catalog.get("unread", ()), exact="files" not in catalog)
        if "files" in catalog:
            same = {name: now.get(name) == digest for name, digest in catalog["files"].items()}
        else:
            known = {
                name: read_text(root / name) for name in now if Path(name).name.lower() == "knowledge.md"
            }
            same = unchanged_files(catalog, now, known)
        changed = [name for name in same if not same[name]]
        if added := now.keys() - same.keys():
            changed += sorted(added - set(load(context, readable=documents.kind_of, in_place=True).unread))
    except DataError as error:
        return [str(error)]
    return changed
