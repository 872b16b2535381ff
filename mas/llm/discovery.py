"""Checks an endpoint before any work starts, and learns what it serves."""

import asyncio
import re
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote

from rapidfuzz import fuzz

from mas.config.settings import ModelSettings
from mas.errors import ConfigError
from mas.llm.diagnosis import diagnose, some_of, wrong_url
from mas.llm.quirks import ServerDialect, ServerFault, read_fault, read_reply
from mas.llm.wire import HttpReply, Wire, count, dig
from mas.tools.model import Chat, ModelTraits, Prompt

ASSUMED_WINDOW = 32768
OLLAMA_WINDOW = 4096
ASSUMED_CONCURRENCY = 8
SMALL_PARAMETERS = 3_000_000_000
LOOKUP_SECONDS = 6.0
PROBE_SECONDS = 12.0
SECOND_TRY_AFTER = 0.5

Listing = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Endpoint:
    base: str
    """The path under which `/chat/completions` lies."""
    traits: ModelTraits
    concurrency: int
    truncates: bool
    """The server shortens a long prompt without saying so."""


@dataclass(frozen=True)
class _Server:
    window: int | None = None
    assumed_window: int = ASSUMED_WINDOW
    slots: int = ASSUMED_CONCURRENCY
    grammars: bool = False
    truncates: bool = False


async def discover(wire: Wire, settings: ModelSettings) -> Endpoint:
    """Raises `ConfigError` for a wrong URL, key or model name."""
    bases = _bases(wire, settings.name)
    listing: Listing = {}
    faults: list[ServerFault] = []
    for base in bases:
        reply = await _look_up(wire, f"{base}/models")
        if reply.status == 0:
            raise wrong_url(read_fault(reply), wire)
        if (found := _listing(reply)) is not None:
            # Azure lists the models that could be deployed, not the deployments that can be called.
            bases, listing, faults = [base], {} if wire.azure else found, []
            break
        faults.append(read_fault(reply))

    name = settings.name or _only_name(wire, listing, faults)
    # Ollama adds a tag to its names, and Gemini a prefix.
    entry = listing.get(name) or listing.get(f"{name}:latest") or listing.get(f"models/{name}")
    # OpenRouter shows its price list to anyone, so that says nothing about the key.
    confirmed = entry is not None and "pricing" not in entry
    base = bases[0] if confirmed else await _probe(wire, bases, name, [] if entry else list(listing))
    if entry is None:
        # llama.cpp answers to any name with the one model that it has.
        entry = next(iter(listing.values())) if len(listing) == 1 else {}

    server = await _inspect(wire, base.removesuffix("/v1"), name, entry)
    window = min(filter(None, (settings.window, server.window)), default=server.assumed_window)
    small = (count(dig(entry, "meta", "n_params")) or SMALL_PARAMETERS) < SMALL_PARAMETERS
    traits = ModelTraits(
        name=name,
        window=window,
        small=small if settings.small is None else settings.small,
        grammars=server.grammars,
    )
    return Endpoint(base, traits, settings.concurrency or server.slots, server.truncates)


def _bases(wire: Wire, name: str | None) -> list[str]:
    path = wire.path
    if wire.azure and path in ("", "/openai"):
        dated = name and wire.query.get("api-version", "")[:1].isdigit()
        return [f"/openai/deployments/{quote(name or '', safe='')}" if dated else "/openai/v1"]
    if "/deployments/" in path:
        return [path]
    if path.endswith("/v1"):
        return [path, path.removesuffix("/v1")]
    return [path, f"{path}/v1"] if path else ["/v1", ""]


async def _look_up(wire: Wire, path: str, body: Any = None, seconds: float | None = None) -> HttpReply:
    seconds = seconds or LOOKUP_SECONDS
    try:
        async with asyncio.timeout(seconds):
            reply = await wire.send(path, body)
            if reply.status in (0, 429) or reply.status >= 500:
                await asyncio.sleep(SECOND_TRY_AFTER)
                reply = await wire.send(path, body)
            return reply
    except TimeoutError:
        return HttpReply(0, f"no answer in {seconds:g} s")


