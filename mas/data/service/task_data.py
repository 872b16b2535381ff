"""One task's data: its workspace, the tables added to it, its documents and its pictures."""

import hashlib
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from math import inf
from pathlib import Path
from threading import Event
from typing import Any

from mas.data import documents
from mas.data.backends.duckdb.engine import CORRUPT
from mas.data.backends.duckdb.workspace import Workspace
from mas.data.backends.registry import open_database
from mas.data.checks.defects import programs
from mas.data.documents import Content, Grid, Picture
from mas.data.load import load
from mas.data.load.bucket import mirror
from mas.data.load.directions import Directions
from mas.data.load.fingerprints import fingerprints
from mas.data.refit.layouts import fit_layouts
from mas.data.service import layout_trials, raw_files
from mas.data.service.access import Access, Added
from mas.data.sources import Sources, StoredTable
from mas.data.sql import saved_tables
from mas.data.sql.quoting import literal, quote
from mas.encoding import configured
from mas.errors import DataError, QueryError
from mas.journal.rows import read_rows
from mas.memory.corrections.columns import checked
from mas.messages.analysis import Lead, Leads
from mas.messages.data import Catalog, Result, Row, SavedTable
from mas.messages.defects import DataCheck
from mas.messages.documents import Document, DocumentText, Extracted, QuotedCell
from mas.messages.layouts import Recipe
from mas.tools import effects as e


