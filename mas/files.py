"""Where `mas` keeps its own files, and how it writes them."""

import os
import secrets
from pathlib import Path

import platformdirs

RULES_FILE = "mas-rules.toml"


def cache_dir() -> Path:
    """The folder for what can be rebuilt: loaded tables and converted models."""
    return Path(os.environ.get("MAS_CACHE_DIR") or platformdirs.user_cache_dir("mas")).expanduser().absolute()


def received_dir() -> Path:
    """The part of the cache that holds the files which other nodes have sent."""
    return cache_dir() / "received"


def write_atomically(path: Path, content: bytes, *, sync: bool = True) -> None:
    """Replace `path` so that a reader sees the old content or the new, never a part."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        with draft.open("wb") as file:
            file.write(content)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def as_spreadsheet_text(text: str) -> str:
    """A spreadsheet takes text that begins with an apostrophe as text, and not as a formula."""
    return (
        f"'{text}"
        if text.lstrip().startswith(tuple("=+-@＝＋－＠")) or text.startswith(("\t", "\r"))
        else text
    )
