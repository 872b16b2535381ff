"""Parses the numbers and times that both metrics compare."""

import re
from datetime import UTC, datetime
from decimal import ROUND_HALF_UP, Context, Decimal

NULLS = frozenset({"", "null", "none", "nan", "nat", "<na>"})

# The exponent is bounded so that a cell such as 1e999999999 cannot be expanded digit by digit.
NUMBER = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d{1,3})?")
DATE = re.compile(r"(\d{4})-(\d\d?)-(\d\d?)")


def is_null(text: str) -> bool:
    return text.strip().casefold() in NULLS


def number(text: str) -> Decimal | None:
    return Decimal(text) if len(text) <= 1000 and NUMBER.fullmatch(text) else None


def rounded(value: Decimal, places: int) -> Decimal:
    """Half up, as a decimal: 2.675 gives 2.68, where a float gives 2.67."""
    context = Context(prec=max(1, value.adjusted() + places + 2), rounding=ROUND_HALF_UP)
    return value.quantize(Decimal(1).scaleb(-places), context=context)


def moment(text: str) -> datetime | None:
    """An ISO date or time, moved to UTC if it has a zone."""
    try:
        parsed = datetime.fromisoformat(text)
        return parsed.astimezone(UTC) if parsed.tzinfo else parsed
    except (ValueError, OverflowError):
        return None
