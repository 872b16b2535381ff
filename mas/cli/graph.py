"""`mas graph`: one state graph for all the traces of an agent system."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mas.cli.options import F
from mas.cli.terminal import plain
from mas.errors import ConfigError
from mas.graph.text import counted, listing, verdict

if TYPE_CHECKING:
    from mas.config.settings import Settings
    from mas.graph.model import Graph
    from mas.graph.reading import Reader
    from mas.graph.steps import Trace

_PATH = click.Path(path_type=Path)
_FILE = click.Path(dir_okay=False, path_type=Path)
_SHARE = click.FloatRange(0, 1)
_SUFFIXES = {
    ".html": "html",
    ".htm": "html",
    ".mmd": "mermaid",
    ".dot": "dot",
    ".gv": "dot",
    ".json": "react-flow",
}

_OPTIONS = (
    click.option("--mapping", type=_FILE, metavar="FILE", help="Read the files through this jq mapping."),
    click.option(
        "--explore", is_flag=True, help="Let a model map JSON that code cannot. Implied by --base-url."
    ),
    click.option(
        "--base-url", metavar="URL", help="An OpenAI-compatible endpoint. [default: an embedded model]"
    ),
    click.option("--model", metavar="NAME", help="The model's name at the endpoint."),
    click.option("--config", type=_PATH, metavar="FILE", help="[default: ./mas.toml]"),
)


def _reading_options(command: F) -> F:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@click.group("graph")
def command() -> None:
    """Infer one state graph from the traces of any agent system, and hold new traces against it.

    FILES are trace files, runs, or folders of either.
    """


@command.command()
@click.argument("files", type=_PATH, nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Every step with its data and prompts.")
@click.option("--save-mapping", type=_FILE, metavar="FILE", help="Write the mapping that was inferred.")
@_reading_options
def steps(files: tuple[Path, ...], as_json: bool, save_mapping: Path | None, **flags: Any) -> None:
    """List the steps of each trace in FILES, in time order."""
    from mas.graph.steps import FORMAT
    from mas.traces.viewer.page import to_json

    _spare(save_mapping, files)
    with _reader(flags) as reader:
        traces = list(reader.read(files))
    if save_mapping:
        if not reader.mapping_used:
            raise ConfigError("there is no mapping to save: these files are in known formats")
        reader.mapping_used.save(save_mapping)
    if as_json:
        click.echo(to_json({"format": FORMAT, "traces": [trace.to_json() for trace in traces]}))
    else:
        click.echo("\n\n".join(_shown(listing(trace)) for trace in traces))


@command.command()
@click.argument("files", type=_PATH, nargs=-1, required=True)
@click.option("--out", type=_FILE, metavar="G.json", required=True, help="Where to write the graph.")
@click.option("--from", "base", type=_FILE, metavar="G.json", help="Extend this graph.")
@click.option("--agent", is_flag=True, help="Let a model read each step and name the states.")
@_reading_options
def infer(files: tuple[Path, ...], out: Path, base: Path | None, agent: bool, **flags: Any) -> None:
    """Infer the graph that explains every trace in FILES."""
    from mas.graph import inference
    from mas.graph.model import Graph

    _spare(out, files)
    if not out.absolute().parent.is_dir():
        raise ConfigError(f"cannot write {out}: its folder does not exist")
    graph = Graph.load(base) if base else Graph()
    before = (len(graph.states), len(graph.transitions), graph.traces)
    with _reader(flags | {"explore": flags["explore"] or agent}) as reader:
        if agent:
            graph = _traverse(graph, list(reader.read(files)), out, _settings(flags))
        else:
            inference.infer(reader.read(files), graph).save(out)
    if varying := graph.varying_names():
        _notice(f"Names that vary by run: {', '.join(varying)}")
    after = (len(graph.states), len(graph.transitions), graph.traces)
    states, transitions, traces = (
        counted(now, noun) + (f" ({now - was} new)" if base else "")
        for was, now, noun in zip(before, after, ("state", "transition", "trace"), strict=True)
    )
    click.echo(f"{plain(str(out))}: {states} and {transitions} from {traces}")


@command.command()
@click.argument("graph", type=_FILE)
@click.argument("files", type=_PATH, nargs=-1, required=True)
@click.option("--min-fitness", type=_SHARE, default=1.0, metavar="X", help="Exit 1 below this. [default: 1]")
@click.option(
    "--min-precision", type=_SHARE, default=0.0, metavar="X", help="Exit 1 below this. [default: 0]"
)
@click.option("--json", "as_json", is_flag=True, help="The whole report.")
@_reading_options
def check(
    graph: Path,
    files: tuple[Path, ...],
    min_fitness: float,
    min_precision: float,
    as_json: bool,
    **flags: Any,
) -> None:
    """Show where the traces in FILES depart from GRAPH."""
    from mas.graph import conformance
    from mas.graph.model import Graph

    with _reader(flags) as reader:
        report = conformance.check(Graph.load(graph), reader.read(files))
    passed = report.fitness >= min_fitness and report.precision >= min_precision and not report.forbidden
    click.echo(
        json.dumps({"passed": passed} | report.to_json(), indent=1) if as_json else _shown(verdict(report))
    )
    if not passed:
        if report.precision < min_precision:
            _notice(f"Precision is below {min_precision:g}.")
        raise click.exceptions.Exit(1)


@command.command()
@click.argument("graph", type=_FILE)
@click.argument("files", type=_PATH, nargs=-1)
@click.option("--out", type=_FILE, help="[default: GRAPH as .html; stdout for an export]")
@click.option(
    "--format",
    "form",
    type=click.Choice(["html", "mermaid", "dot", "react-flow"]),
    help="[default: by the ending of --out, else html]",
)
@click.option(
    "--level", type=click.Choice(["states", "agents", "tools"]), help="For an export. [default: states]"
)
@click.option("--open", "launch", is_flag=True, help="Open the page in a browser.")
@_reading_options
def view(
    graph: Path,
    files: tuple[Path, ...],
    out: Path | None,
    form: str | None,
    level: Any,
    launch: bool,
    **flags: Any,
) -> None:
    """Write GRAPH as a page that works offline, or export it. The page can overlay the traces in FILES."""
    import webbrowser

    from mas.files import write_atomically
    from mas.graph.exports import EXPORTS
    from mas.graph.model import Graph
    from mas.graph.page import render
    from mas.graph.pictures import picture

    form = form or (_SUFFIXES.get(out.suffix.lower()) if out else "html")
    if not form:
        raise click.UsageError(f"add --format, or end --out in one of {', '.join(_SUFFIXES)}")
    if form != "html" and (files or launch):
        raise click.UsageError("FILES and --open are for the page; an export holds only the graph")
    if form == "html" and level:
        raise click.UsageError("--level is for an export; the page has every level")
    out = out or (graph.with_suffix(".html") if form == "html" else None)
    _spare(out, (graph, *files))
    if form == "html":
        with _reader(flags) as reader:
            content = render(graph.name, Graph.load(graph), reader.read(files))
    else:
        content = EXPORTS[form](picture(Graph.load(graph), level or "states")).encode()
    if not out:
        click.echo(content, nl=False)
        return
    try:
        write_atomically(out, content, sync=False)
    except OSError as error:
        raise ConfigError(f"cannot write {out}: {error.strerror}; choose another place with --out") from None
    click.echo(plain(str(out)))
    if launch:
        webbrowser.open(out.resolve().as_uri())


def _shown(lines: list[str]) -> str:
    return "\n".join(map(plain, lines))


def _notice(text: str) -> None:
    click.echo(plain(text), err=True)


def _spare(out: Path | None, inputs: tuple[Path, ...]) -> None:
    from mas.graph.reading import trace_files

    if out and out.exists() and out.resolve() in {file.resolve() for file in trace_files(inputs)}:
        raise ConfigError(f"{out} is one of the inputs, which are never written to; choose another name")


def _settings(flags: dict[str, Any]) -> Settings:
    from mas.cli.logs import configure_logs
    from mas.config.settings import load_settings

    configure_logs(None, verbose=False)
    return load_settings(flags["config"], model={"base_url": flags["base_url"], "name": flags["model"]})


def _with_model(settings: Settings, work: Any) -> Any:
    """What `await work(model, seconds for each call)` returns."""
    from mas.cli.progress import Progress
    from mas.cli.stopping import Stopped, run_until_stopped
    from mas.runs.team import connected_model

    async def connected() -> Any:
        async with connected_model(settings, Progress()) as model:
            return await work(model, settings.model.timeout)

    try:
        return run_until_stopped(connected())
    except Stopped as stop:
        _notice("Interrupted.")
        raise click.exceptions.Exit(stop.exit_code) from None


@contextmanager
def _reader(flags: dict[str, Any]) -> Iterator[Reader]:
    from mas.graph.mapping.mapping import Mapping
    from mas.graph.reading import Reader

    def ask(*file: Any) -> Any:
        from mas.graph.mapping.exploring import explore

        return _with_model(_settings(flags), lambda model, seconds: explore(model, seconds, *file))

    mapping = Mapping.load(flags["mapping"]) if flags["mapping"] else None
    with closing(Reader(mapping, ask if flags["explore"] or flags["base_url"] else None, _notice)) as reader:
        yield reader


def _traverse(graph: Graph, traces: list[Trace], out: Path, settings: Settings) -> Graph:
    from mas.graph.naming import learn_names
    from mas.graph.traversal import traverse

    learn_names(graph, traces)
    done = 0

    async def work(model: Any, seconds: float) -> None:
        nonlocal graph, done
        for trace in traces:
            _notice(f"{trace.id} ({done + 1} of {len(traces)})")
            graph = await traverse(model, seconds, graph, trace, lambda move: _notice(f"  {move}"))
            graph.save(out)
            done += 1

    try:
        _with_model(settings, work)
    finally:
        if 0 < done < len(traces):
            _notice(f"{out} holds the first {counted(done, 'trace')}. Extend it with --from for the rest.")
    return graph
