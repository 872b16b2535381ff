"""S3 as DuckDB reads it. Its own extension for that would have to be downloaded at run time."""

from datetime import datetime
from typing import Any

from fsspec import AbstractFileSystem
from pyarrow.fs import FileType


class ReadOnlyS3(AbstractFileSystem):  # type: ignore[misc]
    """Fetches only the ranges that are read. It has no way to write, delete or list."""

    protocol = "s3"
    cachable = False

    def __init__(self, client: Any) -> None:
        super().__init__()
        self._client = client

    @classmethod
    def _strip_protocol(cls, path: str) -> str:
        return path.removeprefix("s3://")

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        found = self._client.get_file_info(self._strip_protocol(path))
        if found.type != FileType.File:
            raise FileNotFoundError(path)
        return {"name": found.path, "size": found.size, "type": "file", "mtime": found.mtime}

    def modified(self, path: str) -> datetime:
        made: datetime = self.info(path)["mtime"]
        return made

    def _open(self, path: str, mode: str = "rb", **_: Any) -> Any:
        if mode != "rb":
            raise PermissionError("nothing is written to S3")
        return self._client.open_input_file(self._strip_protocol(path))
