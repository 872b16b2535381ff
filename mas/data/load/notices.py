"""Notices about many files -> a short list, with those that can change an answer first."""

import re
from collections.abc import Iterable
from typing import get_args

from mas.messages.data import Notice, NoticeKind

_FEW = 3
_PARTICULARS = re.compile(r'"[^"]*"|[0-9][0-9,]*')


def grouped(notices: Iterable[Notice]) -> tuple[Notice, ...]:
    """Files that have the same notice share it. Routine ones need only be alike."""
    groups: dict[tuple[NoticeKind, str], list[Notice]] = {}
    for notice in notices:
        wording = _PARTICULARS.sub("", notice.text) if notice.kind == "routine" else notice.text
        groups.setdefault((notice.kind, wording), []).append(notice)
    merged = [notice for group in groups.values() for notice in _merged(list(dict.fromkeys(group)))]
    return tuple(sorted(merged, key=lambda notice: get_args(NoticeKind).index(notice.kind)))


def _merged(group: list[Notice]) -> list[Notice]:
    if len(group) <= _FEW:
        return group
    text = group[0].text
    if any(notice.text != text for notice in group):
        text = f"{text.rstrip('.')} (the first of {len(group):,} like it)."
    sources = dict.fromkeys(source for notice in group for source in notice.sources)
    return [Notice(kind=group[0].kind, text=text, sources=tuple(sources))]
