"""Single HTTP exchanges with an endpoint, and the only place that holds its credentials."""

import base64
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import httpx2
import openai

from mas.config.settings import ModelSettings
from mas.errors import ConfigError

CONNECT_SECONDS = 5.0
QUOTED_CHARACTERS = 240
# Other hosts under azure.com, such as cloudapp.azure.com, are virtual machines that may run any server.
_AZURE_OPENAI = re.compile(r"\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)$")


@dataclass(frozen=True)
class HttpReply:
    status: int
    """0 when nothing came back; `text` then says why."""
    text: str = field(repr=False)
    body: Any = field(default=None, repr=False)
    """None unless the text is JSON."""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)


def dig(value: Any, *path: str | int) -> Any:
    """What lies at `path` in JSON of unknown shape, or None."""
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            return None
    return value


def count(value: Any) -> int | None:
    """`value`, if it is a positive whole number."""
    return value if type(value) is int and value > 0 else None


class Wire:
    """Neither retries nor times a request, and raises for no reply however broken."""

    def __init__(self, settings: ModelSettings) -> None:
        address = (settings.base_url or "").strip()
        try:
            url = urlsplit(address)
            host, _ = httpx2.URL(address).host, url.port
        except (ValueError, httpx2.InvalidURL):
            raise ConfigError(_NOT_A_URL) from None
        if url.scheme not in ("http", "https") or not host:
            raise ConfigError(_NOT_A_URL)
        key = settings.api_key.get_secret_value().strip() if settings.api_key else ""
        if not (key.isascii() and key.isprintable()):
            raise ConfigError("the API key holds a character that no key has; copy it again")

        self.origin = f"{url.scheme}://{url.netloc.rpartition('@')[2]}"
        self.path = url.path.rstrip("/").removesuffix("/chat/completions").removesuffix("/responses")
        self.query = dict(parse_qsl(url.query))
        self.azure = "api-version" in self.query or bool(_AZURE_OPENAI.search(host))
        self.has_key = bool(key)

        self._headers: dict[str, Any] = {"Authorization": f"Bearer {key}" if key else openai.omit}
        if key and self.azure:
            self._headers["api-key"] = key
        secrets = [key, *(value for name, value in self.query.items() if name != "api-version")]
        if url.username or url.password:
            login = [unquote(url.username or ""), unquote(url.password or "")]
            token = base64.b64encode(":".join(login).encode()).decode()
            self._headers["Authorization"] = f"Basic {token}"
            secrets += [*login, token]
        for name, secret in settings.headers.items():
            value = secret.get_secret_value().strip()
            if not (re.fullmatch(r"[A-Za-z0-9_.-]+", name) and value.isascii() and value.isprintable()):
                raise ConfigError("a name or value in model.headers holds a character that no header has")
            self._headers = {old: kept for old, kept in self._headers.items() if old.lower() != name.lower()}
            self._headers["Authorization" if name.lower() == "authorization" else name] = value
            secrets += [value, value.rpartition(" ")[2]]  # a server may echo a token without its scheme
        self._secrets = _pattern(secrets)

        self._client = openai.AsyncOpenAI(
            # The SDK insists on a key even for a server that takes none. Each request sets its own header.
            api_key="unused",
            base_url=self.origin,
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
            http_client=openai.DefaultAsyncHttpxClient(
                # A redirect would carry Azure's key header to another host.
                follow_redirects=False,
                # A proxy named in the environment cannot reach this machine's loopback.
                trust_env=not re.fullmatch(r"localhost|::1|127(\.\d+){3}", host),
            ),
        )

    async def send(self, path: str, body: Mapping[str, Any] | None = None) -> HttpReply:
        """POST `body` to `path`, or GET it when there is no body."""
        options: openai.RequestOptions = {"headers": self._headers, "params": self.query}
        try:
            if body is None:
                response = await self._client.get(path, cast_to=httpx2.Response, options=options)
            else:
                response = await self._client.post(path, cast_to=httpx2.Response, body=body, options=options)
        except openai.APIStatusError as error:
            response = error.response
        except openai.APIConnectionError as error:
            return HttpReply(0, str(error.__cause__ or "") or error.message)
        try:
            parsed = json.loads(response.text)
        except (ValueError, RecursionError):
            parsed = None
        return HttpReply(response.status_code, response.text, parsed, response.headers)

    def quote(self, text: str) -> str:
        """A server's words as one short line that is safe to show."""
        line = " ".join(self._secrets.sub("[hidden]", text).split())
        line = "".join(character for character in line if character.isprintable())
        return line if len(line) <= QUOTED_CHARACTERS else f"{line[:QUOTED_CHARACTERS]}..."

    async def close(self) -> None:
        await self._client.close()


_NOT_A_URL = "the model's base URL is not valid; it should look like http://localhost:8000/v1"


def _pattern(secrets: list[str]) -> re.Pattern[str]:
    forms = {
        form for secret in secrets for form in (secret, quote(secret, safe=""), json.dumps(secret)[1:-1])
    }
    # A placeholder key such as "x" must not blank out parts of ordinary words.
    exact = [
        re.escape(form) if len(form) >= 8 else rf"(?<!\w){re.escape(form)}(?!\w)"
        for form in sorted(forms - {""}, key=len, reverse=True)
    ]
    # OpenAI echoes the two ends of a wrong key around a row of stars.
    return re.compile("|".join([*exact, r"[\w-]{0,16}\*{3,}[\w-]*"]))
