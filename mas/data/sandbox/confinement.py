"""What the sandboxed process may read, and how it is started on each system."""

import importlib.util
import json
import os
import subprocess
import sys
import sysconfig
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from mas.data.sandbox.child import landlock, seccomp

PACKAGES = ("pandas", "numpy", "scipy", "statsmodels", "sklearn", "pyarrow", "duckdb", "dateutil", "six")
SANDBOX_EXEC = "/usr/bin/sandbox-exec"

LINUX_FILES = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/etc/ld.so.cache"),
    *("/usr/share/zoneinfo", "/dev/urandom"),
    # DuckDB and Arrow size themselves by these.
    *("/proc/cpuinfo", "/proc/self/cgroup", "/sys/devices/system/cpu", "/sys/fs/cgroup"),
    # scikit-learn looks up the thread pools of the libraries that are loaded.
    "/proc/self/maps",
)
MACOS_FILES = (
    *("/System/Library", "/System/Volumes/Preboot/Cryptexes", "/usr/lib", "/private/var/db/dyld"),
    *("/usr/share/zoneinfo", "/private/var/db/timezone", "/dev/urandom", "/dev/null"),
    # Homebrew's Python links to libraries in other formulae.
    *("/opt/homebrew/Cellar", "/usr/local/Cellar"),
)

_START = "import sys; sys.path.append(sys.argv.pop()); from child.main import main; sys.path.pop(); main()"


@cache
def unavailable() -> str | None:
    """Why this system cannot confine a program, or None when it can."""
    system: str = sys.platform
    if system == "darwin":
        return _sandbox_exec_fault()
    if system != "linux":
        return f"Python can be confined only on Linux and macOS, not on {system}."
    try:
        landlock.version()
    except OSError as error:
        return (
            f"Landlock is not available ({error.strerror}). It needs Linux 5.13 or newer, with Landlock on."
        )
    if not seccomp.supported():
        return "System calls cannot be filtered here. That needs seccomp, on x86-64 or AArch64."
    return None


@cache
def package_folders() -> tuple[str, ...]:
    """Where the libraries are installed. `sys.path` would also bring the project and the current folder."""
    return tuple(dict.fromkeys(str(_folder_of(Path(origin))) for origin in _origins()))


def readable(databases: Iterable[str]) -> list[str]:
    """All that a program may read outside its scratch folder."""
    system = MACOS_FILES if sys.platform == "darwin" else LINUX_FILES
    interpreter = (
        sysconfig.get_path("stdlib"),
        str(Path(sys.base_prefix, "lib")),
        str(Path(sys.prefix, "lib")),
    )
    # Some installers fill an environment with links to files that lie elsewhere.
    linked = (str(_folder_of(Path(origin).resolve())) for origin in _origins())
    return list(dict.fromkeys([*system, *interpreter, *package_folders(), *linked, *databases]))


def command(scratch: Path, paths: list[str] | None) -> list[str]:
    """On macOS, `paths` are all that the process may read. On Linux it confines itself."""
    here = Path(__file__).parent
    # Without `site`, no .pth file runs before the confinement or puts a project on the path.
    python = [sys.executable, "-S", "-P", "-B", "-u", "-X", "utf8", "-c", _START, str(here)]
    if sys.platform == "darwin" and paths is not None:
        start = [sys.executable, str(Path(sys.prefix, "pyvenv.cfg")), str(here)]
        if sysconfig.get_config_var("PYTHONFRAMEWORK"):
            start.append(sys.base_prefix)
        return [SANDBOX_EXEC, "-p", seatbelt_profile([*paths, *start], scratch), *python]
    return python


def environment(scratch: Path) -> dict[str, str]:
    variables = {
        "HOME": str(scratch),
        "TMPDIR": str(scratch),
        "TZ": "UTC",
        "PYTHONHASHSEED": "0",
        # Thread pools and allocators reserve address space by the core, and it counts against the limit.
        "OPENBLAS_NUM_THREADS": "1",
        "OMP_NUM_THREADS": "1",
        "LOKY_MAX_CPU_COUNT": "1",
        "JOBLIB_MULTIPROCESSING": "0",
        "MALLOC_ARENA_MAX": "2",
        "ARROW_DEFAULT_MEMORY_POOL": "system",
    }
    # Some builds of Python cannot find their own library without it.
    if libraries := os.environ.get("LD_LIBRARY_PATH"):
        variables["LD_LIBRARY_PATH"] = libraries
    return variables


def seatbelt_profile(paths: Iterable[str], scratch: Path) -> str:
    """A profile for `sandbox-exec`. What it leaves out, such as the network and forking, is denied."""

    def beneath(path: str | Path) -> str:
        return f"(subpath {json.dumps(str(Path(path).resolve()), ensure_ascii=False)})"

    return "\n".join(
        [
            "(version 1)",
            "(deny default)",
            f"(allow process-exec {beneath(sys.executable)} {beneath(sys.base_prefix)})",
            "(allow signal process-info* (target self))",
            '(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.")',
            '  (sysctl-name-prefix "kern.os")',
            '  (sysctl-name "kern.hostname" "kern.version" "kern.usrstack64"))',
            "(allow file-read-metadata)",
            f'(allow file-read* (literal "/") {" ".join(map(beneath, paths))})',
            f'(allow file-read* file-write* (literal "/dev/null") {beneath(scratch)})',
            "(deny file-write-create (vnode-type DIRECTORY SYMLINK))",
        ]
    )


def _origins() -> list[str]:
    specs = (importlib.util.find_spec(name) for name in PACKAGES)
    return [spec.origin for spec in specs if spec and spec.origin]


def _folder_of(origin: Path) -> Path:
    return origin.parent.parent if origin.stem == "__init__" else origin.parent


def _sandbox_exec_fault() -> str | None:
    probe = [SANDBOX_EXEC, "-p", "(version 1) (allow default)", "/usr/bin/true"]
    try:
        subprocess.run(probe, check=True, capture_output=True, timeout=5)
    except (OSError, subprocess.SubprocessError):
        return "sandbox-exec does not work here. It is missing, or mas already runs inside a sandbox."
    return None
