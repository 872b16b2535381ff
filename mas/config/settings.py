"""Settings. Each is taken from the first that has it: a flag, the environment, `mas.toml`, the default."""

import codecs
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, Field, SecretStr, ValidationError, model_validator

from mas.config.data import DatabaseSettings, HouseRules
from mas.encoding import read_text
from mas.errors import ConfigError, DataError
from mas.messages.base import REVIEWERS, ROLES, Effort, Role, Value
from mas.messages.layouts import Recipe

OptionalRole = Literal[
    "resolver",
    "planner",
    "plan_critic",
    "result_critic",
    "auditor",
    "hypothesis",
    "verifier",
    "reporter",
    "investigator",
    "steward",
]
Reader = Literal["document", "vision"]


def _codec(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"{name} is not a known encoding; examples are utf-8, cp1252 and gb18030") from None
    return codecs.lookup(name).name


def _codecs(setting: str | dict[str, str]) -> str | dict[str, str]:
    if isinstance(setting, str):
        return _codec(setting)
    return {pattern: _codec(name) for pattern, name in setting.items()}


def _absolute(path: Path) -> Path:
    if not path.is_absolute():
        raise ValueError(f"{path} must be a full path, since it stands for a folder of every node")
    return path


class Price(Value):
    """In US dollars for a million tokens."""

    input: float = Field(ge=0, allow_inf_nan=False)
    output: float = Field(ge=0, allow_inf_nan=False)
    cached_input: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    """None is the price of other input."""


class ModelSettings(Value):
    base_url: str | None = None
    """None runs the embedded model."""
    name: str | None = None
    api_key: SecretStr | None = Field(default=None, exclude=True)
    window: int | None = Field(default=None, ge=1024)
    """None asks the server."""
    concurrency: int | None = Field(default=None, ge=1)
    timeout: float = Field(default=300, gt=0)
    """Seconds for one call, its retries included."""
    small: bool | None = None
    vision: bool | None = None
    """Whether it takes images. None tries an endpoint, and takes it that the embedded model does not."""
    tool_calls: Literal["auto", "native", "json"] = "auto"
    reasoning_effort: str | None = None
    """None follows `effort`, and "default" leaves it to the server."""
    extra_body: dict[str, Any] = Field(default_factory=dict)
    headers: dict[str, SecretStr] = Field(default_factory=dict, exclude=True)
    prices: dict[str, Price] = Field(default_factory=dict)
    """By the model's name. They come before the price list's."""


class Limits(Value):
    calls: int = Field(default=60, ge=1)
    tokens: int = Field(default=400_000, ge=1)
    seconds: float = Field(default=900, gt=0)
    reading_tokens: int = Field(default=3_000_000, ge=1)
    """For the document and vision analysts, whose calls count against no other limit."""
    images: int = Field(default=24, ge=0)
    run_tokens: int | None = Field(default=None, ge=1)
    run_cost: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """In US dollars."""
    run_seconds: float | None = Field(default=None, gt=0)
    """One deadline for all the tasks."""
    query_seconds: float = Field(default=60, gt=0)
    investigation: int = Field(default=4, ge=1)
    """How many times a task's calls, tokens and seconds an investigation has, for itself and its children."""


class AnalystSettings(Value):
    model: str | None = None
    temperature: float | None = Field(default=None, ge=0, le=2)
    max_tokens: int | None = Field(default=None, ge=16)
    max_calls: int | None = Field(default=None, ge=0)
    instructions: str = ""
    advisory: bool = False


class ImageSettings(Value):
    """Where the images that cells point to may come from."""

    folder: Path | None = None
    """None is the context's folder, and for a database no folder at all."""
    base_url: str | None = None
    token_env: str = "MAS_IMAGE_TOKEN"


class WorkerSettings(Value):
    """The data workers on Ray."""

    cpus: int | None = Field(default=None, ge=1)
    """What each asks a cluster for. None is 2, or less if a node has less."""
    memory_mb: int | None = Field(default=None, ge=1)
    max: int | None = Field(default=None, ge=1)
    shared_folders: tuple[Annotated[Path, AfterValidator(_absolute)], ...] = ()
    """Those that every node sees under the same path, so that their files need not be sent."""
    databases: bool = False
    """Whether other nodes than the command's may connect to a database."""


