"""A server's fault, as the line that a user reads."""

from collections.abc import Sequence

from mas.errors import ConfigError, MasError
from mas.llm.errors import ModelRefusal, Outage, OutOfCredit, Overflow, Unreachable
from mas.llm.faults import ServerFault
from mas.llm.wire import Wire

NAMES_SHOWN = 8


def diagnose(fault: ServerFault, wire: Wire, model: str) -> MasError:
    """The error for a fault that will not be retried."""
    said = describe(fault, wire)
    match fault.kind:
        case "key" if wire.has_key:
            return ConfigError(f"{wire.origin} refused the API key ({said}); check MODEL_API_KEY")
        case "key":
            return ConfigError(f"{wire.origin} needs an API key ({said}); set MODEL_API_KEY")
        case "model":
            return ConfigError(f"{wire.origin} has no model {model!r} ({said}); check --model")
        case "quota":
            return OutOfCredit(
                f"the quota at {wire.origin} is used up ({said}); add credit or change the key"
            )
        case "path":
            return wrong_url(fault, wire)
        case "overflow":
            return Overflow(f"the prompt is too long for {model} ({said})", fault.window)
        case "filter" | "request":
            return ModelRefusal(f"{model} refused the request ({said})")
        case "silent":
            return Outage(
                f"the model server at {wire.origin} gave {fault.message}; "
                "if it is only slow, raise model.timeout in mas.toml"
            )
        case "busy" | "broken":
            return Outage(f"the model server at {wire.origin} keeps failing ({said})")


def wrong_url(fault: ServerFault, wire: Wire) -> ConfigError:
    problem = "cannot reach" if fault.status == 0 else "no working OpenAI-compatible API at"
    error = Unreachable if fault.status in (0, 429) or fault.status >= 500 else ConfigError
    return error(
        f"{problem} {wire.origin}{wire.quote(wire.path)} ({describe(fault, wire)}); "
        "check the base URL, and that the server is running"
    )


def describe(fault: ServerFault, wire: Wire) -> str:
    status = f"HTTP {fault.status}" if fault.status else ""
    return ": ".join(filter(None, (status, wire.quote(fault.message))))


def some_of(names: Sequence[str], wire: Wire) -> str:
    more = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(wire.quote(name) for name in names[:NAMES_SHOWN]) + more
