"""What each kind of server tells about a model, beyond its name."""

import asyncio
import re
from dataclasses import dataclass, replace
from typing import Any

from mas.llm.diagnosis import diagnose
from mas.llm.faults import read_fault
from mas.llm.wire import HttpReply, Wire, count, dig
from mas.tools.model import ORDINARY_WINDOW

SMALLEST_DEFAULT_WINDOW = 4096
"""Ollama's and LM Studio's."""
ASSUMED_CONCURRENCY = 8
LOOKUP_SECONDS = 6.0
LOAD_SECONDS = 120.0
SECOND_TRY_AFTER = 0.5


@dataclass(frozen=True)
class ServerFacts:
    window: int | None = None
    assumed_window: int = ORDINARY_WINDOW
    slots: int = ASSUMED_CONCURRENCY
    grammars: bool = False
    tools: bool = True
    truncates: bool = False
    self_hosted: bool = False


async def look_up(wire: Wire, path: str, body: Any = None, seconds: float | None = None) -> HttpReply:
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


async def inspect_server(wire: Wire, root: str, name: str, entry: dict[str, Any]) -> ServerFacts:
    """`entry` is the model's in the server's list."""
    owner = entry.get("owned_by")
    if owner == "llamacpp":
        return await _llama_cpp(wire, root, name)
    if owner == "organization_owner":
        return await _lm_studio(wire, root, entry["id"])
    # In turn: vLLM and SGLang, OpenRouter, Groq, Mistral.
    for field in ("max_model_len", "context_length", "context_window", "max_context_length"):
        if window := count(entry.get(field)):
            return ServerFacts(window, self_hosted=field == "max_model_len")
    # Every name on Ollama has a tag.
    if ":" in entry.get("id", ""):
        return await _ollama(wire, root, entry["id"])
    return ServerFacts()


async def _llama_cpp(wire: Wire, root: str, name: str) -> ServerFacts:
    reply = await look_up(wire, f"{root}/props")
    # llama.cpp lists its models to anyone, but wants the key for its properties.
    if reply.status == 401:
        raise diagnose(read_fault(reply), wire, name)
    template = dig(reply.body, "chat_template_caps")
    return ServerFacts(
        window=count(dig(reply.body, "default_generation_settings", "n_ctx")),
        slots=count(dig(reply.body, "total_slots")) or ASSUMED_CONCURRENCY,
        grammars=True,
        tools=bool(dig(template, "supports_tools") and dig(template, "supports_tool_calls")),
        self_hosted=True,
    )


async def _lm_studio(wire: Wire, root: str, name: str) -> ServerFacts:
    async def loaded_window() -> int | None:
        models = dig((await look_up(wire, f"{root}/api/v0/models")).body, "data")
        return _window_of(models, "id", name, "loaded_context_length")

    if not (window := await loaded_window()):
        greeting = {"model": name, "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1}
        await look_up(wire, f"{root}/v1/chat/completions", greeting, LOAD_SECONDS)
        window = await loaded_window()
    # With a GGUF model, a prompt that is too long can get an empty or senseless reply instead of an error.
    return ServerFacts(window, SMALLEST_DEFAULT_WINDOW, truncates=True, self_hosted=True)


async def _ollama(wire: Wire, root: str, name: str) -> ServerFacts:
    running = dig((await look_up(wire, f"{root}/api/ps")).body, "models")
    if not isinstance(running, list):
        return ServerFacts()
    shown = (await look_up(wire, f"{root}/api/show", {"model": name})).body
    facts = ServerFacts(
        assumed_window=SMALLEST_DEFAULT_WINDOW,
        tools="tools" in (dig(shown, "capabilities") or ["tools"]),
        truncates=True,
        self_hosted=True,
    )
    if name.endswith("cloud"):  # it is never loaded here, and gets the whole of its window
        architecture = dig(shown, "model_info", "general.architecture")
        window = count(dig(shown, "model_info", f"{architecture}.context_length"))
        return replace(facts, window=window, assumed_window=ORDINARY_WINDOW)
    # The window depends on the server's settings and memory, and shows only once the model is loaded.
    if not (window := _window_of(running, "name", name, "context_length")):
        await look_up(wire, f"{root}/api/generate", {"model": name, "stream": False}, LOAD_SECONDS)
        running = dig((await look_up(wire, f"{root}/api/ps")).body, "models")
        window = _window_of(running, "name", name, "context_length")
    own = re.search(r"num_ctx\s+(\d+)", str(dig(shown, "parameters")))
    return replace(facts, window=window or (int(own[1]) if own else None))


def _window_of(models: Any, key: str, name: str, field: str) -> int | None:
    listed = models if isinstance(models, list) else []
    return next((count(dig(model, field)) for model in listed if dig(model, key) == name), None)
