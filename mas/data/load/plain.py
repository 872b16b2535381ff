"""A text file, however it is packed and encoded -> plain UTF-8 on disk."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from mas.data.load import limits
from mas.data.load.store import Store
from mas.encoding import evident_encoding, guess_encoding, undecodable
from mas.errors import DataError

_CHUNK = 1 << 20
_BINARY = re.compile("[\x01-\x08\x0e-\x19]")


def as_utf8(store: Store, path: Path) -> Path:
    """The file itself if it is plain already, or else a copy without marks and NULs."""
    if head(path, 2) == b"\x1f\x8b":
        path = _unpacked(path, store.engine.scratch())
    start = head(path, 4096)
    encoding = evident_encoding(start)
    text = start.decode(encoding or "latin-1", "replace")
    if start.startswith(b"PK\x03\x04") or len(_BINARY.findall(text)) > max(len(text) / 50, 2):
        raise DataError("not a text file; check that its extension is right")
    if encoding is None:
        encoding, has_nul = _survey(path)
        if encoding == "utf-8" and not has_nul:
            return path
        if not encoding.startswith("utf-8"):
            store.note(f"not UTF-8, so it was read as {encoding}")
    return _transcoded(path, encoding, store.engine.scratch())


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


def _survey(path: Path) -> tuple[str, bool]:
    """The encoding of a file without a mark, and whether it holds a NUL."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    has_nul = False
    try:
        for chunk in _chunks(path):
            has_nul = has_nul or b"\0" in chunk
            decoder.decode(chunk)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        evidence = bytearray()
        with path.open("rb") as file:
            while len(evidence) < _CHUNK and (line := file.readline(limits.ROW_BYTES)):
                if not line.isascii():
                    evidence += line
        return guess_encoding(bytes(evidence)).replace("utf-8", "utf-8-sig"), has_nul
    return "utf-8", has_nul


def _transcoded(path: Path, encoding: str, copy: Path) -> Path:
    decoder = codecs.getincrementaldecoder(encoding)()
    lines = 1
    with copy.open("wb") as target:
        try:
            for chunk in _chunks(path):
                text = decoder.decode(chunk).replace("\0", "")
                target.write((text if target.tell() else text.lstrip("\ufeff")).encode())
                lines += text.count("\n")
            decoder.decode(b"", final=True)
        except UnicodeDecodeError as error:
            lines += error.object[: error.start].decode(encoding, "replace").count("\n")
            raise undecodable(encoding, lines) from error
    return copy
