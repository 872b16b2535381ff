"""Names for tables and columns that differ whatever their case, as SQL needs."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence, Set
from pathlib import PurePosixPath


def tidy(name: str) -> str:
    """One line without invisible characters, composed the way a keyboard would type it."""
    name = re.sub(r"[\x00-\x1f\x7f\xa0]+", " ", name.encode(errors="replace").decode())
    return unicodedata.normalize("NFC", re.sub("[\ufeff\u200b]", "", name).strip())


def numbered(names: Sequence[str]) -> list[str]:
    """The first of several equal names is kept; the others become `name_2`, `name_3`."""
    taken = {name.casefold() for name in names}
    seen: Counter[str] = Counter()
    result = []
    for name in names:
        key, candidate = name.casefold(), name
        seen[key] += 1
        if seen[key] > 1:
            while (candidate := f"{name}_{seen[key]}").casefold() in taken:
                seen[key] += 1
            taken.add(candidate.casefold())
        result.append(candidate)
    return result


def column_names(headers: Sequence[str]) -> list[str]:
    return numbered([tidy(header) or f"column_{place}" for place, header in enumerate(headers, 1)])


def free_name(name: str, taken: Set[str]) -> str:
    """`sales`, or else `sales_all`, `sales_all_2`... `taken` is case-folded."""
    choices = itertools.chain([name, f"{name}_all"], (f"{name}_all_{n}" for n in itertools.count(2)))
    return next(choice for choice in choices if choice.casefold() not in taken)


def table_names(wanted: Sequence[tuple[str, str]], fixed: Sequence[str] = ()) -> list[str]:
    """Final names for (name, source file) pairs. Tables that collide all get a telling prefix.

    The `fixed` names belong to other tables, which keep them.
    """
    names = [name for name, _ in wanted]
    reserved = {name.casefold() for name in fixed}
    taken = {name.casefold() for name in names} | reserved
    groups: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        groups.setdefault(name.casefold(), []).append(index)
    for group in groups.values():
        if len(group) == 1 and names[group[0]].casefold() not in reserved:
            continue
        for choice in zip(*(_prefixed(*wanted[index]) for index in group), strict=True):
            keys = {name.casefold() for name in choice}
            if len(keys) == len(group) and not keys & (taken - {names[group[0]].casefold()} | reserved):
                taken |= keys
                for index, name in zip(group, choice, strict=True):
                    names[index] = name
                break
    return numbered([*fixed, *names])[len(fixed) :]


def _prefixed(name: str, source: str) -> list[str]:
    path = PurePosixPath(source)
    stem, _, suffix = path.name.partition(".")
    stem = "" if stem.casefold() == name.casefold() else stem
    prefixes = [stem or path.parent.name, path.parent.name, suffix, f"{path.parent}/{stem}/{suffix}"]
    words = [re.sub(r"\W+", "_", prefix).strip("_") for prefix in prefixes]
    return [f"{word}_{name}" if word else name for word in words]
