"""Finds the embedded model's GGUF file: on disk if it is there, and otherwise on the Hugging Face hub."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2
import huggingface_hub as hub
from filelock import FileLock
from huggingface_hub import constants
from huggingface_hub.errors import HfHubHTTPError

from mas.errors import ConfigError
from mas.files import cache_dir

DEFAULT = "unsloth/Qwen3.5-4B-GGUF"
FALLBACK = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
QUANTISATIONS = ("Q4_K_M", "Q4_0", "Q8_0")
"""In order of preference, when the name asks for none."""
CONVERSION_VERSION = 1
HUB_SECONDS = 15
USE_AN_ENDPOINT = "to use an endpoint instead, set MODEL_API_URL, MODEL_API_KEY and MODEL_NAME"

Notify = Callable[[str], None]
Confirm = Callable[[str], bool]


@dataclass(frozen=True)
class Weights:
    name: str
    path: Path


class _Unavailable(ConfigError):
    def __init__(self, name: str, reason: str) -> None:
        super().__init__(f"cannot get {name} ({reason}); {USE_AN_ENDPOINT}")
        self.reason = reason


def find_weights(name: str | None, notify: Notify, confirm: Confirm) -> Weights:
    """`name` is a .gguf file, `owner/repository`, `owner/repository:quantisation` or None for the default."""
    if name is None:
        return _default(notify, confirm)
    if name.lower().endswith(".gguf"):
        path = Path(name).expanduser().absolute()
        if not path.is_file():
            raise ConfigError(f"there is no model file at {path}")
        return Weights(path.stem, path)
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*(:[\w.-]+)?", name, re.ASCII):
        raise ConfigError(
            f"{name!r} is neither a .gguf file nor a hub model such as {DEFAULT}; {USE_AN_ENDPOINT}"
        )
    return _cached(name) or _fetch(name, notify, confirm)


def _default(notify: Notify, confirm: Confirm) -> Weights:
    if weights := _cached(DEFAULT):
        return weights
    if weights := _cached(FALLBACK):
        notify(f"Using the smaller fallback model, which is cached; --model {DEFAULT} fetches the default.")
        return weights
    try:
        return _fetch(DEFAULT, notify, confirm)
    except _Unavailable as error:
        notify(f"Cannot get {DEFAULT} ({error.reason}). Falling back to {FALLBACK}, which is weaker.")
        return _fetch(FALLBACK, notify, confirm)


def _cached(name: str) -> Weights | None:
    """Touches no network. The hub's client puts a file in a snapshot only once it is whole."""
    repository, _, wanted = name.partition(":")
    if not wanted and _converted(repository).is_file():
        return Weights(name, _converted(repository))
    snapshots = Path(constants.HF_HUB_CACHE, f"models--{repository.replace('/', '--')}", "snapshots")
    found = _choose((str(path) for path in snapshots.glob("*/**/*.gguf") if path.is_file()), wanted)
    return Weights(name, Path(found)) if found else None


def _converted(repository: str) -> Path:
    return cache_dir() / "models" / f"{repository.replace('/', '--')}.v{CONVERSION_VERSION}.gguf"


def _choose(files: Iterable[str], wanted: str) -> str | None:
    # An mmproj file is a model's image encoder.
    models = sorted(file for file in files if "mmproj" not in Path(file).name.lower())
    for quantisation in (wanted,) if wanted else QUANTISATIONS:
        for file in models:
            if re.search(rf"(^|[-._]){re.escape(quantisation)}\.gguf$", Path(file).name, re.IGNORECASE):
                return file
    return None


def _fetch(name: str, notify: Notify, confirm: Confirm) -> Weights:
    # NumPy and gguf are slow to import, and a cached model needs neither.
    from mas.llm.convert import CONFIG, check_convertible, sources

    repository, _, wanted = name.partition(":")
    with _reaching(name):
        files = [file.rfilename for file in hub.model_info(repository, timeout=HUB_SECONDS).siblings or ()]
    if chosen := _choose(files, wanted):
        _ask(name, repository, [chosen], notify, confirm)
        return Weights(name, _download(repository, chosen))
    needed = sources(files)
    if wanted or not needed:
        raise ConfigError(
            f"{repository} has no single GGUF file in {wanted or ' or '.join(QUANTISATIONS)}; "
            "name a GGUF repository, as owner/repository or owner/repository:quantisation"
        )
    _ask(name, repository, needed, notify, confirm)
    folder = _download(repository, CONFIG).parent
    with _converting(folder):
        check_convertible(folder, name)
    for file in needed:
        # A snapshot's folder is named for its commit, which keeps the files of one revision together.
        _download(repository, file, folder.name)
    notify(f"Converting {name} for llama.cpp. This happens once.")
    _convert(folder, _converted(repository))
    return Weights(name, _converted(repository))


def _ask(name: str, repository: str, files: Iterable[str], notify: Notify, confirm: Confirm) -> None:
    with _reaching(name):
        plans = [hub.hf_hub_download(repository, file, dry_run=True) for file in files]
    if missing := [plan for plan in plans if plan.will_download]:
        size = f"{sum(plan.file_size or 0 for plan in missing) / 1e9:.1f} GB"
        notify(f"No endpoint is set, so mas needs {name}, a download of {size}; {USE_AN_ENDPOINT}.")
        if not confirm(f"Download {name} ({size})?"):
            raise ConfigError(f"{name} was not downloaded; {USE_AN_ENDPOINT}")


def _download(repository: str, file: str, revision: str | None = None) -> Path:
    try:
        return Path(hub.hf_hub_download(repository, file, revision=revision))
    except (OSError, RuntimeError, httpx2.HTTPError) as error:
        raise ConfigError(f"the download of {repository} failed ({_reason(error)}); try again") from error


def _convert(folder: Path, target: Path) -> None:
    from mas.llm.convert import convert

    draft = target.with_suffix(".part")
    with _converting(folder):
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_suffix(".lock")):
            try:
                if not target.is_file():
                    convert(folder, draft)
                    draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)


@contextmanager
def _converting(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError) as error:
        raise ConfigError(f"cannot convert the model in {folder} ({error})") from error


@contextmanager
def _reaching(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, httpx2.HTTPError) as error:
        raise _Unavailable(name, _reason(error)) from error


def _reason(error: BaseException) -> str:
    if isinstance(error, HfHubHTTPError):
        return f"the hub answered HTTP {error.response.status_code}"
    return str(error).strip().partition("\n")[0] or type(error).__name__
