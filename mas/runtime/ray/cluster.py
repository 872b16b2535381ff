"""Starting Ray so that it talks to loopback only, holds no secret and leaves nothing behind."""

import contextlib
import logging
import os
import secrets
import site
import socket
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

from mas.errors import ConfigError
from mas.files import cache_dir
from mas.logs import log
from mas.runtime.base import RayDidNotStart
from mas.runtime.ray.processes import end_processes, patient_start, replaced
from mas.scratch import Scratch, sweep

SECRETS = (
    "MODEL_API_KEY",
    "OPENAI_API_KEY",
    "MODEL_API_URL",
    "OPENAI_BASE_URL",
    "HF_TOKEN",
    "MAS_JWT",
    "MAS_JWT_SECRET",
    "MAS_MCP_TOKEN",
    "MAS_IMAGE_TOKEN",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
)
DATABASE_PASSWORDS = ("PGPASSWORD", "MYSQL_PWD", "TRINO_PASSWORD")
"""Which a data worker reads from its own environment."""
_LIBPQ_FILES = (".postgresql", ".pg_service.conf")
"""Certificates, keys and named connections, which libpq looks for in HOME."""
_ON_A_NODE = "run mas on a node of the cluster, as ray job submit does"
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
    shared: bool = False
    """It is the one that `mas up` keeps, whose actors serve every run."""


def loopback_environment(home: Path) -> dict[str, str]:
    """What Ray's own processes need. They ask cloud metadata servers unless HOME holds a cluster config."""
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    for name in _LIBPQ_FILES:
        with contextlib.suppress(OSError):  # Windows reserves links, but its libpq does not look in HOME
            (home / name).symlink_to(Path.home() / name)
    token = home / "token"
    token.touch(0o600)
    token.write_text(secrets.token_hex(32))
    return {
        **_READ_AT_IMPORT,
        "HOME": str(home),
        "RAY_worker_maximum_startup_concurrency": "16",
        # A busy machine passes Ray's own limits for starting a process and for answering a health check.
        "RAY_gcs_server_port_wait_time_s": "300",
        "RAY_worker_register_timeout_seconds": "600",
        "RAY_health_check_failure_threshold": "60",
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


def drop_secrets(*more: str) -> None:
    """For an actor, whose node may have been started with keys. Its child processes would inherit them."""
    for name in (*SECRETS, *more):
        if os.environ.get(name):
            del os.environ[name]


def remove_abandoned_clusters() -> None:
    """The processes and folders of private clusters whose command was killed."""
    sweep("ray", _temporary_root(), end_processes)


def _temporary_root() -> Path:
    # A socket's path may have about 100 bytes, and Ray takes 70 of them.
    return Path(tempfile.gettempdir() if len(tempfile.gettempdir()) < 16 else "/tmp")


@contextlib.contextmanager
def local_cluster() -> Iterator[Cluster]:
    """A private cluster for as long as the block lasts."""
    remove_abandoned_clusters()
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(sweep, "sql")  # of the workers, which are killed
        home = cleanup.enter_context(Scratch("ray", _temporary_root()))
        variables = loopback_environment(home)
        if home.parent == Path(tempfile.gettempdir()):
            variables["TMPDIR"] = str(home)  # so that Ray's other temporary files go with the folder
        lasting = {name: value for name, value in variables.items() if name.startswith("RAY_")}
        cleanup.enter_context(_environment({**lasting, "RAY_AUTH_TOKEN": None}))
        ray = _import_ray(local=True)
        cleanup.callback(_stop, home)
        with _environment({**variables, **dict.fromkeys(SECRETS)}), _undisturbed(home), patient_start(home):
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
                raise RayDidNotStart(f"Ray did not start ({error}); try --runtime inline") from error
        # It would read every analyst's log to pass it on to nobody. The dashboard reads the files itself.
        resolve_name("ray._private.worker:_global_node").kill_log_monitor(check_alive=False)
        url, token = context.dashboard_url, variables["RAY_AUTH_TOKEN_PATH"]
        dashboard = f"http://{url} (sign in with the token in {token})" if url else None
        yield Cluster(context.address_info["gcs_address"], token, dashboard)


@contextlib.contextmanager
def joined_cluster(cluster: Cluster) -> Iterator[Cluster]:
    """Joining starts no process, so only this one's own settings matter."""
    if cluster.address == "auto" and "://" in os.environ.get("RAY_ADDRESS", ""):
        raise ConfigError(
            f"--address auto follows RAY_ADDRESS, which must be HOST:PORT or unset; {_ON_A_NODE}"
        )
    if "://" in cluster.address:
        raise ConfigError(f"--address takes HOST:PORT or auto; {_ON_A_NODE}")
    variables: dict[str, str | None] = dict(_READ_AT_IMPORT)
    # Or Ray would end this process, with no summary written, a minute after the cluster is lost.
    variables["RAY_gcs_rpc_server_reconnect_timeout_s"] = "86400"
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
            knock(cluster.address)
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
            address = context.address_info["gcs_address"]
            yield cluster._replace(
                address=address, dashboard=cluster.dashboard or (f"http://{url}" if url else None)
            )
        finally:
            ray.shutdown()


def knock(address: str) -> None:
    """Raises `OSError` unless something listens at HOST:PORT."""
    host, _, port = address.rpartition(":")
    socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()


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
    # Exporting metrics of the calls that it makes leaks a megabyte a second here. Ray's other processes
    # are given os.environ, which putenv leaves alone, so they keep theirs.
    os.putenv(_METRICS, "0")
    try:
        with (
            contextlib.chdir(folder),
            warnings.catch_warnings(action="ignore"),
            replaced("ray._private.utils", "set_sigterm_handler", lambda _: lambda handler: None),
        ):
            yield
    finally:
        os.putenv(_METRICS, os.environ.get(_METRICS, "1"))


def _stop(home: Path) -> None:
    """`ray.shutdown` can leave dashboard processes, and no state of Ray's is worth saving."""
    import ray

    try:
        with warnings.catch_warnings(action="ignore"):
            ray.shutdown()
    finally:
        end_processes(home)
