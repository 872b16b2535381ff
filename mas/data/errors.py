"""How a query fails, whichever engine runs it."""

from mas.errors import DataError, QueryError


class DescribedError(QueryError):
    """A failure that can also be told without any cell's value. By default its message has none."""

    def __init__(self, message: str, without_values: str | None = None) -> None:
        super().__init__(message)
        self.without_values = message if without_values is None else without_values


class Restricted(DescribedError):
    """An attempt to read restricted or system data."""

    def __init__(self, message: str) -> None:
        super().__init__(f"Restricted: {message.removeprefix('Restricted: ')}")


class EngineError(DescribedError):
    """The engine's own complaint, without its excerpt of the query or any path."""


class TooHeavy(DescribedError):
    """A result was given up while it was being made, as it had grown far past its limit."""


class DamagedCache(DataError):
    """A file in the cache cannot be read. That is no fault of the query, and rebuilding the file mends it."""


class TimeUp(DescribedError):
    """A cursor's time ran out."""

    @classmethod
    def after(cls, seconds: float) -> "TimeUp":
        return cls(
            f"The query was stopped after {seconds:g} s. "
            "Look for a join without a condition, and filter or aggregate before joining."
        )


def withheld(kind: str) -> str:
    """The wording of a failure whose details may quote a cell."""
    return f"The query failed: {kind}. The details are withheld, since they may quote a value."
