"""What the team asks of its model. Analysts read this, and never ask how large the model is."""

from dataclasses import dataclass
from typing import Literal

from mas.messages.base import Effort
from mas.tools.model import ModelTraits


@dataclass(frozen=True)
class Strategy:
    default_effort: Effort
    solver: Literal["tools", "sampling"]
    """Whether the solver calls tools over several steps, or single queries are sampled until one runs."""
    extraction: Literal["tables", "forms"]
    """Whether prose is read into a table of the model's design, or by one form for each paragraph."""
    sample_characters: int
    """How much of a document the model reads to design a table."""
    resolves_follow_ups: bool
    weighs_objections: bool
    """Whether a result that is submitted again after an objection counts as a considered answer."""
    sees_images: bool
    """Assumed, where the settings do not say."""
    checks_omissions: bool
    """Whether a query is sent back for leaving out a value, number or column that the question states."""


CAPABLE = Strategy(
    default_effort="standard",
    solver="tools",
    extraction="tables",
    sample_characters=14_000,
    resolves_follow_ups=True,
    weighs_objections=True,
    sees_images=True,
    checks_omissions=False,
)
SMALL = Strategy(
    default_effort="low",
    solver="sampling",
    extraction="forms",
    sample_characters=2_000,
    resolves_follow_ups=False,
    weighs_objections=False,
    sees_images=False,
    checks_omissions=True,
)


def strategy_for(model: ModelTraits) -> Strategy:
    return SMALL if model.small else CAPABLE
