"""How OpenAI-compatible servers word an answer and count its tokens."""

import json
from dataclasses import dataclass
from typing import Any

from mas.llm.faults import ServerFault, read_fault
from mas.llm.wire import HttpReply, count, dig
from mas.tools.json_form import storable
from mas.tools.model import Completion, Prompt, Spend, ToolCall, estimate_tokens

ECHOED = (
    "reasoning_content",  # DeepSeek and Moonshot refuse a history of tool calls without it
    "reasoning",  # vLLM, Ollama
    "reasoning_details",  # OpenRouter
    "extra_content",  # Gemini's thought signature
)
_BROKEN_OFF = ("insufficient_system_resource", "aborted", "abort")  # DeepSeek, DeepSeek, vLLM


@dataclass(frozen=True)
class ServerAnswer:
    completion: Completion
    reasoned: bool

    @property
    def starved(self) -> bool:
        """Reasoning, seen or not, used up the token limit."""
        said = self.completion
        return said.cut_off and (self.reasoned or not (said.text or said.calls))


def read_reply(reply: HttpReply, prompt: Prompt, limit: int) -> ServerAnswer | ServerFault:
    """`limit` is the most tokens that the request allowed."""
    choice = dig(reply.body, "choices", 0)
    message, finish = dig(choice, "message"), dig(choice, "finish_reason")
    # Azure leaves out the message that it filtered. Gemini adds a cause: "content_filter: RECITATION".
    if str(finish).startswith("content_filter"):
        return ServerFault("filter", reply.status, "the content filter stopped the reply")
    if finish in _BROKEN_OFF:
        return ServerFault("broken", reply.status, f"it broke off the reply: {finish}")
    # Proxies answer 200 with an error object, a web page or half a body. OpenRouter can fail in a choice.
    if reply.status != 200 or not isinstance(message, dict) or finish == "error":
        fault = read_fault(reply)
        # OpenAI and Azure can report a limit that reasoning used up as a bad request.
        if fault.names("finish the message because max_tokens"):
            used = Spend(prompt_tokens=prompt.size, completion_tokens=limit, estimated=True)
            return ServerAnswer(Completion(text="", cut_off=True, **dict(used)), reasoned=True)
        return fault
    # OpenAI puts a refusal in a field of its own.
    if refusal := message.get("refusal"):
        return ServerFault("filter", reply.status, str(refusal))

    thought, text = _thought_and_text(message)
    calls = _calls(message)
    # LM Studio puts a Qwen3.5's structured reply where its reasoning would be.
    if prompt.reply_schema and finish == "stop" and not text.strip() and _is_json(thought):
        thought, text = "", thought
    written = text + "".join(call.name + call.arguments for call in calls)
    usage = _usage(dig(reply.body, "usage"), prompt, thought + written)
    completion = Completion(
        text=text.strip(),
        calls=calls,
        echo=_echo(message) if calls else {},
        # Mistral has a word of its own for a reply that reached the end of the window.
        cut_off=finish in ("length", "model_length"),
        **dict(usage),
    )
    return ServerAnswer(completion, reasoned=bool(thought.strip() or usage.reasoning_tokens))


def billed(reply: HttpReply, prompt: Prompt) -> Spend | None:
    """What a reply that is of no use says that it cost."""
    usage = dig(reply.body, "usage")
    return _usage(usage, prompt, "") if count(dig(usage, "prompt_tokens")) else None


def _thought_and_text(message: dict[str, Any]) -> tuple[str, str]:
    content = _content(message.get("content"))
    # DeepSeek-R1 under vLLM or llama.cpp reasons in the content, and the template may hold the opening tag.
    thought, closed, text = content.partition("</think>")
    if (not closed and not content.lstrip().startswith("<think>")) or _is_json(content):
        thought, text = "", content
    # The field is `reasoning` on vLLM and Ollama, and `reasoning_content` on DeepSeek and DashScope.
    field = encodable(str(message.get("reasoning") or message.get("reasoning_content") or ""))
    return thought.strip().removeprefix("<think>") + field, text


def _calls(message: dict[str, Any]) -> tuple[ToolCall, ...]:
    listed = message.get("tool_calls")
    calls = []
    for call in listed if isinstance(listed, list) else ():
        arguments = dig(call, "function", "arguments") or ""
        # Some releases of llama.cpp and TGI send the arguments as an object.
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        call_id, name = str(dig(call, "id") or ""), str(dig(call, "function", "name") or "")
        calls.append(
            ToolCall(id=encodable(call_id), name=encodable(name), arguments=encodable(text), echo=_echo(call))
        )
    return tuple(calls)


def _echo(part: Any) -> dict[str, Any]:
    return storable({name: value for name in ECHOED if (value := dig(part, name)) is not None})


def _usage(usage: Any, prompt: Prompt, written: str) -> Spend:
    # Proxies leave out the counts, or send zeros.
    read, shown = count(dig(usage, "prompt_tokens")) or 0, count(dig(usage, "completion_tokens")) or 0
    # Gemini's thinking, and xAI's, is part of the total alone.
    hidden = max(0, (count(dig(usage, "total_tokens")) or 0) - read - shown) if read else 0
    guess = estimate_tokens(written) if written and not shown + hidden else 0
    # The second name is DeepSeek's.
    cached = dig(usage, "prompt_tokens_details", "cached_tokens") or dig(usage, "prompt_cache_hit_tokens")
    reasoning = count(dig(usage, "completion_tokens_details", "reasoning_tokens")) or hidden
    return Spend(
        prompt_tokens=read or prompt.size,
        completion_tokens=shown + hidden + guess,
        cached_tokens=min(read, count(cached) or 0),
        reasoning_tokens=min(shown + hidden, reasoning),
        estimated=not read or guess > 0,
    )


def _content(content: Any) -> str:
    # Mistral sends a list of parts, of which some are reasoning.
    if isinstance(content, list):
        content = "".join(str(dig(part, "text") or "") for part in content if dig(part, "type") == "text")
    return encodable(content) if isinstance(content, str) else ""


def _is_json(content: str) -> bool:
    """A reply that is JSON from end to end holds no reasoning, whatever tags its strings quote."""
    try:
        json.loads(content)
    except (ValueError, RecursionError):
        return False
    return True


def encodable(text: str) -> str:
    """Half of a surrogate pair is valid in JSON and in a file name, but cannot be written as UTF-8."""
    return text.encode("utf-8", "replace").decode()
