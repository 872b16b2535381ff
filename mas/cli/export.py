"""`mas export`: a run as OpenTelemetry traces."""

from pathlib import Path

import click

from mas.cli.replay import ONLY, RUN, histories
from mas.cli.terminal import plain

_COLLECTOR_MB = 20


@click.command("export")
@RUN
@ONLY
@click.option("--content", is_flag=True, help="Include questions, prompts, replies, queries and results.")
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), metavar="FILE", help="[default: stdout]"
)
@click.option(
    "--split",
    "megabytes",
    type=click.FloatRange(min=0, min_open=True),
    metavar="MB",
    help="Write requests of at most this size, one on each line.",
)
def command(
    run: Path, only: tuple[str, ...], content: bool, out: Path | None, megabytes: float | None
) -> None:
    """Write RUN as OTLP JSON with the GenAI conventions, one trace for each task."""
    from mas.errors import ConfigError
    from mas.files import write_atomically
    from mas.journal.file import well_formed
    from mas.traces.otlp import encoded, export, spans_of, split

    with well_formed(run):
        document = export(histories(run, only), content=content)
    text = "\n".join(map(encoded, split(document, int(megabytes * 2**20)) if megabytes else [document]))
    if not megabytes and len(text) > _COLLECTOR_MB * 2**20:
        click.echo(f"A collector takes {_COLLECTOR_MB} MB at a time by default: add --split 16.", err=True)
    if out is None:
        click.echo(text)
        return
    try:
        write_atomically(out, f"{text}\n".encode())
    except OSError as error:
        raise ConfigError(f"cannot write {out}: {error.strerror}") from None
    spans = spans_of(document)
    traces = {span["traceId"] for span in spans}
    click.echo(plain(f"Wrote {len(spans):,} spans in {len(traces):,} trace(s) to {out}"), err=True)
