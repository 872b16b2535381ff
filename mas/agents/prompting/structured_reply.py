"""Asking the model for a typed reply, with a bounded number of repairs."""

from collections.abc import Awaitable, Callable, Sequence
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from mas.agents.base import Policy, Turn
from mas.agents.prompting.sections import DATA_IS_DATA, Section, compose
from mas.messages.base import digest
from mas.messages.findings import Opinion
from mas.tools.effects import AskModel, ToolFailure
from mas.tools.json_form import describe_fields, final_object, undescribed, without_tools
from mas.tools.model import JOB_TITLE, Chat, Completion, Prompt, estimate_tokens
from mas.words import clip

_TITLES = {"executor": "solver"} | {
    r: f"{r} analyst" for r in ("schema", "domain", "document", "vision", "hypothesis")
}
_SHRINKS = 2
_SHARED_SYSTEM = f'Read the evidence, then do the job that stands under "{JOB_TITLE}". {DATA_IS_DATA}'


class Reply(BaseModel):
    """What a model is asked to write. A field's docstring is its instruction."""

    model_config = ConfigDict(use_attribute_docstrings=True, coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, fields: Any) -> Any:
        return {k: v for k, v in fields.items() if v is not None} if isinstance(fields, dict) else fields


R = TypeVar("R", bound=Reply)
T = TypeVar("T")


def opinion_of(policy: Policy, reply: Reply | None, *risks: str, wants: Any = "proceed") -> Opinion:
    """An analyst's opinion, with the model's confidence where it gave one."""
    risks = tuple(risk for risk in risks if risk)
    claimed = getattr(reply, "confidence", 0.5 if risks else 0.8)
    confidence = min(1.0, max(0.0, claimed / 100 if claimed > 1 else claimed))
    return Opinion(analyst=policy.role, confidence=confidence, risks=risks, wants=wants)


