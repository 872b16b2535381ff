"""The image that a table's cell points to. A cell is untrusted, so it reaches only what the user allowed."""

import re
import tempfile
import time
from pathlib import Path, PurePosixPath
from urllib.parse import SplitResult, quote, unquote, urlsplit

from mas.data.documents.content import Picture
from mas.data.documents.dispatch import kind_of, naming, read_as
from mas.errors import DataError

MAX_BYTES = 20 << 20
TIMEOUT_SECONDS = 30.0
_MAX_REDIRECTS = 3
_PORTS = {"http": 80, "https": 443}


def fetch_picture(reference: str, *, root: Path, base_url: str | None, token: str | None) -> Picture:
    """A file inside `root` or, failing that, an address under `base_url`. It is labelled `reference`."""
    target = reference.strip()
    try:
        with naming(repr(reference[:200])):
            if not target or not target.isprintable():
                raise DataError("it is not a path or an address")
            is_address = re.match(r"[A-Za-z][\w+.-]*://|//", target)
            if not is_address and (file := _local(target, root.resolve())):
                return Picture(reference, _shown(file))
            if not base_url:
                raise DataError(
                    "no base URL for images is configured"
                    if is_address
                    else "no such image in the data folder"
                )
            with tempfile.TemporaryDirectory() as folder:
                file = Path(folder, "image")
                file.write_bytes(_download(target, base_url, (token or "").strip()))
                return Picture(reference, _shown(file))
    except DataError as error:
        message = str(error)
    # Raised out here to have no context, as the library's own errors hold the request and its headers.
    raise DataError(message.replace(token, "***") if token else message)


def _shown(file: Path) -> Path:
    return read_as("image", file).pictures[0].path


def _local(reference: str, root: Path) -> Path | None:
    relative = PurePosixPath(reference.replace("\\", "/"))
    file = _resolved(root / relative)
    if not file.is_relative_to(root):
        if relative.is_absolute():
            return None  # it may be a path on the server
        raise DataError("it leads outside the data folder")
    if not file.is_file():
        if len(relative.parts) != 1:
            return None
        named = {_resolved(path) for path in root.rglob("*") if path.name == relative.name}
        found = [path for path in named if path.is_relative_to(root) and path.is_file()]
        if len(found) > 1:
            raise DataError(f"{len(found)} files have that name; give its folder too")
        if not found:
            return None
        file = found[0]
    if kind_of(file) != "image":
        raise DataError("it is not an image file")
    return file


def _resolved(path: Path) -> Path:
    try:
        return path.resolve()
    except RuntimeError as error:
        raise DataError("it is a loop of links") from error


def _origin(url: SplitResult) -> tuple[str, str | None, int | None]:
    return url.scheme, url.hostname, url.port or _PORTS.get(url.scheme)


def _allowed(reference: str, base_url: str) -> str:
    """The address to request. Its host is always the base's own, whatever a parser makes of the cell."""
    try:
        base, url = urlsplit(base_url), urlsplit(reference)
        if base.scheme not in _PORTS or not base.hostname:
            raise DataError("the base URL for images must start with http:// or https://")
        same_host = not (url.scheme or url.netloc) or (
            _origin(url) == _origin(base) and "@" not in url.netloc
        )
    except ValueError as error:
        raise DataError("it, or the base URL for images, is not a valid address") from error
    prefix = _quoted(base.path.rstrip("/") + "/")
    path = _quoted(url.path if url.netloc or url.path.startswith("/") else prefix + url.path)
    plain = path
    while plain != (plain := unquote(plain)):  # a proxy and its server may each decode once
        pass
    climbs = "\\" in plain or not plain.isprintable() or re.search(r"/\.[. ]*(?:[/;?#]|$)", plain)
    if not same_host or climbs or not path.startswith(prefix) or path == prefix:
        raise DataError("it is outside the data folder and not under the base URL for images")
    return SplitResult(base.scheme, base.netloc, path, url.query, "").geturl()


def _quoted(path: str) -> str:
    return quote(path, safe="/%:@!$&'()*+,;=")


def _download(reference: str, base_url: str, token: str) -> bytes:
    url = _allowed(reference, base_url)
    if not (token.isascii() and token.isprintable()):
        raise DataError("the token for images has characters that a header cannot carry")

    import httpx2

    headers = {"Accept": "image/*", "Accept-Encoding": "identity"}
    headers |= {"Authorization": f"Bearer {token}"} if token else {}
    deadline = time.monotonic() + TIMEOUT_SECONDS
    late = f"the server did not send it within {TIMEOUT_SECONDS:g} s"
    try:
        with httpx2.Client(headers=headers, timeout=TIMEOUT_SECONDS) as client:
            for _ in range(_MAX_REDIRECTS + 1):
                with client.stream("GET", url) as response:
                    if response.next_request is not None:
                        url = _redirected(str(response.next_request.url), base_url)
                        continue
                    if response.status_code != 200:
                        raise DataError(f"the server answered with status {response.status_code}")
                    content = bytearray()
                    for chunk in response.iter_raw():
                        content += chunk
                        if len(content) > MAX_BYTES:
                            raise DataError(f"it is larger than the limit of {MAX_BYTES >> 20} MB")
                        if time.monotonic() > deadline:
                            raise DataError(late)
                    return bytes(content)
    except httpx2.TimeoutException as error:
        raise DataError(late) from error
    except httpx2.ConnectError as error:
        raise DataError(f"the server cannot be reached ({error})") from error
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:  # its text may quote what the server echoed
        raise DataError(f"the request failed ({type(error).__name__})") from error
    raise DataError("the server redirected too many times")


def _redirected(url: str, base_url: str) -> str:
    try:
        return _allowed(url, base_url)
    except DataError as error:
        raise DataError("the server redirected outside the base URL for images") from error
