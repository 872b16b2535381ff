"""A text file, however it is packed and encoded -> plain UTF-8 on disk."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from mas.data.load import limits
from mas.data.load.store import Store
from mas.encoding import detect, notices, undecodable
from mas.errors import DataError

_CHUNK = 1 << 20
_BINARY = re.compile("[\x01-\x08\x0e-\x19]")


def as_utf8(store: Store, path: Path) -> Path:
    """The file itself if it is plain already, or else a copy without marks and NULs."""
    path = unpacked(store, path)
    with path.open("rb") as file:
        encoding = store.encoding or detect(file)
    start = head(path, 4096)
    text = start.decode(encoding, "replace")
    if start.startswith(b"PK\x03\x04") or len(_BINARY.findall(text)) > max(len(text) / 50, 2):
        raise DataError("not a text file; check that its extension is right")
    for notice in notices(encoding):
        store.note(notice, "guess")
    marked = text.startswith("\ufeff")
    if encoding == "utf-8" and not marked and not any("\0" in piece for piece in _decoded(path, encoding)):
        return path
    copy = store.engine.scratch()
    with copy.open("wb") as target:
        for piece in _decoded(path, encoding):
            target.write((piece if target.tell() else piece.lstrip("\ufeff")).replace("\0", "").encode())
    return copy


def unpacked(store: Store, path: Path) -> Path:
    return _unpacked(path, store.engine.scratch()) if head(path, 2) == b"\x1f\x8b" else path


def head(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


def tail(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - size, 0))
        return file.read()


def copy_range(path: Path, start: int, end: int, copy: Path) -> Path:
    with path.open("rb") as source, copy.open("wb") as target:
        source.seek(start)
        while chunk := source.read(min(_CHUNK, end - source.tell())):
            target.write(chunk)
    return copy


def _chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK):
            yield chunk


def _unpacked(path: Path, copy: Path) -> Path:
    try:
        with gzip.open(path) as source, copy.open("wb") as target:
            while chunk := source.read(_CHUNK):
                target.write(chunk)
                limits.check_size(target.tell(), limits.FILE_BYTES, "one file, unpacked")
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise DataError(f"the gzip archive is damaged or cut short ({error})") from error
    return copy


def _decoded(path: Path, encoding: str) -> Iterator[str]:
    done = 0
    try:
        for piece in codecs.iterdecode(_chunks(path), encoding):
            yield piece
            done += 1
    except UnicodeDecodeError as error:
        # Counted only now, as counting lines takes longer than decoding them.
        before = islice(codecs.iterdecode(_chunks(path), encoding), done)
        raise undecodable(error, encoding, sum(piece.count("\n") for piece in before)) from error