def _listing(reply: HttpReply) -> Listing | None:
    # Together sends a bare list, and Ollama a null when it has no model.
    entries = reply.body if isinstance(reply.body, list) else dig(reply.body, "data")
    if reply.status != 200 or not (isinstance(entries, list) or dig(reply.body, "object") == "list"):
        return None
    return {entry["id"]: entry for entry in entries or () if isinstance(dig(entry, "id"), str)}


def _only_name(wire: Wire, listing: Listing, faults: list[ServerFault]) -> str:
    if deployment := re.search(r"/deployments/([^/]+)", wire.path):
        return deployment[1]
    if len(listing) == 1:
        return next(iter(listing))
    if listing:
        names = some_of(sorted(listing), wire)
        raise ConfigError(f"{wire.origin} has several models; choose one with --model: {names}")
    for fault in faults:
        if fault.kind in ("key", "quota"):
            raise diagnose(fault, wire, "")
    if faults:
        raise ConfigError(f"{wrong_url(faults[0], wire)}; if it only lacks a list of models, pass --model")
    raise ConfigError(f"{wire.origin} lists no model to use; name one with --model")


async def _probe(wire: Wire, bases: list[str], name: str, others: list[str]) -> str:
    """The first base at which `name` answers a request for one token."""
    prompt = Prompt(messages=(Chat(role="user", content="Hi"),), max_tokens=1)
    request = ServerDialect().request(prompt, ModelTraits(name=name, window=ASSUMED_WINDOW), {})
    faults = []
    for base in bases:
        outcome = read_reply(await _look_up(wire, f"{base}/chat/completions", request, PROBE_SECONDS), prompt)
        # A server that objects to the request's details has accepted its key and model.
        if not isinstance(outcome, ServerFault) or outcome.kind in ("request", "busy", "overflow"):
            return base
        if outcome.kind in ("key", "quota"):
            raise diagnose(outcome, wire, name)
        if others:
            nearest = some_of(sorted(others, key=lambda other: -fuzz.ratio(name, other)), wire)
            raise ConfigError(f"{wire.origin} has no model {name!r}; choose one with --model: {nearest}")
        if outcome.kind == "model":
            raise diagnose(outcome, wire, name)
        faults.append(outcome)
        if outcome.status == 0:
            break
    raise wrong_url(faults[0], wire)


async def _inspect(wire: Wire, root: str, name: str, entry: dict[str, Any]) -> _Server:
    if entry.get("owned_by") == "llamacpp":
        return await _llama_cpp(wire, root, name)
    # In turn: vLLM, OpenRouter, Groq, Mistral.
    for field in ("max_model_len", "context_length", "context_window", "max_context_length"):
        if window := count(entry.get(field)):
            return _Server(window)
    # Every name on Ollama has a tag.
    if ":" in entry.get("id", ""):
        return await _ollama(wire, root, entry["id"])
    return _Server()


async def _llama_cpp(wire: Wire, root: str, name: str) -> _Server:
    reply = await _look_up(wire, f"{root}/props")
    # llama.cpp lists its models to anyone, but wants the key for its properties.
    if reply.status == 401:
        raise diagnose(read_fault(reply), wire, name)
    return _Server(
        window=count(dig(reply.body, "default_generation_settings", "n_ctx")),
        slots=count(dig(reply.body, "total_slots")) or ASSUMED_CONCURRENCY,
        grammars=True,
    )


async def _ollama(wire: Wire, root: str, name: str) -> _Server:
    running = dig((await _look_up(wire, f"{root}/api/ps")).body, "models")
    if not isinstance(running, list):
        return _Server()
    # Ollama's window is a setting of the server, which shows only once the model is loaded.
    server = _Server(assumed_window=OLLAMA_WINDOW, truncates=True)
    for model in running:
        if dig(model, "name") == name and (window := count(dig(model, "context_length"))):
            return replace(server, window=window)
    shown = await _look_up(wire, f"{root}/api/show", {"model": name})
    own = re.search(r"num_ctx\s+(\d+)", str(dig(shown.body, "parameters")))
    return replace(server, window=int(own[1])) if own else server
