"""Lenient readers for values that every exporter spells in its own way."""

import json
import math
import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from mas.graph.steps import Source

Json = dict[str, Any]
Found = tuple[Json, Source]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NUMBER = re.compile(r"\d{1,25}(\.\d+)?")


def dig(value: Any, *path: str | int) -> Any:
    for key in path:
        if isinstance(value, dict):
            value = value.get(key)
        elif isinstance(value, list) and isinstance(key, int) and key < len(value):
            value = value[key]
        else:
            return None
    return value


def first(record: Any, *keys: str) -> Any:
    """The first of these fields that holds something."""
    if isinstance(record, dict):
        for key in keys:
            if (value := record.get(key)) is not None and value != "":
                return value
    return None


def objects(items: Any, source: Source) -> Iterator[Found]:
    if isinstance(items, list):
        yield from ((item, source.at(n)) for n, item in enumerate(items) if isinstance(item, dict))


def decoded(value: Any) -> Any:
    """What JSON text stands for, however often it was encoded."""
    while isinstance(value, str) and value.startswith(("{", "[", '"')):
        try:
            value = json.loads(value)
        except ValueError:
            break
    return value


def as_object(value: Any) -> Json:
    value = decoded(value)
    return value if isinstance(value, dict) else {}


def text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def amount(value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return 0
    return number if math.isfinite(number) else 0


def tokens_in(usage: Any) -> int:
    spent = first(usage, "input_tokens", "prompt_tokens", "input", "promptTokens", "inputUsage")
    made = first(usage, "output_tokens", "completion_tokens", "output", "completionTokens", "outputUsage")
    return int(amount(first(usage, "total_tokens", "total")) or amount(spent) + amount(made))


def nanoseconds(value: Any) -> int | None:
    """Of an ISO 8601 time, which is UTC unless it says otherwise, or of an epoch number in any unit."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return None
    if _NUMBER.fullmatch(str(value)) or (isinstance(value, float) and 0 < value < 1e25):
        number = Decimal(str(value))
        unit = 10**9 if number < 10**11 else 10**6 if number < 10**14 else 1000 if number < 10**17 else 1
        return int(number * unit)
    try:
        moment = datetime.fromisoformat(str(value))
    except ValueError:
        return None
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1) * 1000
