"""Digests of the code that is installed."""

import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

_ROOT = Path(__file__).parent.parent
_LOGIC = ("agents", "memory", "messages", "router", "tools", "config", "bus", "journal")
_MORE_LOGIC = ("words.py", "runtime/agent_host.py", "traces/trace.py")


@cache
def code_digest() -> str:
    """Changes with any code on which a replay depends."""
    files = [file for package in _LOGIC for file in _ROOT.glob(f"{package}/**/*.py")]
    return _digest([*files, *(_ROOT / name for name in _MORE_LOGIC)])


@cache
def package_digest() -> str:
    """Changes with any code at all, so that a process which outlives an upgrade can be told apart."""
    return _digest(_ROOT.glob("**/*.py"))


def _digest(files: Iterable[Path]) -> str:
    content = b"".join(file.read_bytes().replace(b"\r\n", b"\n") for file in sorted(files))
    return hashlib.sha256(content).hexdigest()[:16]
