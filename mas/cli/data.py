"""`mas inspect` and `mas sql`: the data as the team sees it, with no model and no Ray."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mas.cli.options import CONFIG, ROLE
from mas.cli.terminal import plain
from mas.data.backends.registry import is_database

if TYPE_CHECKING:
    from mas.data.service.task_data import TaskData
    from mas.messages.data import Catalog, Table


def open_data(path: str, role: str | None, config: Path | None) -> closing[TaskData]:
    from mas.data.backends.duckdb.pool import POOL

    if "://" not in path:
        POOL.start_early()  # before the slow imports, which it overlaps
    from mas.config.settings import load_settings
    from mas.data.service.access import Access
    from mas.data.service.task_data import TaskData
    from mas.runs.tasks import locate

    return closing(
        TaskData(Access.under(load_settings(config, database={"role": role}), "", str(locate(path))))
    )


@click.command()
@click.argument("path")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--layouts", is_flag=True, help="Print how each file was read, as recipes for mas.toml.")
@click.option("--refresh", is_flag=True, help="Profile a database again, instead of using what is kept.")
@ROLE
@CONFIG
def inspect(
    path: str, as_json: bool, layouts: bool, refresh: bool, role: str | None, config: Path | None
) -> None:
    """Show the tables in PATH, with their profiles and joins.

    For a task of a run, show the tables that it had, and the evidence for those drawn from documents.
    """
    from mas.agents.prompting.sections import identifier, show_join
    from mas.agents.schema.table_ranking import profile
    from mas.messages.data import Catalog, recipes_of

    extracted: list[dict[str, Any]] = []
    if "://" not in path and (Path(path) / "journal.jsonl").is_file():
        recorded, extracted = _recorded(Path(path).resolve())
        catalog = Catalog.model_validate(recorded, extra="ignore")
    else:
        with open_data(path, role, config) as data:
            catalog = _catalog(data, refresh=refresh) if is_database(path) else data.catalog()
    if layouts:
        click.echo(plain("\n\n".join(recipe.as_toml() for recipe in recipes_of(catalog.tables)), lines=True))
        return
    if as_json:
        document = catalog.model_dump(include={"tables", "joins", "documents", "notices"})
        click.echo(json.dumps({**document, "extracted": extracted}, indent=2))
        return
    for notice in catalog.notices:
        click.echo(plain(notice), err=True)
    for table in catalog.tables:
        click.echo(
            f"{click.style(identifier(table.name), bold=True)}  {table.rows:,} rows, "
            f"from {plain(table.source)}"
        )
        for line in _how_read(table):
            click.echo(plain(f"  {line}"))
        names = [identifier(column.name) for column in table.columns]
        width = max(map(len, names), default=0)
        for name, column in zip(names, table.columns, strict=True):
            click.echo(
                plain(f"  {name:{width}}  {column.type:9}  {profile(column, table.rows)[1:-1]}").rstrip()
            )
        click.echo()
    for join in catalog.joins:
        click.echo(f"{show_join(join)}  ({'declared' if join.declared else 'inferred from values'})")
    for file in catalog.documents:
        click.echo(f"{plain(file.source)}  ({file.kind}, read when a question needs it)")
    for drawn in extracted:
        _show_evidence(drawn)


def _catalog(database: TaskData, *, refresh: bool) -> Catalog:
    if refresh:
        database.workspace.refresh()
    catalog = database.catalog()
    if made := database.workspace.profiled_at:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(made))
        click.echo(f"The profiles date from {when}. --refresh makes new ones.", err=True)
    return catalog


def _how_read(table: Table) -> Iterator[str]:
    if table.totals_of:
        yield f"the totals that were set aside from {table.totals_of}"
    if layout := table.layout:
        parts = layout.region.model_dump(exclude_defaults=True)
        said = "; ".join(f"{name} {places}" for name, places in parts.items())
        yield f"{'layout by recipe' if layout.prescribed else 'layout'}: {said}"
        yield from (f"unsure: {doubt}" for doubt in layout.doubts)
    yield from (f"note: {note}" for note in table.notes)


def _recorded(task: Path) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    from mas.errors import DataError
    from mas.journal.open import read_history

    history = read_history(task.parent, task.name)
    catalogs = [loaded.value for loaded in history.performed("LoadCatalog") if loaded.value]
    if not catalogs:
        raise DataError(f"{task.name} never loaded its data")
    tables = [added.request["table"] for added in history.performed("AddTable")]
    return catalogs[-1], list({table["name"]: table for table in tables}.values())


def _show_evidence(table: dict[str, Any]) -> None:
    from mas.cli.answers import table_lines

    rows = [
        (str(number), column, cell["value"], f"{cell['start']}-{cell['end']}", cell["quote"])
        for number, row in enumerate(table["rows"], 1)
        for column, cell in zip(table["columns"], row, strict=True)
        if cell and cell["quote"]
    ]
    if rows:
        click.secho("\n" + plain(f"Evidence for {table['name']}, in {table['source']}"), bold=True)
        click.echo("\n".join(table_lines([("row", "column", "value", "characters", "quote"), *rows])))


@click.command(context_settings={"ignore_unknown_options": True})  # a query may start with a -- comment
@click.argument("path")
@click.argument("query")
@ROLE
@CONFIG
def sql(path: str, query: str, role: str | None, config: Path | None) -> None:
    """Run one read-only QUERY over PATH, and print CSV."""
    with open_data(path, role, config) as data:
        for notice in data.notices():
            click.echo(plain(notice), err=True)
        result, content = data.workspace.query(query, keep=True)
    if result.remarks:
        click.echo(plain(result.remarks, lines=True), err=True)
    if sys.stdout.isatty():
        click.echo(plain(content.decode().replace("\r\n", "\n"), lines=True), nl=False)
    else:
        click.echo(content, nl=False)
