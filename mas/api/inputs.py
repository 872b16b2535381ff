"""What the functions take: data in its several forms, and options."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict

from mas.config.settings import Settings, load_settings
from mas.errors import ConfigError, DataError
from mas.memory.corrections.scope import Scope
from mas.runs.tasks import public_location

if TYPE_CHECKING:
    import pandas

PathLike: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = "PathLike | Sequence[PathLike] | pandas.DataFrame | Mapping[str, pandas.DataFrame]"


class Options(TypedDict, total=False):
    """Each overrides the environment and `mas.toml`, as the flag of the same name does."""

    base_url: str
    model: str
    api_key: str
    effort: Literal["low", "standard", "high"]
    strict: bool
    runtime: Literal["ray", "inline"]
    memory: PathLike
    rules: PathLike
    privacy: Literal["full", "schema-only"]
    role: str
    jwt: str
    max_cost: float
    config: PathLike


def settings_of(options: Options) -> Settings:
    given: dict[str, Any] = dict(options)
    if unknown := given.keys() - Options.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    config = given.pop("config", None)
    model = {"name": given.pop("model", None)} | {
        key: given.pop(key, None) for key in ("base_url", "api_key")
    }
    limits = {"run_cost": given.pop("max_cost", None)}
    return load_settings(
        config and Path(config),
        model=model,
        limits=limits,
        database={"role": given.pop("role", None)},
        **given,
    )


def lasting_location(data: Any) -> str:
    """Where a report's notebook finds the data again. DataFrames are nowhere."""
    if not isinstance(data, str | os.PathLike):
        return ""
    return public_location(data if isinstance(data, str) else Path(data))


@contextmanager
def located(data: Any) -> Iterator[tuple[Path | str, Scope | None]]:
    """Where the data can be read and, if that is a temporary folder, what it stands for."""
    if isinstance(data, str | os.PathLike):
        yield data if isinstance(data, str) else Path(data), None
        return
    with tempfile.TemporaryDirectory(prefix="mas-data-") as name:
        folder = Path(name)
        if isinstance(data, Sequence):
            origin = Scope(paths=tuple(Path(item).resolve() for item in data))
            for number, path in enumerate(origin.paths):
                if not path.exists():
                    raise ConfigError(f"{path} does not exist")
                link = folder / path.name
                link = folder / str(number + 1) / path.name if link.exists() else link
                link.parent.mkdir(exist_ok=True)
                link.symlink_to(path)
        else:
            frames = data if isinstance(data, Mapping) else {"data": data}
            origin = Scope(frames={table: _store(frame, table, folder) for table, frame in frames.items()})
        yield folder, origin


def _store(frame: Any, table: str, folder: Path) -> list[str]:
    """Returns the names of its columns."""
    if not hasattr(frame, "to_parquet"):
        raise TypeError(f"data must be paths, a URL or DataFrames, not {type(frame).__name__}")
    if not table or table.startswith(".") or Path(table).name != table:
        raise ConfigError(f"{table!r} cannot be the name of a table")
    try:
        if any(frame.index.names) or type(frame.index).__name__ != "RangeIndex":
            frame = frame.reset_index()
        names = [str(column) for column in frame.columns]
        frame.set_axis(names, axis=1).to_parquet(folder / f"{table}.parquet", index=False)
    except (ValueError, TypeError, NotImplementedError) as error:
        raise DataError(f"the DataFrame {table} cannot be read: {error}") from None
    return names
