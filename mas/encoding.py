"""Text as people's editors and spreadsheets save it."""

import io
import re
from collections.abc import Mapping
from fnmatch import fnmatch
from pathlib import Path
from typing import BinaryIO

from mas.errors import DataError

MAX_BYTES = 256 << 20
_SAMPLE_BYTES = 1 << 14
_DECLARATION = re.compile(rb"<meta[^>]*charset[^>]*>", re.I)
_ASCII_RUN = re.compile(rb"([\0-\x7f]{2})[\0-\x7f]+([\0-\x7f]{2})")
_PRIORS: dict[str | None, float] = {"cp1252": 0.006}
"""A few accents, or signs such as £, fit many code pages about equally well. The commonest then wins."""

Encodings = str | Mapping[str, str] | None
"""The `encoding` setting: one name for all files, or a name for each pattern of paths."""


def configured(setting: Encodings, source: str) -> str | None:
    """The encoding of the first pattern that matches the file's name, or its path within the data."""
    if setting is None or isinstance(setting, str):
        return setting
    matching = (each for each in setting if fnmatch(source, each) or fnmatch(Path(source).name, each))
    return next((setting[pattern] for pattern in matching), None)


def detect(file: BinaryIO) -> str:
    import chardet

    candidates = chardet.detect_all(
        _sample(file),
        ignore_threshold=True,
        max_bytes=_SAMPLE_BYTES,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        exclude_encodings=("euc_kr", "shift_jis_2004", "tis-620"),  # their Windows forms read more
        compat_names=False,
    )
    found = max(candidates, key=lambda each: each["confidence"] + _PRIORS.get(each["encoding"], 0))[
        "encoding"
    ]
    return "utf-8" if found in (None, "ascii") else str(found)


def _sample(file: BinaryIO) -> bytes:
    """The bytes that tell. chardet weighs only 16 KB, in which a table's ASCII would drown its accents."""
    sample = b""
    while len(sample) < _SAMPLE_BYTES and (block := file.read(1 << 16) + file.readline(1 << 16)):
        if b"\0" in block:  # UTF-16 cannot be cut at any byte
            sample += block
        elif not block.isascii():
            declaration = _DECLARATION.search(block, 0, 4096)
            start, end = declaration.span() if declaration else (0, 0)
            before, after = (_ASCII_RUN.sub(rb"\1 \2", part) for part in (block[:start], block[end:]))
            sample += before + block[start:end] + after
    return sample


def decode(content: bytes, encoding: str | None = None) -> tuple[str, list[str]]:
    """The text, without a byte-order mark and with its line ends as they are, and the notices."""
    encoding = encoding or detect(io.BytesIO(content))
    try:
        return content.decode(encoding).lstrip("\ufeff"), notices(encoding)
    except UnicodeDecodeError as error:
        raise undecodable(error, encoding) from error


def read_text(path: Path) -> str:
    return read_with_notices(path)[0]


def read_with_notices(path: Path, encoding: str | None = None) -> tuple[str, list[str]]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise DataError(f"larger than the limit of {MAX_BYTES >> 20} MB for a text file")
        return decode(content, encoding)
    except OSError as error:
        raise DataError(f"{path}: {error.strerror or error}") from error
    except DataError as error:
        raise DataError(f"{path}: {error}") from error


def notices(encoding: str) -> list[str]:
    if encoding.startswith("utf-8"):
        return []
    return [f"read as {encoding}, not UTF-8; if letters look wrong, set `encoding` in mas.toml"]


def undecodable(error: UnicodeDecodeError, encoding: str, lines_before: int = 0) -> DataError:
    line = lines_before + error.object[: error.start].decode(encoding, "replace").count("\n") + 1
    name = encoding.removesuffix("-sig").upper()
    return DataError(f"line {line} is not valid {name}; save the file again as UTF-8")
