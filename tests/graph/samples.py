"""Small traces, and ways to read them."""

import json
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path
from random import Random
from string import ascii_letters, ascii_lowercase, digits

from click.testing import CliRunner

from mas.cli import main
from mas.graph.reading import Reader

ORCHESTRATED = sorted(Path(__file__).with_name("data").glob("orchestrator-*.json"))
EPOCH = 1_780_000_000


def write(path, value):
    path.write_text(value if isinstance(value, str) else json.dumps(value))
    return path


def read(*paths, **options):
    with closing(Reader(**options)) as reader:
        return list(reader.read(paths))


def mas(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def span(name, start, end, parent=None, kind="invoke_agent", trace="t", **attributes):
    """`name` is also the id; what follows a slash only tells ids apart."""
    return {
        "trace_id": trace,
        "span_id": name,
        "parent_span_id": parent,
        "name": name.partition("/")[0],
        "start_time": EPOCH + start,
        "end_time": EPOCH + end,
        "attributes": {"gen_ai.operation.name": kind, **attributes},
    }


def team_log(*speakers):
    return {"history": [{"role": "assistant", "name": name, "content": "Hello."} for name in speakers]}


def edges(graph):
    return {(move.source, move.target) for move in graph.transitions}


def _letters(random, alphabet, length):
    return "".join(random.choices(alphabet, k=length))


VARYING = {
    "counter": lambda n, random: f"r{n + 1:03}",
    "date": lambda n, random: f"{date(2026, 1, 25) + timedelta(n // 2):%Y-%m-%d}",
    "user": lambda n, random: _letters(random, ascii_lowercase, 5),
    "user who returns": lambda n, random: _letters(random, ascii_lowercase, 5) if n % 3 else "ann",
    "full name": lambda n, random: " ".join(_letters(random, ascii_lowercase, 5).title() for _ in "ab"),
    "address": lambda n, random: f"{_letters(random, ascii_lowercase, 5)}@example.org",
    "id": lambda n, random: _letters(random, ascii_letters + digits * 3, 7),
    "user and counter": lambda n, random: f"{_letters(random, ascii_lowercase, 5)}-r{n}",
}


def varying(kind, count):
    """A part of a name for each of `count` runs."""
    random = Random(0)
    return [VARYING[kind](n, random) for n in range(count)]
