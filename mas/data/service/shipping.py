"""A task's files as the command's node lists them, for a node that cannot see its disk."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from mas.config.settings import WorkerSettings
from mas.data.service.access import Access
from mas.errors import DataError, MasError

PARCEL_BYTES = 8 << 20
_EMPTY = "empty"


class File(NamedTuple):
    name: str
    """Its path within the folder."""
    content: str
    """A digest, under which a node stores it."""
    size: int
    mtime_ns: int


class Listing(NamedTuple):
    folder: str
    """As the task names it. A layout recipe may match any part of this path."""
    real_name: str
    """The folder's own name, if it was named through a link. A family of files may be called after it."""
    files: tuple[File, ...]


class Piece(NamedTuple):
    file: File
    offset: int
    data: bytes


class Needs(NamedTuple):
    """What a task's data asks of the node that works on it."""

    weights: Mapping[str, int]
    """The size of each piece of content, by which a node that has loaded most of it is preferred."""
    listing: Listing | None = None
    """None if every node can reach the data itself."""
    stays: str = ""
    """Why only the command's node can work on it, if that is so."""


class FileChanged(DataError):
    def __init__(self, file: File) -> None:
        super().__init__(f"{file.name} changed while it was being sent to another node; try again")


def needs_of(access: Access, settings: WorkerSettings) -> Needs:
    """It reads every file whose digest is not yet in the cache."""
    whole = {access.context: 1}

    def is_shared(path: Path) -> bool:
        return any(path.is_relative_to(folder) for folder in settings.shared_folders)

    if access.images.folder and not is_shared(access.images.folder):
        return Needs(whole, stays="images.folder is not among workers.shared_folders")
    if access.is_database:
        return Needs(whole, stays="" if settings.databases else "workers.databases is off")
    if access.account:
        host = urlsplit(access.account.endpoint or "").hostname or ""
        own = host in ("localhost", "::1") or host.startswith("127.")
        return Needs(whole, stays="its S3 endpoint is on loopback" if own else "")
    if is_shared(path := Path(access.context)):
        return Needs(whole)
    try:
        listing = _list(path, follow_links=access.follow_links)
    except (OSError, MasError) as error:  # a worker beside the files says what is wrong, as in any run
        return Needs(whole, stays=str(error))
    return Needs({file.content: file.size for file in listing.files}, listing)


def listing_of_blob(path: Path) -> Listing:
    stat = path.stat()
    return Listing(str(path.parent), path.parent.name, (File(path.name, path.name, stat.st_size, 0),))


def parcels(listing: Listing, wanted: Sequence[str]) -> Iterator[list[Piece]]:
    """The `wanted` contents, in parcels of about PARCEL_BYTES. Small files share one."""
    files = {file.content: file for file in listing.files}
    parcel: list[Piece] = []
    size = 0
    for content in wanted:
        for piece in _pieces(Path(listing.folder), files[content]):
            parcel.append(piece)
            if (size := size + len(piece.data)) >= PARCEL_BYTES:
                yield parcel
                parcel, size = [], 0
    if parcel:
        yield parcel


def _pieces(folder: Path, file: File) -> Iterator[Piece]:
    try:
        with (folder / file.name).open("rb") as source:
            for offset in range(0, file.size, PARCEL_BYTES):
                data, now = source.read(PARCEL_BYTES), os.fstat(source.fileno())
                if now.st_size != file.size or file.mtime_ns not in (0, now.st_mtime_ns):
                    raise FileChanged(file)
                yield Piece(file, offset, data)
    except OSError:
        raise FileChanged(file) from None


def _list(path: Path, *, follow_links: bool) -> Listing:
    """Raises unless a copy would be loaded just as the original is."""
    from mas.data.documents import kind_of
    from mas.data.load import formats, limits, listing, parquet
    from mas.data.load.cache import Cache, size_limit
    from mas.data.load.folder import files_in

    def refuse(error: OSError) -> None:
        raise error

    folder, cache = path if path.is_dir() else path.parent, Cache()
    found = files_in(path)
    if path.is_dir():
        list(listing.walk(path, refuse))
    stats = {file: file.stat() for file in found}
    in_place = parquet.versions([file for file in found if parquet.stays(file)])
    files = []
    for file, stat in stats.items():
        name = file.relative_to(folder).as_posix()
        if not file.is_file() or not (follow_links or file.resolve().is_relative_to(folder.resolve())):
            raise DataError(f"{name} is not a regular file of the folder")
        kind = formats.format_of(file, chosen=file == path)
        if not (kind or kind_of(file) or file.suffix.lower() == ".zip"):
            files.append(File(name, _EMPTY, 0, 0))  # only its name is ever read
            continue
        if file not in in_place:
            limits.check_size(stat.st_size, limits.FILE_BYTES, "one file")
        content = in_place.get(file) or cache.file_digest(file)
        files.append(File(name, content, stat.st_size, stat.st_mtime_ns))
        for ending, log in formats.logs_of(file).items():
            if log != file.parent.resolve() / f"{file.name}{ending}":
                raise DataError(f"the log of {name} lies in another folder")
            stat = log.stat()  # noqa: PLW2901
            files.append(File(name + ending, cache.file_digest(log), stat.st_size, stat.st_mtime_ns))
    if sum({file.content: file.size for file in files}.values()) > size_limit():
        raise DataError("its files are larger than MAS_CACHE_MB")
    return Listing(str(folder), folder.resolve().name, tuple(dict.fromkeys(files)))
