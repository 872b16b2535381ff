"""The `[database]` and `[house]` tables of `mas.toml`."""

import re
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from mas.messages.base import Value

# Doubled braces stand for single ones. Braces around anything but a word, as in JSON, are plain text.
_PLACEHOLDER = re.compile(r"\{(\{[\w.]+\})\}|\{([^\W\d][\w.]*)\}")


def _placeholders(today: date) -> dict[str, object]:
    return {
        "today": today,
        "yesterday": today - timedelta(days=1),
        "week_start": today - timedelta(days=today.weekday()),
        "month_start": today.replace(day=1),
        "year": today.year,
    }


def _filled(text: str, today: date) -> str:
    known = _placeholders(today)

    def value(match: re.Match[str]) -> str:
        if match[2] and match[2] not in known:
            raise ValueError(f"unknown placeholder {match[0]}; there are {', '.join(known)}")
        return match[1] or str(known[match[2]])

    return " ".join(_PLACEHOLDER.sub(value, text).split())


def _checked(text: str) -> str:
    _filled(text, date.today())
    return text


_Name = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]
_Text = Annotated[str, Field(min_length=1), AfterValidator(_checked)]


class JwtSettings(Value):
    """How a token is verified. It names where the key is, and never holds one."""

    secret_env: _Name = "MAS_JWT_SECRET"
    """The environment variable with the HS256 secret. Not read when there is a `key_file`."""
    key_file: Path | None = None
    """A public key in PEM, or a JWKS document."""
    audience: _Name | None = None
    issuer: _Name | None = None


class DatabaseSettings(Value):
    role: _Name | None = None
    """None takes the token's `role` claim, or else the user who logs in."""
    schemas: tuple[_Name, ...] = Field(default=("public",), min_length=1)
    tables: tuple[_Name, ...] | None = None
    """`name` or `schema.name`. None lists all that the role may read in the schemas."""
    functions: tuple[_Name, ...] = ()
    """`name` or `schema.name`, allowed besides the built-in ones."""
    jwt: JwtSettings = JwtSettings()
    profile_hours: float = Field(default=12, ge=0)
    """How long profiles are kept between questions. 0 keeps none."""
    side_queries: int = Field(default=200, ge=0)
    """How many queries the checks and repairs of one question may add."""
    search_queries: int = Field(default=40, ge=0)
    """How many queries may look for one question's words in columns with too many values to keep."""

    @model_validator(mode="after")
    def _no_system_schema(self) -> Self:
        for schema in self.schemas:
            if schema.startswith("pg_") or schema == "information_schema":
                raise ValueError(f"the system schema {schema} cannot be listed")
        return self


class TableRules(Value):
    required: tuple[_Name, ...] = ()
    """In every result that lists the table's rows."""
    forbidden: tuple[_Name, ...] = ()
    ilike: tuple[_Name, ...] = ()
    """Compared with text by ILIKE only."""
    distinct_when_joined: bool = False

    @model_validator(mode="after")
    def _can_be_kept(self) -> Self:
        if both := {name.lower() for name in self.required} & {name.lower() for name in self.forbidden}:
            raise ValueError(f"{min(both)} is both required and forbidden")
        return self

    def _told(self, table: str) -> Iterator[str]:
        if self.required:
            yield f"A result that lists rows of {table} must include {', '.join(self.required)}."
        if self.forbidden:
            yield f"These columns of {table} are restricted and cannot be read: {', '.join(self.forbidden)}."
        for column in self.ilike:
            yield f"Compare {table}.{column} with text by ILIKE, never by =, IN or LIKE."
        if self.distinct_when_joined:
            yield f"When joining {table}, write SELECT DISTINCT, and count with count(DISTINCT ...)."


class HouseRules(Value):
    glossary: dict[_Name, _Text] = Field(default_factory=dict)
    preferred_views: dict[_Name, _Text] = Field(default_factory=dict)
    """What each view is for."""
    notes: tuple[_Text, ...] = ()
    """Rules in words, which are told but not checked."""
    no_select_star: bool = False
    tables: dict[_Name, TableRules] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _each_table_once(self) -> Self:
        if len({name.lower() for name in self.tables}) < len(self.tables):
            raise ValueError("two tables differ only in case")
        return self

    def as_knowledge(self, today: date | None = None) -> str:
        """Markdown list items, with the placeholders filled in. Empty if there is nothing to tell."""
        day = today or date.today()
        lines = [f"**{term}**: {_filled(text, day)}" for term, text in self.glossary.items()]
        lines += [
            f"Prefer the view {view}: {_filled(use, day)}" for view, use in self.preferred_views.items()
        ]
        lines += [_filled(note, day) for note in self.notes]
        if self.no_select_star:
            lines.append("Never write SELECT *: name the columns.")
        lines += [line for table, rules in self.tables.items() for line in rules._told(table)]
        return "".join(f"- {line}\n" for line in lines)


NO_RULES = HouseRules()
