"""What every value that crosses the bus has in common."""

import hashlib
import json
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict

T = TypeVar("T")

Cells = Annotated[T, "may hold cell values"]
"""Marks a field that may hold values from the user's tables."""

ROLES = (
    "coordinator",
    "explorer",
    "steward",
    "resolver",
    "schema",
    "domain",
    "document",
    "vision",
    "synthesizer",
    "planner",
    "plan_critic",
    "executor",
    "result_critic",
    "auditor",
    "hypothesis",
    "investigator",
    "verifier",
    "reporter",
    "rerunner",
)
REVIEWERS = ("result_critic", "auditor", "steward", "hypothesis")
Role = str
"""One of ROLES, or the name of a reviewer that another package adds."""
Party = str
"""A role, `user` or `bus`."""
Effort = Literal["low", "standard", "high"]


class Value(BaseModel):
    """Immutable, and the same after a round trip through JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


def digest(value: Any) -> str:
    """A short, stable name for a JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
