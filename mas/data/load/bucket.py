"""A prefix in S3 as a folder in the cache. Parquet stays there, and only a stub stands for it here."""

import os
import re
import shutil
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from filelock import FileLock

from mas.data.load import formats, limits, listing
from mas.data.load.family import data_set_name
from mas.data.s3 import SCHEME, S3Account
from mas.data.scans import can_scan
from mas.errors import ConfigError, DataError
from mas.files import cache_dir
from mas.messages.base import digest

_UNUSED_SECONDS = 7 * 86_400
_AT_ONCE = 8


class Bucket(NamedTuple):
    account: S3Account
    prefix: str
    """The URL that the folder stands for."""
    path: Path
    """The folder, or the one file in it that the user named."""


def mirror(url: str, account: S3Account, readable: Callable[[Path], object]) -> Bucket:
    """Fetches the tables and documents that have changed, and forgets those that are gone."""
    from pyarrow import fs

    key, client = url.removeprefix(SCHEME), account.client()
    try:
        named: Any = client.get_file_info(key) if "/" in key else None
        single = named is not None and named.type == fs.FileType.File
        found: list[Any] = [named] if single else client.get_file_info(fs.FileSelector(key, recursive=True))
    except OSError as error:
        raise ConfigError(f"cannot read {url}: {_cause(error, account)}") from None
    prefix = key.rpartition("/")[0] if single else key
    files = (each for each in found if each.type == fs.FileType.File)
    objects = {name: each for each in files if _is_usable(name := each.path.removeprefix(f"{prefix}/"))}
    if not objects:
        raise ConfigError(f"cannot read {url}: there is no object under it")
    if len(objects) > limits.FILES:
        raise DataError(f"{url} holds more than {limits.FILES:,} files. Name a longer prefix.")
    home = cache_dir() / "s3" / digest([account.endpoint, account.key_id, url])
    # A family may be named after the folder.
    folder = home / "files" / (data_set_name(PurePosixPath(prefix)).strip(".") or "data")
    wanted = {name for name, each in objects.items() if single or _is_read(Path(name), readable)}
    wanted -= {name for name, each in objects.items() if _stays(each.path)}
    if sum(objects[name].size for name in wanted) > limits.FETCHED_BYTES:
        raise DataError(
            f"{url} holds more than {limits.FETCHED_BYTES >> 30} GB besides Parquet. Name a longer prefix."
        )
    try:
        home.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(home / "lock"), ThreadPoolExecutor(_AT_ONCE) as threads:
            for file in [file for file in folder.rglob("*") if file.is_file()]:
                if file.relative_to(folder).as_posix() not in objects:
                    file.unlink()
            list(threads.map(lambda n: _update(client, objects[n], folder / n, whole=n in wanted), objects))
    except OSError as error:
        raise DataError(f"cannot fetch {url}: {_cause(error, account)}") from None
    _remove_unused(home)
    return Bucket(account, f"{SCHEME}{prefix}", folder / next(iter(objects)) if single else folder)


def _stays(key: str) -> bool:
    return formats.by_name(PurePosixPath(key)) == "parquet" and can_scan(key)


def _is_usable(name: str) -> bool:
    """A key is any text, so it may not be a path within the folder."""
    return all(
        part and listing.is_visible(part) and not re.search(r"[\\\0]", part) for part in name.split("/")
    )


def _is_read(name: Path, readable: Callable[[Path], object]) -> bool:
    return bool(formats.by_name(name) or readable(name) or name.suffix.lower() == ".zip")


def _update(client: Any, found: Any, file: Path, *, whole: bool) -> None:
    stub = f"{found.size} {found.mtime_ns}".encode() if found.size else b""
    mark = formats.PARQUET_MARK
    with suppress(FileNotFoundError):
        known = file.stat()
        if known.st_mtime_ns == found.mtime_ns and (
            known.st_size == found.size if whole else file.read_bytes().removeprefix(mark) == stub
        ):
            return
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{digest(file.name)}")
    with draft.open("wb") as target:
        if whole:
            with client.open_input_stream(found.path, compression=None) as source:
                shutil.copyfileobj(source, target, 8 << 20)
        else:
            if stub and not file.suffix:  # only its content tells its kind
                with client.open_input_file(found.path) as source:
                    target.write(mark * (source.read(len(mark)) == mark))
            target.write(stub)
    os.utime(draft, ns=(found.mtime_ns, found.mtime_ns))
    draft.replace(file)


def _remove_unused(home: Path) -> None:
    home.touch()
    for other in home.parent.iterdir():
        with suppress(OSError):
            if time.time() - other.stat().st_mtime > _UNUSED_SECONDS:
                shutil.rmtree(other)


def _cause(error: OSError, account: S3Account) -> str:
    said = error.strerror or str(error)
    if isinstance(error, FileNotFoundError) or "NO_SUCH_BUCKET" in said:
        return "there is no object under it"
    if re.search("ACCESS_DENIED|SIGNATURE_DOES_NOT_MATCH|INVALID_ACCESS_KEY_ID", said):
        verb = "Check" if account.key_id else "Set"
        return f"access was denied. {verb} AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
    if "NETWORK_CONNECTION" in said:
        return f"{account.endpoint or 'S3'} cannot be reached ({said.rpartition('curlCode: ')[2][:120]})"
    return said.rpartition("AWS Error ")[2][:300]
