"""`mas-rules.toml`. It belongs to people: an entry is appended or cut out, and no other line is touched."""

import datetime
import os
import re
import stat
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

import filelock
from pydantic import BeforeValidator, Field, StringConstraints, ValidationError, model_validator

from mas.encoding import read_text
from mas.errors import ConfigError, DataError
from mas.files import RULES_FILE, cache_dir, write_atomically
from mas.memory.corrections.scope import Scope, absolute
from mas.messages.base import Value, digest
from mas.messages.corrections import Correction

VERSION = 1
LONGEST = 2000
_HEAD = f"""# Rules and verified examples for mas. Edit them, review them and commit them.
# `data` is relative to this file. In it, {{date}} stands for any date and * for any part of a name.
version = {VERSION}
"""
_HEADER = re.compile(r"""(?m)^(?=[ \t]*\[\[[ \t]*["']?(?:rule|example)["']?[ \t]*\]\])""")
_LAST_COMMENTS = re.compile(r"(?m)(?:^[ \t]*#.*\n\s*)+\Z")

_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_Names = Annotated[
    tuple[Annotated[str, Field(pattern=r"^[^\x00]+$")], ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
]


class _Entry(Value):
    data: _Names = ()
    frames: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    identity: str | None = None
    columns: _Names = ()
    saved: datetime.date | None = None

    @model_validator(mode="after")
    def _names_its_data(self) -> Self:
        if not (self.data or self.frames):
            raise ValueError('it needs a line such as data = "sales"')
        return self


class _Rule(_Entry):
    text: _Text = Field(max_length=LONGEST)

    def correction(self) -> Correction:
        return Correction(kind="rule", text=self.text, columns=self.columns, identity=self.identity)


class _Example(_Entry):
    question: _Text
    code: _Text
    language: Literal["sql", "python"] = "sql"

    def correction(self) -> Correction:
        fields = self.model_dump(include={"code", "language", "columns", "identity"})
        return Correction(kind="example", text=self.question, **fields)


class _Content(Value):
    version: Literal[1] = 1
    rule: tuple[_Rule, ...] = ()
    example: tuple[_Example, ...] = ()

    def entries(self) -> list[_Rule | _Example]:
        return [*self.rule, *self.example]


class Saved(NamedTuple):
    correction: Correction
    file: Path
    data: tuple[str, ...]
    """The names of its data, as the file has them."""


def files_for(scope: Scope, chosen: Path | None) -> list[Path]:
    """Where the data's corrections may be. The first is where a new file is made."""
    if chosen:
        file = chosen.expanduser().resolve()
        if any(file.is_relative_to(folder) for folder in scope.folders):
            raise ConfigError(f"{chosen} lies among the data, where no rule is kept; name another file")
        return [file]
    # The folders above the data are searched too, since cron and MCP clients start a command anywhere.
    folders = dict.fromkeys(
        [Path.cwd().resolve(), *(above for path in scope.paths for above in path.parents)]
    )
    files = (f / RULES_FILE for f in folders if not any(map(f.is_relative_to, scope.folders)))
    return [file for file in files if not _is_a_strangers(file)]


def _is_a_strangers(file: Path) -> bool:
    """In a folder such as /tmp, anyone could have left one."""
    try:
        return bool(file.parent.stat().st_mode & stat.S_IWOTH) and file.lstat().st_uid != os.getuid()
    except OSError:
        return False


def read(file: Path, scope: Scope) -> list[Saved]:
    """The oldest first, for every identity."""
    content = _parsed(_text(file), file)
    entries = content.entries()
    return [
        Saved(entry.correction().model_copy(update={"inherited": fit == "part"}), file, entry.data)
        for entry in entries
        if (fit := _fit(entry, scope, file))
    ]


def missing_data(file: Path) -> list[str]:
    """The paths that entries name and that do not exist, as after a typing error or a move."""
    content = _parsed(_text(file), file)
    names = dict.fromkeys(name for entry in content.entries() for name in entry.data)
    plain = (name for name in names if not re.search(r"://|\{date\}|\*", name))
    return [name for name in plain if not os.path.lexists(absolute(name, file.parent))]


def add(file: Path, scope: Scope, correction: Correction) -> Saved:
    """It takes the place of one with the same words."""
    import tomlkit

    names = scope.names(file.parent)
    said: dict[str, Any] = {"text": correction.text}
    if correction.kind == "example":
        code = tomlkit.string(f"\n{correction.code}\n", multiline=True)
        code = tomlkit.string(correction.code) if "\r" in correction.code else code
        said = {"question": correction.text, "language": correction.language, "code": code}
    frames = tomlkit.inline_table()
    frames.update({name: list(columns) for name, columns in scope.frames.items()})
    fields = {
        "data": names[0] if len(names) == 1 else names,
        "frames": frames,
        "identity": correction.identity,
        **said,
        "columns": list(correction.columns),
        "saved": datetime.date.today(),
    }
    block = tomlkit.dumps({name: value for name, value in fields.items() if value})
    with _editing(file):
        text = _without(_text(file), file, scope, correction, ("whole",))
        ending = "\r\n" if "\r\n" in text else "\n"
        text = (text.rstrip() or _HEAD.rstrip()) + f"\n\n[[{correction.kind}]]\n{block}".replace("\n", ending)
        _write(file, text)
    return Saved(correction, file, tuple(names))


def remove(saved: Saved, scope: Scope) -> None:
    with _editing(file := saved.file):
        _write(file, _without(_text(file), file, scope, saved.correction, ("whole", "part")))


def _fit(entry: _Entry, scope: Scope, file: Path) -> str | None:
    if entry.identity and scope.url:  # it holds the server and the database, however the URL spells them
        return "whole"
    return scope.fit(entry.data, entry.frames, file.parent)


def _without(text: str, file: Path, scope: Scope, unwanted: Correction, fits: tuple[str, ...]) -> str:
    def goes(entry: _Rule | _Example) -> bool:
        same = entry.correction().id == unwanted.id and entry.identity == unwanted.identity
        if not (same and _fit(entry, scope, file) in fits):
            return False
        names = entry.data if scope.paths else ()
        others = [name for name in names if not scope.fit([name], {}, file.parent)]
        if others and "part" in fits:
            raise ConfigError(
                f"{unwanted.id} is for {', '.join(others)} too; change its `data` in {file} by hand"
            )
        return not others

    content = _parsed(text, file)
    head, *pieces = _HEADER.split(text)
    blocks, block = [head], ""
    for piece in pieces:
        try:
            one = _parsed(block := block + piece, file)
        except ConfigError:
            continue  # what looked like the next header lies within a string
        if any(map(goes, one.entries())):
            comments = _LAST_COMMENTS.search(block)  # they are about the next entry
            block = comments[0] if comments else ""
        blocks.append(block)
        block = ""
    left = _parsed(text := "".join(blocks), file)
    if left.entries() != [entry for entry in content.entries() if not goes(entry)]:
        raise ConfigError(f"cannot cut {unwanted.kind} {unwanted.id} out of {file}; delete it by hand")
    return text


def _text(file: Path) -> str:
    try:
        return read_text(file) if os.path.lexists(file) else ""
    except DataError as error:
        raise ConfigError(f"cannot read the rules in {error}") from None


def _parsed(text: str, file: Path) -> _Content:
    try:
        document = tomllib.loads(text)
        if isinstance(version := document.get("version"), int) and version > VERSION:
            raise ValueError(f"its version is {version}; upgrade mas")
        return _Content.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        where = " ".join(str(part + 1) if isinstance(part, int) else part for part in first["loc"])
        problem = "no such field" if first["type"] == "extra_forbidden" else first["msg"]
        raise ConfigError(
            f"cannot read the rules in {file}: {where}: {problem.removeprefix('Value error, ')}"
        ) from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"cannot read the rules in {file}: {error}") from None


@contextmanager
def _editing(file: Path) -> Iterator[None]:
    """The lock lies in the cache, where nobody commits it."""
    try:
        with filelock.FileLock(cache_dir() / "locks" / digest(str(file.resolve())), timeout=30):
            yield
    except OSError as error:
        raise ConfigError(
            f"cannot write {file}: {error.strerror or error}; name another file with `rules` in mas.toml"
        ) from None


def _write(file: Path, text: str) -> None:
    _parsed(text, file)  # never leave a file that cannot be read
    target = file.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else None
    write_atomically(target, text.encode())
    if mode is not None:
        target.chmod(mode)