class Settings(Value):
    version: Literal[1] = 1
    effort: Effort | None = None
    """None is standard, or low for a small model."""
    strict: bool = False
    solo: bool = False
    without: tuple[Literal[OptionalRole, Reader], ...] = ()
    runtime: Literal["ray", "inline"] | None = None
    address: str | None = None
    teams: int = Field(default=1, ge=1, le=64)
    workers: WorkerSettings = WorkerSettings()
    reviewers: tuple[str, ...] = ()
    """Analysts that other packages add, by the names of their entry points."""
    memory: Path | None = None
    rules: Path | None = None
    """The one file of the user's corrections. None looks in the working folder and above the data."""
    unconfined_python: bool = False
    follow_links: bool = True
    """Whether a symbolic link may lead out of the data's folder."""
    privacy: Literal["full", "schema-only"] = "full"
    encoding: Annotated[str | dict[str, str], AfterValidator(_codecs)] | None = None
    """Of the data's text files: one for all, or one for each pattern of paths. None detects it."""
    layouts: tuple[Recipe, ...] = ()
    images: ImageSettings = ImageSettings()
    jwt: SecretStr | None = Field(default=None, exclude=True)
    """The asker's token, whose verified claims a database's row-level security sees."""
    database: DatabaseSettings = DatabaseSettings()
    house: HouseRules = HouseRules()
    model: ModelSettings = ModelSettings()
    limits: Limits = Limits()
    analysts: dict[Role, AnalystSettings] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        reviewers = (*REVIEWERS, "plan_critic", *self.reviewers)
        for role, analyst in self.analysts.items():
            if role not in (*ROLES, *self.reviewers):
                raise ValueError(f"analysts.{role}: no such analyst; there are {', '.join(ROLES)}")
            if analyst.advisory and role not in reviewers:
                raise ValueError(f"analysts.{role}: it cannot be advisory; only {', '.join(reviewers)} can")
        if taken := set(self.reviewers) & {*ROLES, "user", "bus"}:
            raise ValueError(f"reviewers: the name {min(taken)} is taken")
        if self.runtime == "inline" and (self.address or self.teams > 1):
            raise ValueError("address and teams need the ray runtime")
        return self

    @property
    def team(self) -> tuple[Role, ...]:
        """One who reports only to an absent member is absent too. The rerunner joins where it is needed."""
        absent: set[str] = {"rerunner", *self.without, *(get_args(OptionalRole) if self.solo else ())}
        if self.privacy == "schema-only":
            absent |= {*get_args(Reader)}
        if "planner" in absent:
            absent.add("plan_critic")
        if "verifier" in absent:
            absent |= {*REVIEWERS, *self.reviewers} - {"steward"}  # who still settles layouts
        return tuple(role for role in dict.fromkeys((*ROLES, *self.reviewers)) if role not in absent)


def load_settings(file: Path | None = None, **overrides: Any) -> Settings:
    """Read `file` (or `./mas.toml`, if there is one) and the environment. None overrides nothing."""
    if file is None and Path("mas.toml").is_file():
        file = Path("mas.toml")
    stored = _read(file) if file else {}
    if file and isinstance(stored.get("rules"), str):
        stored["rules"] = file.parent / os.path.expanduser(stored["rules"])  # noqa: PTH111 - it never raises
    # OPENAI_* are often set for other programs, so they yield to a file that names an endpoint.
    model = stored.get("model")
    general = {} if isinstance(model, dict) and "base_url" in model else _model_from(_OPENAI)
    if isinstance(model, dict) and str(model.get("base_url")).startswith("https://api.openai.com/"):
        general = _model_from({"api_key": "OPENAI_API_KEY"})
    token = {"jwt": os.environ.get("MAS_JWT", "").strip() or None}
    layers = [general, stored, _model_from(_CONTEST), token, overrides]
    merged: dict[str, Any] = {}
    for layer in layers:
        merged = _merge(merged, layer)
    try:
        return Settings.model_validate(merged)
    except ValidationError as error:
        first = error.errors()[0]
        problem = "no such setting" if first["type"] == "extra_forbidden" else first["msg"]
        where = ".".join(str(part) for part in first["loc"])
        problem = problem.removeprefix("Value error, ")
        raise ConfigError(f"bad setting {where}: {problem}" if where else f"bad setting {problem}") from None


_CONTEST = {"base_url": "MODEL_API_URL", "api_key": "MODEL_API_KEY", "name": "MODEL_NAME"}
_OPENAI = {"api_key": "OPENAI_API_KEY", "base_url": "OPENAI_BASE_URL", "name": "OPENAI_MODEL"}


def _model_from(variables: Mapping[str, str]) -> dict[str, Any]:
    return {"model": {key: os.environ.get(name, "").strip() or None for key, name in variables.items()}}


def _read(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(file))
    except DataError as error:
        raise ConfigError(f"cannot read {error}") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"cannot read {file}: {error}") from None


def _merge(base: dict[str, Any], layer: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in layer.items():
        if isinstance(value, Mapping):
            below = merged.get(key, {})
            merged[key] = _merge(below, value) if isinstance(below, dict) else below
        elif value is not None:
            merged[key] = value
    return merged
