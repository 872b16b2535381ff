"""Every analyst, by role. Each is imported when it is first asked for, as its process needs no other."""

from pkgutil import resolve_name

from mas.agents.base import Agent
from mas.errors import ConfigError

_MEMBERS = {
    "coordinator": "coordinator.agent:Coordinator",
    "explorer": "explorer:Explorer",
    "steward": "steward.agent:Steward",
    "resolver": "resolver:Resolver",
    "schema": "schema.agent:SchemaAnalyst",
    "domain": "domain:DomainAnalyst",
    "document": "document.agent:DocumentAnalyst",
    "vision": "vision:VisionAnalyst",
    "synthesizer": "synthesizer:Synthesizer",
    "planner": "planner:Planner",
    "plan_critic": "plan_critic:PlanCritic",
    "executor": "executor.agent:Executor",
    "result_critic": "result_critic:ResultCritic",
    "auditor": "auditor:Auditor",
    "hypothesis": "hypothesis:HypothesisAnalyst",
    "investigator": "investigator.agent:Investigator",
    "verifier": "verifier.agent:Verifier",
    "reporter": "reporter.agent:Reporter",
    "rerunner": "rerunner.agent:Rerunner",
}


class _Registry(dict[str, type[Agent]]):
    def __missing__(self, role: str) -> type[Agent]:
        if role not in _MEMBERS:
            return _installed(role)
        self[role] = resolve_name(f"mas.agents.{_MEMBERS[role]}")
        return self[role]


def _installed(role: str) -> type[Agent]:
    """Only what is installed can be loaded, so a journal cannot name code to run."""
    from importlib.metadata import entry_points

    from mas.agents.plugin import Reviewer

    for entry in entry_points(group="mas.reviewers", name=role):
        if isinstance(kind := entry.load(), type) and issubclass(kind, Reviewer):
            return kind
    raise UnknownAnalyst(f"no installed package adds a reviewer named {role}")


class UnknownAnalyst(ConfigError, LookupError):
    pass


AGENTS = _Registry()
