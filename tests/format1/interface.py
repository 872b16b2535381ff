"""What a program can depend on, as lines of text. `interface.txt` holds those of the first release.

In a checkout of commit 74f2750:  PYTHONPATH=. python interface.py > interface.txt
"""

import inspect
import json
import os
import re
import tarfile
import tempfile
import typing
from contextlib import chdir
from pathlib import Path

import click
from click.testing import CliRunner

import mas
from mas.cli import main
from tests.serving import serving

OWN = ("payload", "memory", "memory_written", "request", "outcome")
"""What the analysts tell each other, keep and ask for. It is shown as it was, and changes with them."""


def names(options):
    for name in mas.__all__:
        value = getattr(mas, name)
        yield f"python {name}"
        if inspect.isfunction(value):
            yield from _arguments(name, value)
            continue
        yield from (f"python {name} is a {base.__name__}" for base in value.__mro__[1:-1])
        if issubclass(value, Exception):
            continue
        for member in {*dir(value), *value.__annotations__}:
            if member == "_repr_html_" or not member.startswith("_"):
                yield f"python {name}.{member}"
                if inspect.isfunction(method := getattr(value, member, None)):
                    yield from _arguments(f"{name}.{member}", method)
    for option, kind in options.__annotations__.items():
        yield f"option {option}"
        if typing.get_origin(kind) is typing.Literal:
            yield from (f"option {option} = {choice}" for choice in typing.get_args(kind))


def _arguments(name, function):
    parameters = inspect.signature(function).parameters.values()
    needed = [p.name for p in parameters if p.default is p.empty and p.kind != p.VAR_KEYWORD]
    yield f"python {'async ' * inspect.iscoroutinefunction(function)}{name}({', '.join(needed)})"
    yield from (f"python {name} takes {p.name}={p.default!r}" for p in parameters if p.default is not p.empty)


def flags(command=main, path="mas"):
    required = [p.name if isinstance(p, click.Argument) else p.opts[0] for p in command.params if p.required]
    yield f"command {path} needs {len(required)}"
    for place, argument in enumerate(p for p in command.params if isinstance(p, click.Argument)):
        yield f"command {path} argument {place + 1}"
        if argument.nargs < 0:
            yield f"command {path} argument {place + 1} repeats"
    for option in (p for p in command.params if isinstance(p, click.Option)):
        for flag in (*option.opts, *option.secondary_opts):
            yield f"command {path} {flag}{'' if option.is_flag else ' VALUE'}{'...' * option.multiple}"
            yield from (f"command {path} {flag} {choice}" for choice in getattr(option.type, "choices", ()))
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from flags(command.get_command(context, name), f"{path} {name}")


def keys(settings):
    whole = settings.model_json_schema()

    def within(schema, path):
        yield f"setting {path}".strip()
        schema = whole["$defs"][schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
        yield from (f"setting {path} = {choice}" for choice in schema.get("enum", ()))
        for name, each in schema.get("properties", {}).items():
            yield from within(each, f"{path}.{name}".lstrip("."))
        for each in schema.get("anyOf", ()):
            yield from within(each, path)
        for key in ("items", "additionalProperties", "propertyNames"):
            if isinstance(schema.get(key), dict):
                yield from within(schema[key], f"{path}.*")

    return within(whole, "")


def fields(value, path):
    """Each field's path and JSON type. Ids and counters' names, which are data, are left out."""
    if isinstance(value, dict) and path.rpartition(".")[2] not in OWN:
        for key, each in value.items():
            is_field = re.fullmatch("[a-z_]+", key) and not path.endswith("agent_traces")
            yield from fields(each, f"{path}.{key if is_field else '*'}")
    elif isinstance(value, list):
        for each in value:
            yield from fields(each, f"{path}[]")
    if isinstance(value, str | int | float):
        yield f"json {path} {'number' if type(value) in (int, float) else type(value).__name__}"
    else:
        yield f"json {path}"


def outputs(model):
    """In a folder with the stored runs."""
    Path("gold/task_1").mkdir(parents=True)
    Path("gold/task_1/gold.csv").write_text("revenue\n460\n")

    def printed(line):
        result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
        return result.stdout

    with serving(model) as url:
        team = f"--runtime inline --base-url {url}"
        printed(f"run tasks/task_1 --out new --effort high {team}")
        printed("graph infer finished --out graph.json")
        commands = {
            "ask": f"ask tasks/task_1 Revenue? --effort high --json {team}",
            "perturb": f"perturb tasks/task_1 --change rows --effort low --json {team}",
            "inspect": "inspect tasks/task_1 --json",
            "audit": "audit finished --json",
            "eval": "eval finished --gold gold --against fork --mode research --json",
            "export": "export finished --content",
            "graph-steps": "graph steps finished --json",
            "graph-check": "graph check graph.json fork --json",
            "graph-view": "graph view graph.json --format react-flow",
        }
        for name, line in commands.items():
            yield from fields(json.loads(printed(line)), name)
    for file in ("new/summary.json", "new/task_1/trace.json", "graph.json"):
        yield from fields(json.loads(Path(file).read_bytes()), Path(file).name)
    columns = Path("finished/task_metrics.csv").read_text().splitlines()[0].split(",")
    yield from (f"json task_metrics.csv {column}" for column in columns)


def interface(options, settings, model):
    return {*names(options), *flags(), *keys(settings), *outputs(model)}


if __name__ == "__main__":
    from mas.api import Options
    from mas.config import Settings
    from tests.scripted import Scripted

    with tempfile.TemporaryDirectory() as folder:
        os.environ["MAS_CACHE_DIR"] = f"{folder}/cache"
        with tarfile.open(Path(__file__).with_name("stored.tar.xz")) as archive:
            archive.extractall(folder, filter="data")
        with chdir(folder):
            print("\n".join(sorted(interface(Options, Settings, Scripted()))))