class TaskData:
    def __init__(self, access: Access) -> None:
        self._access = access
        self._closed = Event()
        self._added: tuple[Added, ...] = ()
        self._documents: dict[str, Document] = {}
        self._sources = Sources(tables=())
        self._root = access.images.folder
        self._bucket = mirror(access.context, access.account, documents.kind_of) if access.account else None
        if access.is_database:
            options: dict[str, Any] = {
                "settings": access.database,
                "claims": access.claims,
                "rules": access.rules,
            }
            self._opened: list[Any] = [
                open_database(access.context, query_seconds=access.query_seconds, **options)
            ]
        else:
            self._load(self._path)
            self._opened = [self._workspace(())]

    @property
    def _path(self) -> Path:
        return self._bucket.path if self._bucket else Path(self._access.context)

    def _read(self, access: Access) -> Sources:
        directions = Directions(access.layouts, access.private)
        options: dict[str, Any] = {
            "encoding": access.encoding,
            "directions": directions,
            "follow_links": access.follow_links,
            "bucket": self._bucket,
        }
        return load(self._path, readable=documents.kind_of, in_place=True, **options)

    def _load(self, path: Path) -> None:
        sources = self._read(self._access)
        if self._access.whole and sources.broken:
            raise DataError(sources.broken[0])
        self._folder = path if path.is_dir() else path.parent
        self._root = self._root or self._folder
        for source in sources.documents:
            file = self._folder / source
            kind, stat = documents.kind_of(file), file.stat()
            assert kind
            self._documents[source] = Document(
                source=source, kind=kind, digest=_digest(file, stat.st_size, stat.st_ctime_ns)
            )
        self._sources = sources

    def _workspace(self, added: tuple[StoredTable, ...]) -> Workspace:
        sources = replace(self._sources, tables=(*self._sources.tables, *added))
        return Workspace(
            sources, query_seconds=self._access.query_seconds, rules=self._access.rules, reload=self._reload
        )

    def _reload(self) -> None:
        self._read(self._access)
        for added in self._added:
            _stored(added)

    @property
    def workspace(self) -> Any:
        return self._opened[-1]

    def lay_out(self, layouts: tuple[Recipe, ...]) -> None:
        if layouts != self._access.layouts and not self._access.is_database:
            self._access = self._access._replace(layouts=layouts)
            self._load(self._path)
            self._opened.append(self._workspace(tuple(map(_stored, self._added))))

    def overlay(self, added: tuple[Added, ...]) -> None:
        """An earlier workspace stays open for the queries that are running on it."""
        if added == self._added or set(added) < set(self._added):
            return
        stored = tuple(map(_stored, added))
        if self._access.is_database:
            self.workspace.attach(Sources(tables=stored))
        else:
            self._opened.append(self._workspace(stored))
        self._added = added

    def notices(self) -> tuple[str, ...]:
        """Without the work of profiling."""
        return tuple(self.workspace.warnings()) if self._access.is_database else self._sources.notices

    def catalog(self) -> Catalog:
        catalog: Catalog = self.workspace.catalog()
        rules = self._access.rules.as_knowledge()
        return catalog.model_copy(
            update={
                "house_rules": rules,
                "corrections": checked(self._access.corrections, catalog),
                "documents": tuple(self._documents.values()),
            }
        )

    def rows(self, sql: str) -> tuple[Row, ...]:
        """The whole result of a query, through the firewall."""
        result, content = self.workspace.fetch(sql)
        return read_rows(content, result.rows)

    def perform(self, effect: e.Effect[Any]) -> tuple[Any, bytes | None]:
        match effect:
            case e.LoadCatalog():
                catalog, access = self.catalog(), self._access
                files = {} if access.is_database else fingerprints(self._path, catalog.unread)
                return catalog.model_copy(update={"files": files}), None
            case e.MatchValues(text=text):
                return self.workspace.match_values(text), None
            case e.RunSql():
                return self._query(effect)
            case e.FindLeads() | e.FindDrivers():
                return self._analyse(effect), None
            case e.Audit(sql=sql):
                return self.workspace.audit(sql), None
            case e.TryVariants(sql=sql, only_fair=only_fair):
                return self.workspace.variants(sql, only_fair=only_fair), None
            case e.CheckData():
                return self._check(effect)
            case e.RunPython():
                try:
                    return self._program(effect)
                except QueryError as error:
                    if not CORRUPT.search(str(error)):
                        raise
                self.workspace.repair()
                return self._program(effect)
            case e.Refit():
                return self.workspace.refit(effect), None
        return self._read_pages(effect)

    def _read_pages(self, effect: e.Effect[Any]) -> tuple[Any, bytes | None]:
        match effect:
            case e.ReadRaw(name=name, start=start):
                source = self._source_of(name)
                encoding = configured(self._access.encoding, source)
                return raw_files.read_raw(self._folder / source, start, encoding), None
            case e.ReadCells(source=source, sheet=sheet):
                return layout_trials.cells_of(self._sources, source, sheet), None
            case e.TryLayout(recipe=recipe):
                layout_trials.check(recipe, self._sources, self._read(self._access.laid_out(recipe)))
                return None, None
            case e.FitLayouts(pages=pages):
                return fit_layouts(pages, self._sources), None
        return self._read_media(effect)

    def _analyse(self, effect: e.FindLeads | e.FindDrivers) -> Leads | Lead:
        from mas.analysis.changes import named_change
        from mas.analysis.leads import find_leads
        from mas.analysis.source import Source

        if isinstance(effect, e.FindLeads):
            return find_leads(self.catalog(), self.rows, effect.goal, seconds=self._access.query_seconds)
        source = Source(self.catalog(), effect.table, self.rows)
        return named_change(source, effect.metric, (effect.before, effect.after), effect.names)

    def _read_media(self, effect: e.Effect[Any]) -> tuple[Any, bytes | None]:
        match effect:
            case e.ReadDocument(source=source):
                encoding = configured(self._access.encoding, source)
                return _text(source, documents.read(self._file(source), encoding)), None
            case e.Transcribe(source=source):
                return documents.transcribe(self._file(source)), None
            case e.ResolvePictures(sql=sql, limit=limit):
                return self._references(sql, limit), None
            case e.LoadPicture(source=source, number=number):
                image = self._picture(source, number).path.read_bytes()
                return hashlib.sha256(image).hexdigest(), image
            case e.ReadPicture(source=source, number=number):
                return documents.ocr(self._picture(source, number).path), None
        raise TypeError(f"{type(effect).__name__} is not about data")

    def close(self) -> None:
        self._closed.set()
        for workspace in self._opened:
            workspace.close()

    def _query(self, effect: e.RunSql) -> tuple[Result, bytes | None]:
        sql, used = self.workspace.standalone(effect.sql, effect.saved, effect.save_as)
        result, content = self.workspace.query(
            sql, keep=effect.keep, columns=effect.columns, widen=effect.widen, mend=effect.mend
        )
        return _with_repairs(result, used), content

    def _check(self, effect: e.CheckData) -> tuple[DataCheck, bytes | None]:
        if effect.language == "python":

            def run(code: str) -> tuple[Result, bytes | None]:
                return self._program(e.RunPython(code=code, keep=True), programs.RUN_SECONDS)

            suspected = self.workspace.suspects(effect.code, effect.sources)
            return programs.weighed(suspected, effect.code, effect.signature, run), None
        check: DataCheck = self.workspace.defects(effect.code)
        if self._access.private and check.defects and check.defects[0].code:
            # That query may quote cells, so no analyst gets it. Its rows are kept for the user all the same.
            with suppress(QueryError):
                result, content = self.workspace.query(check.defects[0].code, keep=True)
                told = check.defects[0].model_copy(update={"result": _nameless(result)})
                return check.model_copy(update={"defects": (told, *check.defects[1:])}), content
        return check, None

    def _program(self, effect: e.RunPython, seconds: float = inf) -> tuple[Result, bytes | None]:
        from mas.data.sandbox import run_program
        from mas.data.sandbox.fetching import fetch

        code, used = saved_tables.in_program(effect.code, effect.saved)
        live = self._access.is_database or any(s.scan and s.scan.account for s in self._sources.tables)
        result, content = run_program(
            code,
            {} if live else self.workspace.files(),
            fetched=fetch(code, self.workspace) if live else None,
            seconds=min(seconds, self._access.query_seconds),
            keep=effect.keep,
            confined=self._access.confined,
            stop=self._closed,
        )
        return _with_repairs(result, used), content

    def _source_of(self, name: str) -> str:
        """The file of a table, by either one's name. No other file can be named."""
        if self._access.rules.tables or self._access.rules.no_select_star:
            raise QueryError("House rules can be checked only in SQL, so raw files are closed.")
        for stored in self._sources.tables:
            if name.lower() in (stored.table.name.lower(), stored.table.source.lower()):
                if (self._folder / stored.table.source).is_file():
                    return stored.table.source
                raise DataError(f"{stored.table.name} comes from several files. Name one of their tables.")
        raise DataError(f"No table that was loaded from a file is named {name!r}.")

    def _file(self, source: str) -> Path:
        if source not in self._documents:
            raise DataError(f"{source} is not a document of this context")
        return self._folder / source

    def _picture(self, source: str, number: int | None) -> Picture:
        if number is not None:
            return documents.read(self._file(source)).pictures[number]
        images = self._access.images
        if not (self._root or images.base_url):
            raise DataError("no images.folder or images.base_url is set in mas.toml")
        root = self._root or Path("/dev/null")
        return documents.fetch_picture(
            source, root=root, base_url=images.base_url, token=self._access.image_token
        )

    def _references(self, sql: str, limit: int) -> tuple[str, ...]:
        """A query can make up any text, so each value must be a cell that this identity can read."""
        result, content = self.workspace.query(sql, keep=True)
        references = tuple(dict.fromkeys(row[0] for row in read_rows(content, 10_000) if row and row[0]))
        if len(references) > limit:
            raise QueryError(
                f"The query names {len(references):,} images, and the limit is {limit}. Narrow it."
            )
        unconfirmed = set(references)
        tables = [table for table in self.catalog().tables if table.name in result.sources]
        for table, column in ((t, c) for t in tables for c in t.columns if c.type == "VARCHAR"):
            if unconfirmed:
                listed = ", ".join(map(literal, sorted(unconfirmed)))
                name, where = quote(column.name), quote(table.name)
                try:
                    _, found = self.workspace.query(
                        f"SELECT {name} FROM {where} WHERE {name} IN ({listed}) GROUP BY 1", keep=True
                    )
                except QueryError:
                    continue
                unconfirmed -= {row[0] for row in read_rows(found, limit)}
        if unconfirmed:
            raise QueryError(
                f"No cell holds {min(unconfirmed)!r}. Select the paths or URLs just as a table has them."
            )
        return references


