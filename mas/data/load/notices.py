"""Notices about many files -> a short list, with those that can change an answer first."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import get_args

from mas.data.sources import column_key
from mas.messages.data import Notice, NoticeKind, Table

_FEW = 3
_COLUMNS = 20
_PARTICULARS = re.compile(r'"[^"]*"|[0-9][0-9,]*')


def grouped(notices: Iterable[Notice]) -> tuple[Notice, ...]:
    """Files that have the same notice share it. Many that differ only in their values become one."""
    groups: dict[tuple[NoticeKind, str], list[Notice]] = {}
    for notice in notices:
        wording = (
            _PARTICULARS.sub("", notice.text) if notice.kind not in ("broken", "unread") else notice.text
        )
        groups.setdefault((notice.kind, wording), []).append(notice)
    merged = [notice for group in groups.values() for notice in _merged(list(dict.fromkeys(group)))]
    return tuple(sorted(merged, key=lambda notice: get_args(NoticeKind).index(notice.kind)))


def placed(notices: Iterable[Notice], tables: Sequence[Table]) -> Iterator[Notice]:
    """Each notice with the tables of its file, and their family unless that typed the column otherwise."""
    by_source: defaultdict[str, list[Table]] = defaultdict(list)
    for table in tables:
        by_source[table.source].append(table)
    families = {member: table for table in tables for member in table.members}
    for notice in notices:
        own = by_source[notice.sources[0]]
        wider = [families[t.name] for t in own if t.name in families and _holds(notice, t, families[t.name])]
        yield notice.model_copy(update={"tables": tuple(dict.fromkeys(t.name for t in (*own, *wider)))})


def _holds(notice: Notice, member: Table, family: Table) -> bool:
    key = column_key(notice.column or "")
    types = {c.type for table in (member, family) for c in table.columns if column_key(c.name) == key}
    return notice.kind == "routine" or len(types) < 2


def _merged(group: list[Notice]) -> list[Notice]:
    if len(group) <= _FEW:
        return group
    text = group[0].text
    if any(notice.text != text for notice in group):
        columns = [f'"{name}"' for name in dict.fromkeys(n.column for n in group[1:] if n.column)]
        where = ", ".join(columns[:_COLUMNS]) + ("…" if len(columns) > _COLUMNS else "")
        text += f" There are {len(group) - 1:,} more like this{f', in {where}' if columns else ''}."
    sources = dict.fromkeys(source for notice in group for source in notice.sources)
    tables = dict.fromkeys(table for notice in group for table in notice.tables)
    return [Notice(kind=group[0].kind, text=text, sources=tuple(sources), tables=tuple(tables))]
