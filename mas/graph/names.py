"""Names without the parts that belong to one run."""

import re
from functools import lru_cache

START = "Start"

_UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
_HEX = r"(?=[0-9a-f]*[0-9])[0-9a-f]{8,}"
IDS = re.compile(rf"(?<![^\W_])(?:{_UUID}|{_HEX})(?![^\W_])")
TIMES = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?")
_COUNTERS = re.compile(r"(?:^|[ _.:#-]+)\d+(?=$|[ _.:-])|\s*[(\[]\d+[)\]]")
_OPERATION = re.compile(r"^(?:invoke_agent|execute_tool) |^(chat|call_llm|generate_content|create_agent) .*")
_SAYS_NOTHING = re.compile(
    r"(?i)(text|chat|agent|user|ai|human|assistant)?[ _.-]?(message|msg|event|step|turn|text|output)?"
    r"|(tool|llm|model|function)([ _.-]?(call|use|result|response)s?)?"
)


@lru_cache(4096)
def without_ids(name: str) -> str:
    """For a name that was given on purpose, in which `worker_1` and `worker_2` may differ."""
    bare = IDS.sub("", TIMES.sub("", name))
    return (
        name.strip()
        if bare == name
        else re.sub(r"\(\)|\[\]|(?<=[ _.:/-])[ _.:/-]+", "", bare).strip(" _.:/-#")
    )


@lru_cache(4096)
def normalised(name: str) -> str:
    """Also without counters."""
    return _COUNTERS.sub("", without_ids(name)).strip()


@lru_cache(4096)
def without_operation(name: str) -> str:
    """OpenTelemetry names a span by its operation and then the agent, tool or model."""
    return _OPERATION.sub(r"\1", name)


def state_of(subject: str, name: str = "") -> str:
    """For a name such as `chat`, which means something else for each actor."""
    return _unreserved(f"{subject}: {name}" if name and name != subject else subject)


@lru_cache(4096)
def state_of_message(subject: str, kind: str) -> str:
    """A message's type is a move that any subject may make, unless it only says that this is a message."""
    kind = normalised(kind)
    return state_of(subject, kind) if _SAYS_NOTHING.fullmatch(kind) else _unreserved(kind)


def _unreserved(state: str) -> str:
    return f"{state} (step)" if state == START else state
