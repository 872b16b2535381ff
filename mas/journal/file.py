"""The hash-chained journal, and the blobs that hold its large values."""

import hashlib
import json
import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from mas.errors import JournalError
from mas.files import write_atomically

FORMAT = 1
Record = dict[str, Any]

_LARGE = 32_000
_SPILLED = frozenset({"payload", "request", "outcome"})
_SEAL = len(',"hash":""}') + 64


def _encode(value: Any) -> bytes:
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

    def spill(self, value: Any, whole: bool = False) -> Any:
        """A copy of a record in which large payloads, effects and memory writes are references."""
        if whole:
            content = _encode(value)
            return {"$blob": self.put(content)} if len(content) > _LARGE else value
        if isinstance(value, list):
            return [self.spill(item) for item in value]
        if isinstance(value, dict):
            return {
                key: {k: self.spill(v, True) for k, v in item.items()}
                if key == "writes"
                else self.spill(item, key in _SPILLED)
                for key, item in value.items()
            }
        return value

    def resolve(self, value: Record) -> Any:
        return json.loads(self.get(value["$blob"])) if value.keys() == {"$blob"} else value


def _decode(line: bytes, blobs: Blobs) -> Any:
    if b'"$blob"' in line:
        return json.loads(line, object_hook=blobs.resolve)
    with suppress(ValueError):  # the faster parser refuses lone surrogates and deep nesting
        return from_json(line)
    return json.loads(line)


def read_journal(path: Path, blobs: Blobs) -> list[Record]:
    """The records, checked against the chain. A last line that was cut short is left out."""
    try:
        *lines, _torn = path.read_bytes().split(b"\n")
    except OSError as error:
        raise JournalError(f"cannot read {path}: {error.strerror}") from None
    records: list[Record] = []
    head = ""
    for number, line in enumerate(lines, 1):
        head = _link(head, line[:-_SEAL] + b"}")
        if line[-_SEAL:] != f',"hash":"{head}"}}'.encode():
            raise JournalError(f"{path}, line {number}: the hash chain is broken")
        records.append(_decode(line, blobs))
        if records[0]["format"] > FORMAT:
            raise JournalError(f"{path} has format {records[0]['format']}; upgrade mas to read it")
    return records


class Journal:
    """Appends to a journal, after whatever whole records it already holds."""

    def __init__(self, path: Path, blobs: Blobs) -> None:
        self._blobs = blobs
        self.records = read_journal(path, blobs) if path.exists() else []
        self._file = path.open("ab", buffering=0)
        self._size = path.read_bytes().rfind(b"\n") + 1
        self._file.truncate(self._size)

    @property
    def head(self) -> str:
        return str(self.records[-1]["hash"]) if self.records else ""

    def append(self, kind: str, **fields: Any) -> Record:
        version = {} if self.records else {"format": FORMAT}
        record = {**version, "seq": len(self.records), "kind": kind, "time": round(time.time(), 6), **fields}
        try:
            body = _encode(record)
            if len(body) > _LARGE:
                body = _encode(self._blobs.spill(record))
            record["hash"] = _link(self.head, body)
            line = body[:-1] + f',"hash":"{record["hash"]}"}}\n'.encode()
            if self._file.write(line) != len(line):
                raise OSError(0, "the disk is full")
        except OSError as error:
            self._file.truncate(self._size)
            raise JournalError(f"cannot write {self._file.name}: {error.strerror}") from None
        self._size += len(line)
        self.records.append(record)
        return record

    def sync(self) -> None:
        try:
            os.fsync(self._file.fileno())
        except OSError as error:
            raise JournalError(f"cannot write {self._file.name}: {error.strerror}") from None

    def close(self) -> None:
        self._file.close()
