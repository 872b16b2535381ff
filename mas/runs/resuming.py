"""What must be the same for a run to be carried on."""

from contextlib import closing

from mas.agents.base import Policy
from mas.config.settings import Settings
from mas.data.service.access import Access
from mas.data.service.worker import DataJob, DataWorker
from mas.errors import ConfigError
from mas.journal.file import Record
from mas.messages.base import Role
from mas.runs.tasks import Task
from mas.tools.model import ModelTraits

_SHAPE_THE_TEAM = (
    "effort",
    "strict",
    "solo",
    "without",
    "analysts",
    "privacy",
    "house",
    "reviewers",
)


def resumed_settings(settings: Settings, header: Record) -> Settings:
    """The team stays as it was, and so does any limit that is not given anew. No permission carries over."""
    recorded = Settings.model_validate(header["settings"])
    recorded = recorded.model_copy(update={"effort": header["policies"]["coordinator"]["effort"]})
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


def resumed_policies(header: Record, model: ModelTraits) -> dict[Role, Policy]:
    policies = {role: Policy.model_validate(policy) for role, policy in header["policies"].items()}
    if (name := policies["coordinator"].model.name) != model.name:
        raise ConfigError(f"the run was started with the model {name}, not {model.name}; resume with that")
    return policies


def check_unchanged(task: Task, records: list[Record], settings: Settings | None = None) -> None:
    """Half of an answer about the old data and half about the new would be about neither."""
    if records[0]["question"] != task.question:
        raise ConfigError(f"the question of {task.id} has changed since the run began; start a new run")
    loaded = next((r for r in records if r["kind"] == "effect" and r["tool"] == "LoadCatalog"), None)
    if loaded and "value" in loaded["outcome"]:
        with closing(DataWorker()) as worker:
            now, _ = worker.perform(
                DataJob(Access.under(settings or Settings(), task.id, str(task.context)), "LoadCatalog", {})
            )
        if "value" not in now or _contents(now["value"]) != _contents(loaded["outcome"]["value"]):
            raise ConfigError(f"the data of {task.id} has changed since the run began; start a new run")


def _contents(catalog: Record) -> object:
    files = [(entry["source"], entry["digest"]) for entry in (*catalog["tables"], *catalog["documents"])]
    return files, catalog["knowledge"].partition("\n\n# House rules\n")[0]  # those may name today's date