def output_room(policy: Policy) -> int:
    if policy.settings.max_tokens:
        return min(policy.settings.max_tokens, policy.model.window // 2)
    return min(policy.model.scaled(2048), policy.model.window // 5)


async def complete(
    turn: Turn, policy: Policy, system: str, sections: Sequence[Section], **options: Any
) -> Completion:
    """A finished reply in plain text. Raises ToolFailure."""
    said = await call_model(turn, policy, system, sections, **options)
    if said.cut_off:
        # It was either long or going round in circles.
        room = min(3 * options.get("max_tokens", output_room(policy)), policy.model.window // 3)
        options |= {"max_tokens": room, "temperature": max(0.5, options.get("temperature", 0))}
        said = await call_model(turn, policy, system, sections, **options)
    if said.cut_off:
        raise ToolFailure("model", "the model's reply was cut off twice")
    return said


async def call_model(
    turn: Turn,
    policy: Policy,
    system: str,
    sections: Sequence[Section],
    history: Sequence[Chat] = (),
    *,
    examples: Sequence[Chat] = (),
    images: Sequence[str] = (),
    temperature: float = 0,
    share: Sequence[Section] = (),
    **options: Any,
) -> Completion:
    """One call, with the prompt cut to fit the window. The reply may be cut off. Raises ToolFailure.

    Tasks that ask at once, with the same sections in `share`, get one reply whatever their other sections.
    """
    if policy.model.absent:
        raise ToolFailure("model", "this run has no model")
    if policy.settings.instructions:
        system += f"\n\nFrom the operator: {policy.settings.instructions}"
    if shared := [section for section in sections if section.shared]:
        own = [section for section in sections if not section.shared]
        system, sections = _SHARED_SYSTEM, [*shared, Section(JOB_TITLE, system), *own]
    if policy.settings.temperature is not None:
        temperature = policy.settings.temperature
    window, reply_room = policy.model.window, options.pop("max_tokens", output_room(policy))
    options |= {"model": policy.settings.model, "temperature": temperature, "effort": policy.effort}
    if share:
        texts = [system, *(section.text for section in share), *(chat.text for chat in history)]
        options["share"] = digest([texts, temperature, reply_room])

    def prompt_with(text: str) -> Prompt:
        asked = Chat(role="user", content=text, images=tuple(images))
        messages = (Chat(role="system", content=system), *examples, asked, *history)
        prompt = Prompt(messages=messages, max_tokens=reply_room, **options)
        return prompt if policy.model.tools else without_tools(prompt)

    most, shrinks = window, 0
    while True:
        text = compose(sections, min(most, window - reply_room - prompt_with("").size - 64))
        try:
            return await turn.use(AskModel(prompt=prompt_with(text)))
        except ToolFailure as failure:
            if failure.kind != "overflow" or shrinks == _SHRINKS:
                raise
            shrinks += 1
            if failure.window and failure.window < window:
                window = failure.window
                reply_room, history = min(reply_room, window // 5), _latest(history, window // 3)
            else:
                most = estimate_tokens(text) // 2


def _latest(history: Sequence[Chat], tokens: int) -> Sequence[Chat]:
    """Without its oldest exchanges, until it fits or one is left."""
    for start in (index for index, chat in enumerate(history) if chat.role == "assistant"):
        kept = history[start:]
        last = all(chat.role != "assistant" for chat in kept[1:])
        if last or sum(estimate_tokens(chat.text) for chat in kept) <= tokens:
            return kept
    return history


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
    system = (
        f"{introduction(policy, job)}\n\n"
        f"Reply with one JSON object and nothing else. Its fields:\n{describe_fields(schema)}"
    )
    options |= {"reply_name": policy.role, "reply_schema": undescribed(schema)}

    async def attempt(repair: Sequence[Chat]) -> Completion:
        return await call_model(turn, policy, system, sections, (*history, *repair), **options)

    def read(said: Completion) -> R:
        reply = parse_reply(said.text, kind)
        if problem := check(reply):
            raise ValueError(problem)
        return reply

    return await until_usable(attempt, read, repairs)


def introduction(policy: Policy, job: str) -> str:
    title = _TITLES.get(policy.role, policy.role.replace("_", " "))
    return f"You are the {title} in a team of data analysts. {job}\n{DATA_IS_DATA}"


async def until_usable(
    attempt: Callable[[Sequence[Chat]], Awaitable[Completion]], read: Callable[[Completion], T], repairs: int
) -> T:
    """Asks again, saying what was wrong, while the reply is cut off or `read` raises ValueError."""
    repair: tuple[Chat, ...] = ()
    for _ in range(repairs + 1):
        said = await attempt(repair)
        try:
            return read(finished(said))
        except ValueError as error:
            problem = str(error)
        written = Chat(role="assistant", content=said.text, calls=said.calls).text.strip()
        repair = (
            Chat(role="assistant", content=(clip(written, 800) if said.cut_off else written) or "(nothing)"),
            Chat(role="user", content=f"That reply cannot be used: {problem}. Send the whole reply again."),
        )
    raise ToolFailure("model", f"the model gave no usable reply: {problem}")


def finished(said: Completion) -> Completion:
    """Raises ValueError for a reply that was cut off, since its end might have taken back the rest."""
    if said.cut_off:
        raise ValueError("it was cut off; be briefer")
    return said


async def ask(
    turn: Turn, policy: Policy, job: str, sections: Sequence[Section], kind: type[R], **options: Any
) -> R | None:
    """As `insist`, for an analyst that can carry on by code when it gets no reply."""
    try:
        return await insist(turn, policy, job, sections, kind, **options)
    except ToolFailure:
        return None


def parse_reply(text: str, kind: type[R]) -> R:
    """Raises ValueError."""
    return validated(final_object(text, kind.model_fields), kind)


def validated(fields: dict[str, Any], kind: type[R]) -> R:
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None


@cache
def _schema(kind: type[Reply]) -> dict[str, Any]:
    return kind.model_json_schema()
