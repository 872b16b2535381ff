"""Which data a correction is about."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Literal

_YEAR = r"(?:19|20)\d\d"
_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    "|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_NUMBERED = "(?:0[1-9]|1[0-2])"
# A year alone could be a shop's number, and a month alone a person's name.
_DATE = re.compile(
    rf"""(?ix) (?<!\d){_YEAR}[-_./]?{_NUMBERED}(?:[-_.]?[0-3]\d)?(?!\d)
    | (?<!\d){_YEAR}[-_.][1-9](?!\d)
    | (?<!\d)(?:[0-3]\d[-_.]){{1,2}}{_YEAR}(?!\d)
    | (?<!\d){_YEAR}[-_.\ ]?(?:q[1-4]|w[0-5]\d|{_MONTH})(?![a-z\d])
    | (?<![a-z])(?:q[1-4]|{_MONTH})[-_.\ ]?{_YEAR}(?!\d)
    | (?<=[-_\ ])(?:q[1-4]|{_MONTH})(?=\.\w+$)"""
)

Fit = Literal["whole", "part"]


@dataclass(frozen=True)
class Scope:
    """Files, a URL or DataFrames."""

    paths: tuple[Path, ...] = ()
    """Resolved."""
    url: str = ""
    """Without a password."""
    frames: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The columns of each, by its name."""

    @property
    def folders(self) -> list[Path]:
        """Those whose content is data, and so is never written to or taken for a rule."""
        return [path.parent if _is_context(path) else path for path in self.paths if path.is_dir()]

    def names(self, base: Path) -> list[str]:
        """As a file in `base` writes them. A date becomes `{date}`, so that next month's name fits too."""
        written = [self.url] if self.url else [_relative(path, base) for path in self.paths]
        return [_DATE.sub("{date}", name) for name in written]

    def fit(self, names: Sequence[str], frames: Mapping[str, Sequence[str]], base: Path) -> Fit | None:
        """Whether this is the data that a file in `base` names, or a part of it."""
        if self.frames:
            return "whole" if same_frames(self.frames, frames) else None
        if self.url:
            return "whole" if any(_matches(name, self.url) for name in names) else None
        patterns = [absolute(name, base) for name in names if "://" not in name]
        if any(_matches(pattern, path.as_posix()) for pattern in patterns for path in self.paths):
            return "whole"
        above = [parent.as_posix() for path in self.paths for parent in path.parents]
        return "part" if any(_matches(pattern, folder) for pattern in patterns for folder in above) else None


def same_frames(these: Mapping[str, Sequence[str]], those: Mapping[str, Sequence[str]]) -> bool:
    """The same names, each with mostly the same columns: a notebook adds and drops a few as it goes."""
    pairs = ((set(these[name]), set(those[name])) for name in these)
    return these.keys() == those.keys() and all(2 * len(a & b) > len(a | b) for a, b in pairs)


def _is_context(path: Path) -> bool:
    return path.name == "context" and (path.parent / "task.json").exists()


def _relative(path: Path, base: Path) -> str:
    return PurePath(os.path.relpath(path, base)).as_posix()


def absolute(name: str, base: Path) -> str:
    return Path(os.path.realpath(base / os.path.expanduser(name))).as_posix()  # noqa: PTH111 - it never raises


def _matches(pattern: str, name: str) -> bool:
    """`{date}` stands for a date, and `*` for any part of one name. What is written out must be there."""
    parts = {"{date}": "\0", "*": "[^/]*"}
    pieces = re.split(r"(\{date\}|\*)", pattern)
    expression = "".join(parts.get(piece, re.escape(piece)) for piece in pieces)
    found = re.fullmatch(expression.replace("\0", "(.+?)"), name)
    dates = {match.span() for match in _DATE.finditer(name)}
    return found is not None and all(found.span(n + 1) in dates for n in range(len(found.groups())))
