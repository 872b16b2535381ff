"""Reading from S3 and stores like it, with the keys that the user gave and no others."""

import configparser
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Self

from mas.errors import ConfigError

SCHEME = "s3://"
_NO_METADATA = "AWS_EC2_METADATA_DISABLED"
_STARTING = threading.Lock()


def is_s3(location: object) -> bool:
    return isinstance(location, str) and location.startswith(SCHEME)


def checked_url(url: str) -> str:
    """Without a closing slash. The error does not quote it, since it may hold a key."""
    if not re.fullmatch(r"s3://[\w.-]+(/[^?\0]*)?", url) or "@" in url.split("/")[2]:
        raise ConfigError(
            "write the URL as s3://bucket/prefix, and put the keys and endpoint in AWS_ACCESS_KEY_ID, "
            "AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL"
        )
    return url.rstrip("/")


@dataclass(frozen=True)
class S3Account:
    """Without a key, requests are anonymous."""

    endpoint: str | None = None
    region: str = "us-east-1"
    key_id: str | None = field(default=None, repr=False)
    secret: str | None = field(default=None, repr=False)
    token: str | None = field(default=None, repr=False)

    @classmethod
    def from_environment(cls) -> Self:
        """AWS's own variables, and then the profile in its files."""
        given, profile = os.environ.get, _profile()
        keys = ("aws_access_key_id", "aws_secret_access_key", "aws_session_token")
        key_id, secret, token = (
            [given(name.upper()) for name in keys] if given(keys[0].upper()) else map(profile.get, keys)
        )
        if key_id and not secret:
            raise ConfigError("there is an access key without its secret: set AWS_SECRET_ACCESS_KEY")
        endpoint = given("AWS_ENDPOINT_URL_S3") or given("AWS_ENDPOINT_URL") or profile.get("endpoint_url")
        if endpoint and not re.fullmatch(r"https?://[^/@\s]+/?", endpoint):
            raise ConfigError("write AWS_ENDPOINT_URL as https://host or http://host:port")
        region = given("AWS_REGION") or given("AWS_DEFAULT_REGION") or profile.get("region") or cls.region
        return cls(endpoint and endpoint.rstrip("/"), region, key_id, secret, token or None)

    def client(self) -> Any:
        """A pyarrow file system."""
        return _client(self)

    def lend(self, connection: Any) -> None:
        """Let a DuckDB connection read `s3://` URLs."""
        from mas.data.s3_files import ReadOnlyS3

        if not connection.filesystem_is_registered("s3"):
            connection.register_filesystem(ReadOnlyS3(self.client()))


def _profile() -> dict[str, str]:
    name = os.environ.get("AWS_PROFILE") or "default"
    found: dict[str, str] = {}
    for variable, file, section in (
        ("AWS_CONFIG_FILE", "config", name if name == "default" else f"profile {name}"),
        ("AWS_SHARED_CREDENTIALS_FILE", "credentials", name),
    ):
        path = Path(os.environ.get(variable) or Path.home() / ".aws" / file).expanduser()
        sections = configparser.RawConfigParser(strict=False)
        try:
            sections.read(path, encoding="utf-8-sig")
        except (configparser.Error, UnicodeError):
            raise ConfigError(f"{path} cannot be read as AWS's settings") from None
        found |= dict(sections[section]) if section in sections else {}
    return found


@cache
def _client(account: S3Account) -> Any:
    from pyarrow import fs

    keys = {"access_key": account.key_id, "secret_key": account.secret, "session_token": account.token}
    with _without_metadata():
        return fs.S3FileSystem(
            **(keys if account.key_id else {"anonymous": True}),
            region=account.region,
            endpoint_override=account.endpoint,
            connect_timeout=10,
            request_timeout=60,
        )


@contextmanager
def _without_metadata() -> Iterator[None]:
    """As it starts, AWS's library would ask the instance metadata service, even when it is given a region."""
    with _STARTING:
        before, os.environ[_NO_METADATA] = os.environ.get(_NO_METADATA), "true"
        try:
            yield
        finally:
            if before is None:
                del os.environ[_NO_METADATA]
            else:
                os.environ[_NO_METADATA] = before
