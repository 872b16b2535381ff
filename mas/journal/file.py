"""The hash-chained journal, and the blobs that hold its large values."""

import hashlib
import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import pydantic_core

from mas.errors import JournalError
from mas.files import write_atomically
from mas.journal import format1
from mas.journal.records import FORMAT, Json, Record, from_json, to_json
from mas.journal.repeats import Repeats, restore, with_contents

R = TypeVar("R", bound=Record)
_LARGE = 32_000
_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, RecursionError)
_SEAL = len(',"hash":""}') + 64


def _encode(value: Any) -> bytes:
    with suppress(ValueError):
        return pydantic_core.to_json(value)
    # A lone surrogate cannot be UTF-8; its backslash form is the right JSON escape.
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode("utf-8", "backslashreplace")


def _link(previous: str, body: bytes) -> str:
    return hashlib.sha256(previous.encode() + body).hexdigest()


class Blobs:
    """Files named by their SHA-256, shared by the tasks of a run."""

    def __init__(self, run: Path) -> None:
        self._folder = run / "blobs"

    def put(self, content: bytes) -> str:
        name = hashlib.sha256(content).hexdigest()
        if not (self._folder / name).exists():
            try:
                self._folder.mkdir(exist_ok=True)
                write_atomically(self._folder / name, content)
            except OSError as error:
                raise JournalError(f"cannot write to {self._folder}: {error.strerror}") from None
        return name

    def path(self, name: str) -> Path:
        return (self._folder / name).absolute()

    def get(self, name: str) -> bytes:
        if not re.fullmatch("[0-9a-f]{64}", name):
            raise JournalError(f"{name!r} is not the name of a blob")
        try:
            content = (self._folder / name).read_bytes()
        except OSError as error:
            raise JournalError(f"cannot read {self._folder / name}: {error.strerror}") from None
        if hashlib.sha256(content).hexdigest() != name:
            raise JournalError(f"{self._folder / name} has been changed")
        return content

    def spill(self, value: Any) -> Any:
        """The value or, if it is large, a reference to it."""
        content = _encode(value)
        return {"$blob": self.put(content)} if len(content) > _LARGE else value

    def resolve(self, value: Json) -> Any:
        return json.loads(self.get(value["$blob"])) if value.keys() == {"$blob"} else value


def _decode(line: bytes, blobs: Blobs) -> Any:
    if b'"$blob"' in line:
        return json.loads(line, object_hook=blobs.resolve)
    with suppress(ValueError):  # the faster parser refuses lone surrogates and deep nesting
        return pydantic_core.from_json(line)
    return json.loads(line)


@contextmanager
def well_formed(path: Path) -> Iterator[None]:
    """An intact chain says nothing of a record's shape, since anyone can compute the hashes."""
    try:
        yield
    except _MALFORMED as error:
        reason = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
        raise JournalError(f"{path} holds a record that mas does not write ({reason})") from error


def read_journal(path: Path, blobs: Blobs) -> list[Record]:
    """The records in today's format, checked against the chain. A last line that is cut short is left out."""
    return _read(path, blobs)[0]


def _read(path: Path, blobs: Blobs) -> tuple[list[Record], int]:
    """Also the format of the last record. A record states its format where that changes."""
    try:
        *lines, _torn = path.read_bytes().split(b"\n")
    except OSError as error:
        raise JournalError(f"cannot read {path}: {error.strerror}") from None
    stored: dict[int, Json] = {}
    head, version, old = "", 0, 0
    with well_formed(path):
        for seq, line in enumerate(lines):
            head = _link(head, line[:-_SEAL] + b"}")
            if line[-_SEAL:] != f',"hash":"{head}"}}'.encode():
                raise JournalError(f"{path}, line {seq + 1}: the hash chain is broken")
            fields = stored[seq] = _decode(line, blobs)
            if (version := max(version, fields.pop("format", 0))) > FORMAT:
                raise JournalError(f"{path} has format {version}; upgrade mas to read it")
            if fields["seq"] != seq:
                raise JournalError(f"{path}, line {seq + 1}: record {fields['seq']} is out of its place")
            restore(fields, stored)
            if version == 1:
                old += 1
        held = list(stored.values())
        return [from_json(fields) for fields in (*format1.upgraded(held[:old]), *held[old:])], version


def salvage(path: Path, blobs: Blobs) -> list[Record]:
    """Whatever can still be read of a damaged journal. Nothing in it is checked."""
    stored: dict[int, Json] = {}
    records = []
    with suppress(OSError):
        for line in path.read_bytes().split(b"\n"):
            with suppress(JournalError, *_MALFORMED):
                fields = _decode(line, blobs)
                stored[fields["seq"]] = fields
                restore(fields, stored)
    versions = [fields.pop("format", None) for fields in stored.values()]
    old = versions.index(FORMAT) if FORMAT in versions else len(versions)
    held = list(stored.values())
    with suppress(*_MALFORMED):
        held[:old] = format1.upgraded(held[:old])
    for fields in held:
        with suppress(ValueError):
            records.append(from_json(fields))
    return records


class Journal:
    """Appends to a journal, after whatever whole records it already holds."""

    def __init__(self, path: Path, blobs: Blobs) -> None:
        self._blobs = blobs
        self._repeats = Repeats()
        self.records, self._format = _read(path, blobs) if path.exists() else ([], 0)
        self._file = path.open("ab", buffering=0)
        self._size = path.read_bytes().rfind(b"\n") + 1
        self._file.truncate(self._size)

    @property
    def head(self) -> str:
        return self.records[-1].hash if self.records else ""

    def append(self, record: R) -> R:
        """Gives the record its `seq` and `hash`, and a `time` unless it has one."""
        record.seq, record.time = len(self.records), record.time or round(time.time(), 6)
        version = {} if self._format == FORMAT else {"format": FORMAT}
        fields = version | {"seq": record.seq, "kind": record.kind} | to_json(record)
        del fields["hash"]
        try:
            body = _encode(fields := self._repeats.removed_from(fields))
            if len(body) > _LARGE:
                body = _encode(with_contents(fields, lambda value, _: self._blobs.spill(value)))
            record.hash = _link(self.head, body)
            line = body[:-1] + f',"hash":"{record.hash}"}}\n'.encode()
            if self._file.write(line) != len(line):
                raise OSError(0, "the disk is full")
        except BaseException as error:
            self._repeats = Repeats()  # or a later record would refer to this one
            self._file.truncate(self._size)
            if isinstance(error, OSError):
                raise JournalError(f"cannot write {self._file.name}: {error.strerror}") from None
            raise
        self._size += len(line)
        self._format = FORMAT
        self.records.append(record)
        return record

    def sync(self) -> None:
        try:
            os.fsync(self._file.fileno())
        except OSError as error:
            raise JournalError(f"cannot write {self._file.name}: {error.strerror}") from None

    def close(self) -> None:
        self._file.close()
