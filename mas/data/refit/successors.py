"""Which tables of the new data take the place of those that saved code read."""

import calendar
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from mas.data.load import formats
from mas.data.load.family import name_pattern
from mas.data.refit.code import SavedCode
from mas.data.refit.meaning import is_relative
from mas.data.sources import column_key
from mas.messages.data import Catalog, Table, primary
from mas.messages.reruns import Consequence, Mismatch
from mas.words import listed

_MONTHS = {
    name.lower(): str(number)
    for names in (calendar.month_name, calendar.month_abbr)
    for number, name in enumerate(names)
    if name
}


class Succession:
    """Changes `code` to read the successors."""

    def __init__(self, code: SavedCode, question: str, before: Sequence[Table], catalog: Catalog) -> None:
        self._code = code
        self._question = question
        self._before = {table.name: table for table in before}
        self._now = {table.name: table for table in catalog.tables}
        self._catalog = catalog
        self._fresh = [table for table in catalog.tables if table.name not in self._before]
        self.successors: dict[str, Table] = {}
        """By the old name. Absent for a table that has none, or is no longer needed."""
        self.mismatches: list[Mismatch] = []

    def follow(self, read: Sequence[Table]) -> None:
        series: dict[str, list[Table]] = {}
        for old in read:
            if not old.members and (family := self._family_of(old)):
                series.setdefault(family.name, []).append(old)
            elif old.name in self._now:
                self.successors[old.name] = self._now[old.name]
            else:
                self._replace(old, self._renamed(old))
        for name, tables in series.items():
            self._follow_members(tables, self._now[name])
        included = {name for table in self.successors.values() for name in (table.name, *table.members)}
        included |= {member for name in series for member in (name, *self._now[name].members)}
        for old in read:
            self.mismatches += self._left_out(old, included)

    def _patterns(self, table: Table) -> set[tuple[str, str]]:
        """What the names of its files and sheets have in common with next month's."""
        known = self._before if self._before.get(table.name) is table else self._now
        parts = [known[name] for name in table.members if name in known] or [table]
        return {(file_pattern(part.source), name_pattern(part.name)) for part in parts}

    def _family_of(self, old: Table) -> Table | None:
        families = [table for table in self._now.values() if table.members]
        found = [family for family in families if old.name in family.members]
        if not found and old.name not in self._now:
            found = [family for family in families if self._patterns(old) & self._patterns(family)]
        return found[0] if len(found) == 1 else None

    def _renamed(self, old: Table) -> Table | None:
        candidates = [t for t in primary(self._now.values()) if t in self._fresh or t.name in old.members]
        for found in (
            [table for table in candidates if self._patterns(old) & self._patterns(table)],
            [table for table in candidates if _columns(old) == _columns(table) and len(old.columns) > 1],
        ):
            if len(found) == 1:
                return found[0]
        return None

    def _replace(self, old: Table, new: Table | None) -> None:
        if new is None:
            causes = [n.line for n in self._catalog.typed_notices if old.source in n.sources]
            text = f"The table {old.name} ({old.source}) has gone."
            self.mismatches.append(
                Mismatch(kind="table", effect="fails", text=text, evidence=" ".join(causes))
            )
        elif self._code.replace(old, new):
            self.successors[old.name] = new
            text = f"It reads {new.name} ({new.source}) in place of {old.name}."
            self.mismatches.append(Mismatch(kind="table", effect="caveat", text=text))
        else:
            text = f"The code names {old.name} in a way that only a model can change to {new.name}."
            self.mismatches.append(Mismatch(kind="table", effect="fails", text=text))

    def _follow_members(self, read: Sequence[Table], family: Table) -> None:
        """Code that read every file by name meant them all, unless the question names them too."""
        names, members = [old.name for old in read], [self._now[name] for name in family.members]
        peers = {t.name for t in self._before.values() if not t.members and self._family_of(t) is family}
        fresh = [member.source for member in members if member.name not in self._before]
        gone = [old for old in read if old.name not in self._now]
        named = any(self._is_named(old) for old in read)
        if peers > set(names) or named or not (fresh or gone):
            self.successors |= {name: self._now[name] for name in names if name in self._now}
            for old in gone:
                self._replace(old, None)
            if fresh and not gone:
                text = f"It reads {listed(names)} by name, so it leaves out {listed(fresh)}."
                # The latest files stood for "last month", unless the question names them.
                latest = [name for name in family.members if name in peers][-1:]
                stale = is_relative(self._question) or (set(latest) <= set(names) and not named)
                effect: Consequence = "doubt" if stale else "caveat"
                self.mismatches.append(Mismatch(kind="table", effect=effect, text=text, files=tuple(fresh)))
        elif len(read) == 1:
            self._replace(read[0], family)
        elif self._code.extend(names, members):
            self.successors |= dict.fromkeys(names, family)
            text = f"It read each file of {family.source} by name, and now reads all {len(members):,}."
            self.mismatches.append(Mismatch(kind="table", effect="caveat", text=text))
        else:
            change = f"add {listed(fresh)}" if fresh else f"drop {listed([old.source for old in gone])}"
            text = f"It treats each file of {family.source} in its own way, so it takes a model to {change}."
            self.mismatches.append(Mismatch(kind="table", effect="fails", text=text))

    def _is_named(self, member: Table) -> bool:
        """By the last word of its name, as "January" and "2024-01" name `sales_2024_01`."""
        last = (_words(member.name) or [""])[-1]
        if last.isdigit() and len(last) == 6:
            last = last[4:].lstrip("0")
        # A small number alone is a count, as in "top 3".
        question = re.sub(r"(?<![\w/.-])[0-9]{1,2}(?![\w/.-])", "", self._question)
        return last in _words(question)

    def _left_out(self, old: Table, included: set[str]) -> Iterator[Mismatch]:
        """New files that look like more of the table, but are not part of it."""
        patterns, own = self._patterns(old), self._own_columns(old)
        for notice in self._catalog.typed_notices:
            for source in notice.sources if notice.kind in ("broken", "unread") else ():
                twin = PurePosixPath(source).suffix == PurePosixPath(old.source).suffix
                if source != old.source and twin and file_pattern(source) in {file for file, _ in patterns}:
                    text = f"{source} could not be loaded, so {old.name} would lack its rows."
                    yield Mismatch(kind="table", effect="fails", text=text, evidence=notice.text)
        for table in primary(self._fresh):
            lacking = [name for key, name in own.items() if key not in _columns(table)]
            if table.name in included:
                continue
            if lacking and patterns & self._patterns(table) and (old.members or 2 * len(lacking) <= len(own)):
                text = f"{table.source} lacks {listed(lacking)}, so its rows are not part of {old.name}."
                yield Mismatch(kind="column", effect="fails", text=text)
            elif not lacking and len(own) > 1:
                text = f"{table.source} is new and has the columns of {old.name}, but is not part of it."
                # Such as sales_2024-04_final.csv, as against returns.csv.
                akin = _words(table.name)[:1] == _words(old.name)[:1]
                effect: Consequence = "doubt" if akin else "caveat"
                yield Mismatch(kind="table", effect=effect, text=text, files=(table.source,))

    def _own_columns(self, old: Table) -> dict[str, str]:
        members = [self._before[name] for name in old.members if name in self._before]
        keys = {column_key(column.name): column.name for column in old.columns}
        return {key: name for key, name in keys.items() if all(key in _columns(each) for each in members)}


def file_pattern(source: str) -> str:
    return name_pattern(formats.stem(PurePosixPath(source)))


def _columns(table: Table) -> set[str]:
    return {column_key(column.name) for column in table.columns}


def _words(text: str) -> list[str]:
    """With months as their numbers."""
    found = re.findall(r"[^\W_]+", text.casefold())
    return [_MONTHS.get(word, word.lstrip("0")) for word in found]
