"""An OpenAI-compatible stand-in that plays every role from reference queries.

It measures plumbing, speed and faults. A score obtained with it is not accuracy.
"""

import argparse
import asyncio
import csv
import json
import re
import socket
from pathlib import Path
from typing import Any, NamedTuple

import sqlglot
from aiohttp import web
from sqlglot import exp

Json = dict[str, Any]


class Reference(NamedTuple):
    sql: str
    tables: list[str]
    columns: set[str]
    gold: Path


def read_reference(gold: Path) -> Reference:
    sql = (gold / "reference.sql").read_text("utf-8")
    tree = sqlglot.parse_one(sql, "duckdb")
    invented = {node.alias.lower() for node in tree.find_all(exp.Alias, exp.CTE, exp.Subquery)}
    invented |= {column.name.lower() for alias in tree.find_all(exp.TableAlias) for column in alias.columns}
    tables = {table.name.lower() for table in tree.find_all(exp.Table)}
    tables -= {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
    return Reference(
        sql, sorted(tables), {c.name.lower() for c in tree.find_all(exp.Column)} - invented - {"*"}, gold
    )


class Reader:
    """Plays the document analyst from the true tables, giving only cells that the paragraph before it
    states."""

    def __init__(self, gold: Path) -> None:
        self._tables: dict[str, list[dict[str, str]]] = {}
        for file in sorted(gold.glob("*/tables/*.csv")):
            with file.open(encoding="utf-8", newline="") as lines:
                self._tables[file.stem.lower()] = list(csv.DictReader(lines))

    def reply(self, prompt: str) -> Json:
        if files := re.findall(r"(?m)^\[(\d+)\] \S*?(\w+)\.\w+: [\d,]+ characters", prompt):
            return {"files": [int(number) for number, name in files if name.lower() in self._tables]}
        named = re.search(r"## (?:Samples of|Columns of \w+, from) \S*?(\w+)\.\w+", prompt)
        rows = self._tables.get(named[1].lower(), []) if named else []
        paragraphs = re.findall(r"(?m)^\[(\d+)\] (.*)", prompt.partition("## What went wrong")[0])
        if not named or not rows:
            return {"tables": [], "records": []}
        if "## Samples of" in prompt:
            columns = [{"name": name, "type": _kind([row[name] for row in rows])} for name in rows[0]]
            return {"tables": [{"name": named[1], "columns": columns, "keys": [_key(rows, paragraphs)]}]}
        keyed = re.search(r"(?m)^- (\w+) \(\w+, key", prompt)
        assert keyed
        mentions = (_mention(rows, keyed[1], int(number), text) for number, text in paragraphs)
        return {"records": [mention for mention in mentions if mention]}


def _kind(values: list[str]) -> str:
    return "number" if all(re.fullmatch(r"(-?(0|[1-9]\d*)(\.\d+)?)?", value) for value in values) else "text"


def _has(text: str, value: str) -> bool:
    return value in text and bool(re.search(rf"(?<![\w.]){re.escape(value)}(?!\w|\.\d)", text))


def _key(rows: list[dict[str, str]], paragraphs: list[tuple[str, str]]) -> str:
    """The unique column that most paragraphs name in their first sentence."""
    unique = [name for name in rows[0] if len({row[name] for row in rows} - {""}) == len(rows)]
    openings = [text.partition(". ")[0] for _, text in paragraphs]
    return max(unique, key=lambda name: sum(_has(text, name.replace("_", " ")) for text in openings))


def _mention(rows: list[dict[str, str]], key: str, number: int, text: str) -> Json | None:
    opening = text[: text.find(". ", text.find(key.replace("_", " "))) + 30]
    named = [row for row in rows if _has(opening, row[key]) and _has(opening, key.replace("_", " "))]
    if not named:
        return None
    row = min(named, key=lambda row: (opening.find(row[key]), -len(row[key])))
    cells = [
        {"column": name, "quote": value or name.replace("_", " "), "status": "stated" if value else "missing"}
        for name, value in row.items()
        if name != key and _has(text, name.replace("_", " ")) and (not value or _has(text, value))
    ]
    return {"paragraph": number, "key": [row[key]], "cells": cells}


class Script:
    def __init__(self, inputs: Path, gold: Path) -> None:
        self._references = {
            json.loads(file.read_text("utf-8"))["question"].strip(): read_reference(gold / file.parent.name)
            for file in sorted(inputs.glob("*/task.json"))
            if (gold / file.parent.name / "reference.sql").exists()
        }
        self._reader = Reader(gold)

    def reply(self, messages: list[Json]) -> str:
        opening = "\n".join(message["content"] for message in messages[:2])
        role = re.search(r"(?m)^You are the ([\w ]+?)(?: analyst)? in a team", opening)
        if role and role[1] == "document":
            return json.dumps(self._reader.reply(messages[1]["content"]))
        asked = (
            re.search(r"## Question\n(.*?)(?:\n\n## |\Z)", messages[1]["content"], re.DOTALL)
            if role
            else None
        )
        if not role or not asked or asked[1] not in self._references:
            return "The script does not cover this."
        shown = "\n".join(message["content"] for message in messages if message["role"] == "user")
        # A column's name may happen to be a word of the instructions.
        shown = re.sub(r"(?s)## (Your job|How to reply)\n.*?(?=\n\n## |\Z)", "", shown)
        return json.dumps(_play(role[1], asked[1], self._references[asked[1]], shown, len(messages) // 2 - 1))


def _play(role: str, question: str, reference: Reference, shown: str, step: int) -> Json:
    if role == "solver":
        return _solve(reference, shown.replace(question, ""), step)
    suggested = re.search(r"## Open actions\n- (\w+)", shown)
    new = re.search(r"## New to you\n(.*)", shown)
    lines: dict[str, Json] = {
        "coordinator": {"reason": "Scripted.", "action": suggested and suggested[1]},
        "resolver": {"restated": question},
        "schema": {
            "tables": reference.tables,
            "notes": [{"table": name, "note": "Seen."} for name in (new[1].split(", ") if new else ())],
        },
        "domain": {"applicable": []},
        "synthesizer": {"ruling": "Take the plain reading."},
        "planner": {"steps": ["Query the tables."], "cites": re.findall(r"(?m)^\[(T\d+)\]", shown)},
        "plan critic": {"objections": []},
        "result critic": {"objections": []},
        "hypothesis": {"reading": ""},
        "verifier": {"reason": "Scripted."},
        "reporter": {"summary": "The table holds the answer."},
    }
    return lines[role]


def _solve(reference: Reference, shown: str, step: int) -> Json:
    """The query is given only once the team has shown every name in it."""
    words = set(re.findall(r"\w+", shown.lower()))
    unseen = sorted(
        name for name in (*reference.tables, *reference.columns) if not words >= set(re.findall(r"\w+", name))
    )
    if not unseen:
        return {"action": "submit", "code": reference.sql, "confidence": 0.8}
    if step < len(reference.tables):
        return {"action": "tables", "words": reference.tables[step]}
    return {"action": "give_up", "reason": f"I was never shown {', '.join(unseen)}."}


def application(script: Script, latency: float) -> web.Application:
    async def models(_: web.Request) -> web.Response:
        return web.json_response({"object": "list", "data": [{"id": "scripted", "max_model_len": 32768}]})

    async def complete(request: web.Request) -> web.Response:
        messages = (await request.json())["messages"]
        text = script.reply(messages)
        if len(messages) > 1:
            await asyncio.sleep(latency)
        usage = {
            "prompt_tokens": sum(len(m["content"]) for m in messages) // 4,
            "completion_tokens": len(text) // 4,
        }
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}
        return web.json_response({"model": "scripted", "choices": [choice], "usage": usage})

    app = web.Application(client_max_size=64 << 20)
    app.add_routes([web.get("/v1/models", models), web.post("/v1/chat/completions", complete)])
    return app


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--input", type=Path, required=True, help="the folder of tasks")
    parser.add_argument("--gold", type=Path, required=True, help="the folder of <task>/reference.sql")
    parser.add_argument("--latency", type=float, default=0, help="seconds for each call")
    arguments = parser.parse_args()
    app = application(Script(arguments.input, arguments.gold), arguments.latency)
    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/v1", flush=True)
    web.run_app(app, sock=listener, print=None, shutdown_timeout=0.1)


if __name__ == "__main__":
    main()
