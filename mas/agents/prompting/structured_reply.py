"""Asking the model for a typed reply, with a bounded number of repairs."""

import json
import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from mas.agents.base import Policy, Turn
from mas.agents.prompting.sections import DATA_IS_DATA, Section, compose
from mas.messages.findings import Opinion
from mas.tools.effects import AskModel, ToolFailure
from mas.tools.model import Chat, Completion, Prompt, estimate_tokens
from mas.words import clip

_TITLES = {"executor": "solver"} | {
    r: f"{r} analyst" for r in ("schema", "domain", "document", "vision", "hypothesis")
}
_SHRINKS = 2


class Reply(BaseModel):
    """What a model is asked to write. A field's docstring is its instruction."""

    model_config = ConfigDict(use_attribute_docstrings=True, coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, fields: Any) -> Any:
        return {k: v for k, v in fields.items() if v is not None} if isinstance(fields, dict) else fields


R = TypeVar("R", bound=Reply)


def opinion_of(policy: Policy, reply: Reply | None, *risks: str, wants: Any = "proceed") -> Opinion:
    """An analyst's opinion, with the model's confidence where it gave one."""
    risks = tuple(risk for risk in risks if risk)
    claimed = getattr(reply, "confidence", 0.5 if risks else 0.8)
    confidence = min(1.0, max(0.0, claimed / 100 if claimed > 1 else claimed))
    return Opinion(analyst=policy.role, confidence=confidence, risks=risks, wants=wants)


def output_room(policy: Policy) -> int:
    return min(policy.settings.max_tokens or 0, policy.model.window // 2) or min(
        2048, policy.model.window // 5
    )


async def complete(
    turn: Turn,
    policy: Policy,
    system: str,
    sections: Sequence[Section],
    history: Sequence[Chat] = (),
    *,
    examples: Sequence[Chat] = (),
    images: Sequence[str] = (),
    temperature: float = 0,
    **options: Any,
) -> Completion:
    """One call, with the prompt cut to fit the window. Raises ToolFailure."""
    if policy.settings.instructions:
        system += f"\n\nFrom the operator: {policy.settings.instructions}"
    if policy.settings.temperature is not None:
        temperature = policy.settings.temperature
    options.setdefault("max_tokens", output_room(policy))
    fixed = options["max_tokens"] + sum(
        estimate_tokens(text) for text in [system, *(c.content for c in (*examples, *history))]
    )
    room = policy.model.window - fixed - 64
    shrinks = 0
    while True:
        text = compose(sections, room)
        messages = (
            Chat(role="system", content=system),
            *examples,
            Chat(role="user", content=text, images=tuple(images)),
            *history,
        )
        prompt = Prompt(messages=messages, model=policy.settings.model, temperature=temperature, **options)
        try:
            return await turn.use(AskModel(prompt=prompt))
        except ToolFailure as failure:
            if failure.kind != "overflow" or shrinks == _SHRINKS:
                raise
            shrinks += 1
            room = estimate_tokens(text) // 2


async def insist(
    turn: Turn,
    policy: Policy,
    job: str,
    sections: Sequence[Section],
    kind: type[R],
    *,
    history: Sequence[Chat] = (),
    check: Callable[[R], str | None] = lambda _: None,
    repairs: int = 2,
    **options: Any,
) -> R:
    """A valid reply. `check` says what is wrong with a well-formed one. Raises ToolFailure."""
    schema = _schema(kind)
    title = _TITLES.get(policy.role, policy.role.replace("_", " "))
    system = (
        f"You are the {title} in a team of data analysts. {job}\n{DATA_IS_DATA}\n\n"
        f"Reply with one JSON object and nothing else. Its fields:\n{describe_fields(schema, schema)}"
    )
    repair: tuple[Chat, ...] = ()
    for _ in range(repairs + 1):
        said = await complete(
            turn,
            policy,
            system,
            sections,
            (*history, *repair),
            reply_name=policy.role,
            reply_schema=_undescribed(schema),
            **options,
        )
        try:
            reply = parse_reply(said.text, kind)
            problem = check(reply)
            if not problem:
                return reply
        except ValueError as error:
            problem = "it was cut off; be briefer" if said.cut_off else str(error)
        repair = (
            Chat(role="assistant", content=clip(said.text, 800) or "(nothing)"),
            Chat(
                role="user",
                content=f"That reply cannot be used: {problem}. Send the whole JSON object again.",
            ),
        )
    raise ToolFailure("model", f"the model gave no usable reply: {problem}")


async def ask(
    turn: Turn, policy: Policy, job: str, sections: Sequence[Section], kind: type[R], **options: Any
) -> R | None:
    """As `insist`, for an analyst that can carry on by code when it gets no reply."""
    try:
        return await insist(turn, policy, job, sections, kind, **options)
    except ToolFailure:
        return None


def parse_reply(text: str, kind: type[R]) -> R:
    """The first object of the right shape, in prose or a code fence too."""
    problem = ""
    decoder = json.JSONDecoder(strict=False)  # models put raw line breaks in strings
    end = 0
    for brace in re.finditer(r'\{\s*"', text):
        if brace.start() < end:
            continue
        try:
            found, end = decoder.raw_decode(text, brace.start())
            # Half of an escaped emoji is no text, and could not be stored.
            whole = json.dumps(found, ensure_ascii=False).encode(errors="replace")
            return kind.model_validate(json.loads(whole))
        except ValidationError as error:
            first = error.errors()[0]
            problem = problem or f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        except (ValueError, RecursionError) as error:
            problem = problem or f"it is not valid JSON ({error})"
    raise ValueError(problem or "it holds no JSON object")


@cache
def _schema(kind: type[Reply]) -> dict[str, Any]:
    return kind.model_json_schema()


def _undescribed(node: Any) -> Any:
    """The prompt has the descriptions, since not every server shows the model its schema."""
    if isinstance(node, dict):
        return {k: _undescribed(v) for k, v in node.items() if k != "description" or not isinstance(v, str)}
    return node


def describe_fields(node: dict[str, Any], root: dict[str, Any], indent: str = "") -> str:
    lines = []
    for name, field in node["properties"].items():
        item = field.get("items", field)
        nested = root["$defs"][item["$ref"].rpartition("/")[2]] if "$ref" in item else None
        shape = " | ".join(map(json.dumps, item["enum"])) if "enum" in item else item.get("type", "object")
        shape = f"list of {shape}" if "items" in field else shape
        meaning = " ".join(field.get("description", "").split())
        lines.append(f"{indent}- {name} ({shape})" + (f": {meaning}" if meaning else ""))
        if nested:
            lines.append(describe_fields(nested, root, indent + "  "))
    return "\n".join(lines)
