"""`mas drivers`: what drove the change in a metric, with no model and no Ray."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mas.cli.data import open_data
from mas.cli.options import CONFIG, ROLE
from mas.cli.terminal import plain

if TYPE_CHECKING:
    from mas.messages.analysis import Drivers


@click.command()
@click.argument("path")
@click.option("--table", required=True, metavar="T")
@click.option("--metric", required=True, metavar="EXPR", help="A sum, count, mean or ratio, in SQL.")
@click.option("--before", required=True, metavar="CONDITION", help="The rows of the first period.")
@click.option("--after", required=True, metavar="CONDITION", help="The rows of the second.")
@click.option(
    "--by", multiple=True, metavar="COLUMN", help="Split by these columns only. Repeat it for more."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with the query behind every figure.")
@ROLE
@CONFIG
def command(
    path: str,
    table: str,
    metric: str,
    before: str,
    after: str,
    by: tuple[str, ...],
    as_json: bool,
    role: str | None,
    config: Path | None,
) -> None:
    """Find the segments of a table that explain why a metric changed."""
    from mas.analysis.drivers import find_drivers
    from mas.analysis.source import Source

    with open_data(path, role, config) as data:
        for notice in data.notices():
            click.echo(plain(notice), err=True)
        found = find_drivers(Source(data.catalog(), table, data.rows), metric, before, after, by)
    click.echo(found.model_dump_json(indent=2) if as_json else "\n".join(_lines(metric, found)))


def _lines(metric: str, found: Drivers) -> Iterator[str]:
    from mas.analysis.drivers import REST, label
    from mas.cli.answers import table_lines

    relative = f" ({found.change / abs(found.before):+.1%})" if found.before else ""
    yield plain(f"{metric} went from {_figure(found.before)} to {_figure(found.after)}{relative}.")
    if found.drivers:
        ratio = found.drivers[0].rate is not None
        rows = [["segment", "before", "after", "contribution", "of the change", "by rate", "by mix"]]
        for d in found.drivers:
            parts = [_figure(d.contribution, "+"), _share(d.share), _figure(d.rate, "+"), _figure(d.mix, "+")]
            rows.append([label(d.segment), _figure(d.before), _figure(d.after), *parts])
        share = _share(found.remainder / found.change if found.change else None)
        rows.append([REST, "", "", _figure(found.remainder, "+"), share, "", ""])
        yield ""
        yield from table_lines([row if ratio else row[:5] for row in rows])
        yield ""
    elif found.dimensions:
        yield "No segment moved otherwise than the rest by more than chance would."
    for driver in found.drivers:
        if not driver.significant:
            yield plain(f"With so few rows, {label(driver.segment)} could stand out by chance.")
        for other in driver.outside:
            yield plain(f"{label(driver.segment)} leaves out the rows of {label(other)}.")
    yield from map(plain, found.caveats)
    if found.dimensions:
        yield plain(f"Searched: {', '.join(found.dimensions)}.")


def _figure(value: float | None, sign: str = "") -> str:
    if value is None:
        return ""
    return f"{value:{sign},.0f}" if abs(value) >= 1000 else f"{round(value, 12) + 0:{sign}.4g}"


def _share(value: float | None) -> str:
    return "" if value is None else f"{round(value * 100)}%"
