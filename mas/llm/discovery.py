"""Checks an endpoint before any work starts, and learns what it serves."""

import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from rapidfuzz import fuzz

from mas.config.settings import ModelSettings
from mas.errors import ConfigError
from mas.llm.diagnosis import diagnose, some_of, wrong_url
from mas.llm.dialect import ServerDialect
from mas.llm.faults import ServerFault, read_fault
from mas.llm.prices import PriceList
from mas.llm.replies import read_reply
from mas.llm.servers import inspect_server, look_up
from mas.llm.wire import HttpReply, Wire, count, dig
from mas.tools.model import ORDINARY_WINDOW, Chat, ModelTraits, Prompt

SMALL_PARAMETERS = 3_000_000_000
PROBE_SECONDS = 12.0

Listing = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Endpoint:
    base: str
    """The path under which `/chat/completions` lies."""
    traits: ModelTraits
    concurrency: int
    truncates: bool
    """The server shortens a long prompt without saying so."""
    prices: PriceList


async def discover(wire: Wire, settings: ModelSettings) -> Endpoint:
    """Raises `ConfigError` for a wrong URL, key or model name."""
    bases = _bases(wire, settings.name)
    listing: Listing = {}
    faults: list[ServerFault] = []
    for base in bases:
        reply = await look_up(wire, f"{base}/models")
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

    server = await inspect_server(wire, base.removesuffix("/v1"), name, entry)
    prices = PriceList(settings.prices, None if server.self_hosted else wire.origin + base)
    known = min(filter(None, (settings.window, server.window)), default=None)
    small = (count(dig(entry, "meta", "n_params")) or SMALL_PARAMETERS) < SMALL_PARAMETERS
    traits = ModelTraits(
        name=name,
        window=known or prices.window(name) or server.assumed_window,
        small=small if settings.small is None else settings.small,
        grammars=server.grammars,
        tools=server.tools if settings.tool_calls == "auto" else settings.tool_calls == "native",
    )
    return Endpoint(base, traits, settings.concurrency or server.slots, server.truncates, prices)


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
    request = ServerDialect().request(prompt, ModelTraits(name=name, window=ORDINARY_WINDOW), {})
    faults = []
    for base in bases:
        reply = await look_up(wire, f"{base}/chat/completions", request, PROBE_SECONDS)
        outcome = read_reply(reply, prompt, prompt.max_tokens)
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
