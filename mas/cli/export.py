"""`mas export`: a run as OpenTelemetry traces."""

from pathlib import Path

import click

from mas.cli.replay import ONLY, RUN, histories
from mas.cli.terminal import plain


@click.command("export")
@RUN
@ONLY
@click.option("--content", is_flag=True, help="Include questions, prompts, replies, queries and results.")
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), metavar="FILE", help="[default: stdout]"
)
def command(run: Path, only: tuple[str, ...], content: bool, out: Path | None) -> None:
    """Write RUN as OTLP JSON with the GenAI conventions, one trace for each task."""
    import json

    from mas.errors import ConfigError
    from mas.files import write_atomically
    from mas.journal.open import well_formed
    from mas.traces.otlp import export

    with well_formed(run):
        document = export(histories(run, only), content=content)
    text = json.dumps(document, separators=(",", ":"))
    if out is None:
        click.echo(text)
        return
    try:
        write_atomically(out, f"{text}\n".encode())
    except OSError as error:
        raise ConfigError(f"cannot write {out}: {error.strerror}") from None
    spans = document["resourceSpans"][0]["scopeSpans"][0]["spans"]
    traces = {span["traceId"] for span in spans}
    click.echo(plain(f"Wrote {len(spans):,} spans in {len(traces):,} trace(s) to {out}"), err=True)
