"""The envelope around every payload."""

from typing import Any

from pydantic import SerializeAsAny, ValidationInfo, field_validator

from mas.messages.base import Party, Value
from mas.messages.payloads import PAYLOADS, Payload

MAIN = "main"


class AgentMessage(Value):
    id: str
    """Derived from the causes, so a repeated turn repeats its ids."""
    correlation_id: str
    """The task."""
    thread: str
    """The attempt, or `main`."""
    causation_id: str | None
    """The message whose turn sent this one."""
    causes: tuple[str, ...] = ()
    """At a join, every message that was waited for."""
    sender: Party
    receiver: Party
    type: str
    payload: SerializeAsAny[Payload]
    timestamp: float

    @field_validator("payload", mode="before")
    @classmethod
    def _of_the_stated_type(cls, payload: Any, info: ValidationInfo) -> Payload:
        kind = PAYLOADS.get(info.data.get("type", ""))
        if kind is None:
            raise ValueError(f"unknown message type {info.data.get('type')!r}")
        return kind.model_validate(payload, extra="ignore")  # a journal may hold a field that has since gone