def _nameless(result: Result) -> Result:
    """An engine may name a column after the text of its subquery."""
    columns = tuple(f"column_{number}" for number, _ in enumerate(result.columns, 1))
    return result.model_copy(update={"code": "", "columns": columns})


def _with_repairs(result: Result, used: Iterable[SavedTable]) -> Result:
    """A repair to a saved table is a repair to whatever is computed from it."""
    repairs = [repair for table in used for repair in table.repairs]
    return result.model_copy(update={"guards": tuple(dict.fromkeys([*repairs, *result.guards]))})


@lru_cache(4096)
def _digest(file: Path, *_stamp: int) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()[:16]


def _stored(added: Added) -> StoredTable:
    with tempfile.TemporaryDirectory() as folder:
        (stored,) = load(Path(shutil.copyfile(added.file, Path(folder) / "added.json"))).tables
    return replace(stored, table=stored.table.model_copy(update={"name": added.name, "source": added.source}))


def _text(source: str, content: Content) -> DocumentText:
    def table(grid: Grid) -> Extracted:
        rows = tuple(
            tuple(
                QuotedCell(value=c.text, start=c.start, end=c.end, quote=content.text[c.start : c.end])
                for c in row
            )
            for row in grid.rows
        )
        return Extracted(
            name=grid.title,
            source=source,
            columns=grid.columns,
            types=("text",) * len(grid.columns),
            rows=rows,
        )

    labels = tuple(picture.label for picture in content.pictures)
    return DocumentText(
        text=content.text, grids=tuple(map(table, content.tables)), pictures=labels, notices=content.notices
    )
