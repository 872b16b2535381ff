"""Where two JSON values first differ, in words."""

import json
from collections.abc import Callable, Collection
from typing import Any

_ABSENT = object()
_SHOWN = 70


def is_empty(value: Any) -> bool:
    return all(map(is_empty, value.values())) if isinstance(value, dict) else not value


def difference(
    recorded: Any,
    found: Any,
    source: str,
    *,
    ignore: Collection[str] = (),
    excuse: Callable[[str, Any, Any], bool] = lambda *_: False,
) -> str:
    """Empty if they agree. `source` is what gave `found`.

    `excuse` is asked about each field that only one side has, with its name and its value on each side.
    """

    def first(old: Any, new: Any, path: str) -> tuple[str, Any, Any] | None:
        if old == new or (old != old and new != new):  # NaN is unequal to itself
            return None
        pairs: list[tuple[Any, Any, str]]
        if isinstance(old, dict) and isinstance(new, dict):
            pairs = [
                (old.get(name, _ABSENT), new.get(name, _ABSENT), f"{path}.{name}")
                for name in old | new
                if name not in ignore
                and ((name in old and name in new) or not excuse(name, old.get(name), new.get(name)))
            ]
        elif isinstance(old, list | tuple) and isinstance(new, list | tuple):
            pairs = [(_item(old, n), _item(new, n), f"{path}[{n}]") for n in range(max(len(old), len(new)))]
        else:
            return path, old, new
        return next(filter(None, (first(*pair) for pair in pairs)), None)

    if (unequal := first(recorded, found, "")) is None:
        return ""
    path, old, new = unequal
    texts = ["nothing" if side is _ABSENT else json.dumps(side, ensure_ascii=False) for side in (old, new)]
    alike = next((n for n, (a, b) in enumerate(zip(*texts, strict=False)) if a != b), min(map(len, texts)))
    start = max(0, alike - _SHOWN // 3) if max(map(len, texts)) > _SHOWN else 0
    was, now = (
        ("…" if start else "") + text[start : start + _SHOWN] + ("…" if len(text) > start + _SHOWN else "")
        for text in texts
    )
    return f"{path.lstrip('.') or 'it'} is {was}, but {source} gives {now}"


def _item(items: list[Any] | tuple[Any, ...], index: int) -> Any:
    return items[index] if index < len(items) else _ABSENT
