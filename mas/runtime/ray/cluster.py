"""Starting Ray so that it talks to loopback only, holds no secret and leaves nothing behind."""

import contextlib
import logging
import os
import secrets
import shutil
import signal
import site
import socket
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

from mas.errors import ConfigError
from mas.files import cache_dir
from mas.logs import log

_SECRETS = ("MODEL_API_KEY", "OPENAI_API_KEY", "MODEL_API_URL", "OPENAI_BASE_URL", "HF_TOKEN", "MAS_JWT")
_METRICS = "RAY_enable_metrics_collection"
_READ_AT_IMPORT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too, this binds every server to loopback
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}


class Cluster(NamedTuple):
    address: str
    token_file: str | None = None
    """None leaves signing in to Ray's own settings."""
    dashboard: str | None = None
    """How to reach it."""
    resident: bool = False


def loopback_environment(home: Path) -> dict[str, str]:
    """What Ray's own processes need. They ask cloud metadata servers unless HOME holds a cluster config."""
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    token = home / "token"
    token.touch(0o600)
    token.write_text(secrets.token_hex(32))
    return {
        **_READ_AT_IMPORT,
        "HOME": str(home),
        "RAY_worker_maximum_startup_concurrency": "16",
        # Ray's own bookkeeping for each call, and how many calls the dashboard remembers.
        "RAY_enable_timeline": "0",
        "RAY_event_stats": "0",
        "RAY_task_events_max_num_task_in_gcs": "10000",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN_PATH": str(token),
        "MAS_CACHE_DIR": str(cache_dir()),
        "HF_HOME": os.environ.get("HF_HOME") or str(cache / "huggingface"),
        "PGPASSFILE": os.environ.get("PGPASSFILE") or str(Path.home() / ".pgpass"),
        "PYTHONUSERBASE": site.getuserbase(),
    }


@contextlib.contextmanager
def local_cluster() -> Iterator[Cluster]:
    """A private cluster for as long as the block lasts."""
    # A socket's path may have about 100 bytes, and Ray takes 70 of them.
    base = tempfile.gettempdir()
    home = Path(tempfile.mkdtemp(prefix="mas-", dir=base if len(base) < 20 else "/tmp"))
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(shutil.rmtree, home, ignore_errors=True)
        variables = loopback_environment(home)
        lasting = {name: value for name, value in variables.items() if name.startswith("RAY_")}
        cleanup.enter_context(_environment({**lasting, "RAY_AUTH_TOKEN": None}))
        ray = _import_ray(local=True)
        cleanup.callback(_stop, home)
        with _environment({**variables, **dict.fromkeys(_SECRETS)}), _undisturbed(home):
            try:
                context = ray.init(
                    address="local",
                    num_cpus=0,  # analysts ask for none, and each CPU would start an idle worker
                    num_gpus=0,
                    object_store_memory=512 << 20,
                    dashboard_host="127.0.0.1",
                    log_to_driver=False,
                    logging_level=logging.ERROR,
                    _temp_dir=str(home / "ray"),
                )
            except Exception as error:
                raise ConfigError(f"Ray did not start ({error}); try --runtime inline") from error
        # It would read every analyst's log to pass it on to nobody. The dashboard reads the files itself.
        resolve_name("ray._private.worker:_global_node").kill_log_monitor(check_alive=False)
        url, token = context.dashboard_url, variables["RAY_AUTH_TOKEN_PATH"]
        dashboard = f"http://{url} (sign in with the token in {token})" if url else None
        yield Cluster(context.address_info["gcs_address"], token, dashboard)


@contextlib.contextmanager
def joined_cluster(cluster: Cluster) -> Iterator[Cluster]:
    """Joining starts no process, so only this one's own settings matter."""
    if "://" in cluster.address:
        raise ConfigError(
            "--address takes HOST:PORT or auto; run mas on a node of the cluster, as ray job submit does"
        )
    variables: dict[str, str | None] = dict(_READ_AT_IMPORT)
    local = cluster.address.startswith(("127.", "localhost:"))
    if not local:
        del variables["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"]
    if cluster.token_file:
        variables |= {
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN_PATH": cluster.token_file,
            "RAY_AUTH_TOKEN": None,
        }
    try:
        if cluster.address != "auto":  # Ray itself would keep trying for minutes
            host, _, port = cluster.address.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except (OSError, ValueError, OverflowError) as error:
        raise ConfigError(
            f"no Ray cluster answers at {cluster.address} ({error}); give its head's HOST:PORT"
        ) from None
    with _environment(variables):
        ray = _import_ray(local=local)
        try:
            with _undisturbed(Path(sys.prefix)):
                context = ray.init(address=cluster.address, log_to_driver=False, logging_level=logging.ERROR)
        except Exception as error:
            ray.shutdown()
            raise ConfigError(f"cannot join the Ray cluster at {cluster.address}: {error}") from error
        try:
            url = context.dashboard_url
            yield cluster._replace(dashboard=cluster.dashboard or (f"http://{url}" if url else None))
        finally:
            ray.shutdown()


def _import_ray(*, local: bool) -> Any:
    import ray

    if ray.is_initialized():
        raise ConfigError("this process already uses Ray; use the inline runtime")
    if local and resolve_name("ray._private.ray_constants:ENABLE_RAY_CLUSTER"):
        raise ConfigError(
            "Ray was imported before mas could confine it to loopback; "
            "set RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 first, or use the inline runtime"
        )
    # Whatever log_to_driver says, Ray prints its nodes' warnings on stdout, where the answers go.
    resolve_name("ray._private.worker").print_to_stdstream = lambda data, *_, **__: log.debug(
        "ray", said=data["lines"]
    )
    # Ray keeps the token of an earlier cluster in this process.
    resolve_name("ray._raylet:AuthenticationTokenLoader").instance().reset_cache()
    return ray


@contextlib.contextmanager
def _environment(variables: Mapping[str, str | None]) -> Iterator[None]:
    def assign(values: Mapping[str, str | None]) -> None:
        for name, value in values.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value

    before = {name: os.environ.get(name) for name in variables}
    assign(variables)
    try:
        yield
    finally:
        assign(before)


@contextlib.contextmanager
def _undisturbed(folder: Path) -> Iterator[None]:
    """`ray.init` takes over SIGTERM, and puts the current folder on its workers' import path."""
    handler = signal.getsignal(signal.SIGTERM)
    # Exporting metrics of the calls that it makes leaks a megabyte a second here. Ray's other processes
    # are given os.environ, which putenv leaves alone, so they keep theirs.
    os.putenv(_METRICS, "0")
    try:
        with contextlib.chdir(folder), warnings.catch_warnings(action="ignore"):
            yield
    finally:
        os.putenv(_METRICS, os.environ.get(_METRICS, "1"))
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)


def _stop(home: Path) -> None:
    """`ray.shutdown` can leave dashboard processes, and no state of Ray's is worth saving."""
    import psutil
    import ray

    ours = []
    for child in psutil.Process().children():
        with contextlib.suppress(psutil.Error):
            if any(str(home) in argument for argument in child.cmdline()):
                ours += [child, *child.children(recursive=True)]
    with warnings.catch_warnings(action="ignore"):
        ray.shutdown()
    for process in ours:
        with contextlib.suppress(psutil.Error):
            process.kill()
