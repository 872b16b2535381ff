"""From settings and a model to each analyst's policy."""

from collections.abc import Callable

from mas.agents.base import Policy
from mas.agents.strategy import strategy_for
from mas.config.settings import AnalystSettings, Settings
from mas.messages.base import Role, digest
from mas.tools.model import ModelTraits

UNCONFINED = "Model-written Python runs unconfined: it can read your files and use the network."


def make_policies(
    settings: Settings, model: ModelTraits, notify: Callable[[str], None], *, reruns: bool = False
) -> dict[Role, Policy]:
    strategy = strategy_for(model)
    private = settings.privacy == "schema-only"
    # A program would read around the house rules.
    checked = settings.house.tables or settings.house.no_select_star
    python = strategy.solver == "tools" and not (private or checked) and _python_is_allowed(settings, notify)
    sees = settings.model.vision
    if sees is None and "vision" in settings.analysts and settings.analysts["vision"].model:
        sees = True
    model = model.model_copy(update={"blind": not (strategy.sees_images if sees is None else sees)})
    team = (*settings.team, "rerunner") if reruns else settings.team
    policies = {}
    for role in team:
        policy = Policy(
            id=role,
            role=role,
            effort=settings.effort or ("low" if model.embedded else strategy.default_effort),
            team=team,
            model=model,
            solo=settings.solo,
            strict=settings.strict,
            python=python and role == "executor",
            private=private,
            images=settings.limits.images,
            settings=settings.analysts.get(role, AnalystSettings()),
        )
        policies[role] = policy.model_copy(update={"id": f"{role}-{digest(policy.model_dump())[:8]}"})
    return policies


def _python_is_allowed(settings: Settings, notify: Callable[[str], None]) -> bool:
    from mas.data.sandbox.confinement import unavailable

    if settings.unconfined_python:
        notify(UNCONFINED)
    elif reason := unavailable():
        notify(f"Python is off, so the team has SQL alone. {reason} --unconfined-python turns it on anyway.")
        return False
    return True
