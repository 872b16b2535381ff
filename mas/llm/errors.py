"""Why a model call gave no completion. A wrong key or model is a `ConfigError` instead."""

from mas.errors import ConfigError, MasError


class Unreachable(ConfigError):
    """Nothing works at the URL. It may be wrong, or the server may still be starting."""


class Overflow(MasError):
    """The prompt and its reply do not fit. `window` is the server's limit in tokens, if it named one."""

    def __init__(self, message: str, window: int | None = None) -> None:
        super().__init__(message)
        self.window = window


class ModelTimeout(MasError):
    """The caller's time ran out. The server may be healthy."""


class Outage(MasError):
    """The server kept failing, or stayed silent, through every retry."""


class OutOfCredit(ConfigError):
    """The account is empty. The run can be carried on once it is not."""


class ModelRefusal(MasError):
    """The server will not answer this one request. Others may succeed."""
