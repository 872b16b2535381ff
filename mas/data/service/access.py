"""A task's data, and the terms on which it is read."""

import json
import os
import re
from typing import Any, NamedTuple, Self

from mas.config.data import DatabaseSettings, HouseRules
from mas.config.settings import ImageSettings, Settings
from mas.data.backends.registry import is_database
from mas.data.s3 import S3Account, is_s3
from mas.encoding import Encodings
from mas.journal.file import Blobs
from mas.journal.history import History
from mas.messages.corrections import Correction
from mas.messages.documents import Extracted
from mas.messages.layouts import Recipe


def settled_layouts(history: History) -> tuple[Recipe, ...]:
    """The steward's recipes. Each holds only for the cells that it saw, so they are safe on other data."""
    chosen = history.performed("SetLayout")
    return tuple(Recipe.model_validate(effect.request["recipe"], extra="ignore") for effect in chosen)


class Added(NamedTuple):
    name: str
    source: str
    file: str

    @classmethod
    def stored(cls, table: Extracted, blobs: Blobs) -> Self:
        return cls(table.name, table.source, str(blobs.path(blobs.put(_records(table)))))


class Access(NamedTuple):
    """It goes with every job, so a restarted worker can open the same data. It is never journaled."""

    task: str
    context: str
    """A path, or the URL of a database or of a prefix in S3."""
    query_seconds: float = 60
    confined: bool = True
    whole: bool = False
    """Whether one broken file fails the task, rather than being left out with a notice."""
    private: bool = False
    rules: HouseRules = HouseRules()
    database: DatabaseSettings = DatabaseSettings()
    claims: dict[str, Any] | None = None
    images: ImageSettings = ImageSettings()
    image_token: str | None = None
    added: tuple[Added, ...] = ()
    encoding: Encodings = None
    layouts: tuple[Recipe, ...] = ()
    follow_links: bool = True
    corrections: tuple[Correction, ...] = ()
    account: S3Account | None = None

    @classmethod
    def under(cls, settings: Settings, task: str, context: str, *, whole: bool = False) -> Self:
        token = settings.jwt.get_secret_value() if settings.jwt and is_database(context) else None
        claims = None
        if token:
            from mas.data.backends.postgres import verified_claims

            claims = verified_claims(token, settings.database)
        images = settings.images
        return cls(
            task=task,
            context=context,
            query_seconds=settings.limits.query_seconds,
            confined=not settings.unconfined_python,
            whole=whole,
            private=settings.privacy == "schema-only",
            rules=settings.house,
            database=settings.database,
            claims=claims,
            images=images.model_copy(update={"folder": images.folder and images.folder.absolute()}),
            image_token=os.environ.get(images.token_env) or token,
            encoding=settings.encoding,
            layouts=settings.layouts,
            account=S3Account.from_environment() if is_s3(context) else None,
            follow_links=settings.follow_links,
        )

    @property
    def is_database(self) -> bool:
        return is_database(self.context)

    def laid_out(self, *recipes: Recipe) -> Self:
        """A recipe of the user's still comes first."""
        return self._replace(layouts=tuple(dict.fromkeys((*self.layouts, *recipes))))

    def adding(self, table: Extracted, blobs: Blobs) -> Self:
        return self.including(Added.stored(table, blobs))

    def including(self, added: Added) -> Self:
        return self._replace(added=(*(other for other in self.added if other.name != added.name), added))


def _records(table: Extracted) -> bytes:
    """As JSON for the loader. Numbers are written as they were read, and a code such as 007 stays text."""
    columns = []
    for name, kind, cells in zip(table.columns, table.types, zip(*table.rows, strict=True), strict=True):
        values = [cell and cell.value for cell in cells]
        numeric = kind == "number" and all(
            v is None or re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?", v) for v in values
        )
        columns.append([f"{json.dumps(name)}:{v if numeric and v else json.dumps(v)}" for v in values])
    return ("[" + ",\n".join("{" + ",".join(row) + "}" for row in zip(*columns, strict=True)) + "]").encode()
