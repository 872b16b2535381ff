"""Format 1, read as format 2. What it left to the code of its day is frozen in `format1.json`."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from mas.journal.records import Json
from mas.messages.base import digest

_KINDS = ("csv", "json", "database", "parquet", "workbook")
DATABASE_LOGS = ("-wal", "-journal", ".wal")


@cache
def frozen() -> Json:
    return dict(json.loads(Path(__file__).with_suffix(".json").read_bytes()))


def upgraded(records: Sequence[Json]) -> Iterator[Json]:
    # A fork put its own terms in the header, and those that held until then in its `resumed` record.
    eras = iter([*(record["fork"]["before"] for record in records if "fork" in record), *records[:1]])
    terms: Json = {}
    for record in records:
        new = dict(record)
        if record["kind"] == "task" or "fork" in record:
            era = next(eras)
            terms = {"policies": era["policies"], "effort": era["effort"], "rules": _rules(*era["policies"])}
        if "settings" in record:
            new["kind"] = "run"
        elif record["kind"] in ("task", "resumed"):
            new |= terms
        if "fork" in record:
            new["fork"] = {name: value for name, value in record["fork"].items() if name != "before"}
        if "sent" in record:
            new["sent"] = [_with_thread(dict(sent)) for sent in record["sent"]]
        if died := re.search(r"its process died (\d+) times$", record.get("crash", "")):
            new["deaths"] = int(died[1])
        yield _with_thread(new)


def _with_thread(fields: Json) -> Json:
    if "lane" in fields:
        fields["thread"] = fields.pop("lane")
    return fields


@cache
def _rules(*team: str) -> Json:
    """A reviewer from another package went wherever the auditor did, and chose its own tools."""
    tools = {role: frozen()["tools"].get(role, frozen()["effects"]) for role in team}
    added = [role for role in team if role not in frozen()["tools"]]
    routes = {}
    for kind, (senders, receivers) in frozen()["routes"].items():
        present = {party: why for party, why in receivers.items() if party == "user" or party in team}
        if "auditor" in receivers:
            present |= dict.fromkeys(added, "a reviewer that was added to the team")
        routes[kind] = dict.fromkeys([*senders, *added] if "auditor" in senders else senders, present)
    return {"routes": routes, "tools": tools, "per_thread": [*frozen()["per_thread"], *added]}


def unchanged_files(catalog: Json, files: dict[str, str], knowledge: dict[str, str]) -> dict[str, bool]:
    """For each file that a catalog was made from, whether it is among `files`, which gives SHA-256s.

    Format 1 kept no digest of a table's file, but a table's digest can be computed again from one.
    `knowledge` is the text of each `knowledge.md`.
    """
    tables = defaultdict(set)
    for table in catalog["tables"]:
        tables[table["source"]].add(table["digest"])
    same = {d["source"]: files.get(d["source"], "")[:16] == d["digest"] for d in catalog.get("documents", ())}
    for source, digests in tables.items():
        parts = [name for name in (source, *(source + log for log in DATABASE_LOGS)) if name in files]
        content = [files[name] for name in parts]
        keys = (hashlib.sha256(repr((4, kind, content)).encode()).hexdigest()[:32] for kind in _KINDS)
        same |= dict.fromkeys([source, *parts], any(digest([key, "t0"]) in digests for key in keys))
    text = catalog["knowledge"].partition("\n\n# House rules\n")[0]
    if text or knowledge:
        same |= dict.fromkeys(knowledge or ["knowledge.md"], "\n\n".join(knowledge.values()) == text)
    return same
