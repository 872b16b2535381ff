"""From a query's rows to a `Result` and its CSV. Values are spelt by the engine, in one place."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

from mas.data.backends.duckdb.engine import HELD, DuckDBEngine, ResultCursor
from mas.data.errors import DescribedError, EngineError, TooHeavy
from mas.data.sql.quoting import literal
from mas.errors import QueryError
from mas.messages.base import digest
from mas.messages.data import Result
from mas.words import clip

MAX_ROWS = 5_000_000
MAX_BYTES = 256 * 2**20
PREVIEW_ROWS = 20
PREVIEW_CHARS = 200
WHOLE_ROWS = 100
WHOLE_CHARS = 12_000
"""A result within both of these is previewed whole."""
_PARQUET_SECONDS = 60
_FLOATS = ("FLOAT", "DOUBLE")
_ANY_LENGTH = re.compile(r"^(?:VARCHAR|BLOB|JSON|BIT|VARIANT|STRUCT|MAP|UNION)|]$")


def check_size(rows: int, size: int = 0) -> None:
    if rows > MAX_ROWS:
        raise DescribedError(f"The result has more than {MAX_ROWS:,} rows. Filter or aggregate it.")
    if size > MAX_BYTES:
        raise _too_large()


def _too_large() -> DescribedError:
    return DescribedError(f"The result is larger than {MAX_BYTES // 2**20} MB. Select fewer rows or columns.")


def _hold(cursor: ResultCursor, sql: str, types: Sequence[str]) -> None:
    """Gives up early on a result whose texts and lists alone are far past the limit."""
    sizes = [
        f"coalesce(strlen(#{n}::VARCHAR), 0)" for n, kind in enumerate(types, 1) if _ANY_LENGTH.search(kind)
    ]
    try:
        cursor.hold(sql, MAX_ROWS + 1, f"list_sum([{', '.join(sizes)}]) / {MAX_BYTES}" if sizes else "")
    except TooHeavy:
        raise _too_large() from None


def collect(
    cursor: ResultCursor, sql: str, *, keep: bool, names: Sequence[str] = ()
) -> tuple[Result, bytes | None]:
    """Run a query once and describe all of its rows. A result past the limits is refused."""
    own_names, types = zip(*cursor.describe(sql), strict=True)
    names = tuple(names or own_names)
    _hold(cursor, sql, types)
    rows = cursor.value(f"SELECT count(*) FROM {HELD}")
    check_size(rows)
    columns = [f"c{i}" for i in range(len(names))]
    held = f"{HELD} AS held({', '.join(columns)})"
    texts = [_text(column, kind) for column, kind in zip(columns, types, strict=True)]
    missing = [
        f"count(*) FILTER ({column} IS NULL{f' OR NOT isfinite({column})' if kind in _FLOATS else ''})"
        for column, kind in zip(columns, types, strict=True)
    ]
    sizes = [f"coalesce(sum(strlen({text})), 0)" for text in texts]
    [totals] = cursor.rows(f"SELECT {', '.join(missing + sizes)} FROM {held}")
    check_size(rows, sum(totals[len(names) :]) + rows * len(names))
    small = rows <= WHOLE_ROWS and sum(totals[len(names) :]) <= WHOLE_CHARS
    length = (
        WHOLE_CHARS if small else max(PREVIEW_CHARS, WHOLE_CHARS // (min(rows, PREVIEW_ROWS) * len(names)))
    )
    shown = ", ".join(f"left({text}, {length + 1})" for text in texts)
    preview = cursor.rows(f"SELECT {shown} FROM (FROM {held} LIMIT {rows if small else PREVIEW_ROWS})")
    content = _csv(cursor, held, names, texts) if keep else None
    whole, by_column = _signatures(cursor, held, list(map(_comparable, columns, types)))
    result = Result(
        language="sql",
        code=sql,
        columns=names,
        types=types,
        rows=rows,
        preview=tuple(tuple(cell and clip(cell, length) for cell in row) for row in preview),
        nulls=totals[: len(names)],
        signature=whole,
        column_signatures=by_column,
        blob=None if content is None else hashlib.sha256(content).hexdigest(),
    )
    return result, content


def signature(cursor: ResultCursor, sql: str) -> str:
    """The signature that `collect` would give, without the rest."""
    types = [kind for _, kind in cursor.describe(sql)]
    _hold(cursor, sql, types)
    columns = [f"c{i}" for i in range(len(types))]
    held = f"{HELD} AS held({', '.join(columns)})"
    return _signatures(cursor, held, list(map(_comparable, columns, types)))[0]


def from_parquet(
    path: Path, *, code: str, sources: tuple[str, ...], remarks: str, keep: bool
) -> tuple[Result, bytes | None]:
    """The table that a Python program wrote, spelt and signed as the same rows from SQL would be."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            names = tuple(file.schema_arrow.names)
    except (pa.ArrowException, OSError):
        raise QueryError("The program's result is not a readable table.") from None
    if not names:
        raise QueryError("The program's result has no columns.")
    engine = DuckDBEngine(readable=[path])
    try:
        with engine.cursor(_PARQUET_SECONDS) as cursor:
            # The engine renames duplicate and blank columns as it reads a file.
            result, content = collect(cursor, f"FROM {_read_parquet(path)}", keep=keep, names=names)
    except EngineError as error:
        raise QueryError(f"The program's result cannot be read: {error}") from None
    finally:
        engine.close()
    facts = {"language": "python", "code": code, "sources": sources, "remarks": remarks}
    return result.model_copy(update=facts), content


def _read_parquet(path: Path) -> str:
    return f"read_parquet({literal(str(path))}, hive_partitioning = false)"


def _text(column: str, kind: str) -> str:
    if kind == "TIMESTAMP WITH TIME ZONE":
        return f"regexp_replace({column}::VARCHAR, '\\+00$', '+00:00')"
    return f"{column}::VARCHAR"


def _comparable(column: str, kind: str) -> str:
    """Text that is the same for 3, 3.0 and 2.9999999999999996, and for a date and its midnight."""
    if kind in _FLOATS or (kind.startswith("DECIMAL") and kind.endswith(")")):
        number = f"{column}::VARCHAR::DOUBLE" if kind == "FLOAT" else f"{column}::DOUBLE"
        return (
            f"CASE WHEN isnan({number}) THEN NULL WHEN abs({number}) < 1e-12 THEN '0' "
            f"WHEN abs({number}) BETWEEN 1e9 AND 1e18 "
            f"THEN printf('%.14g', {number})::DOUBLE::BIGINT::VARCHAR "
            f"ELSE printf('%.10g', {number}) END"
        )
    if kind.startswith("TIMESTAMP") and not kind.endswith("]"):
        return f"replace({column}::TIMESTAMP::VARCHAR, ' 00:00:00', '')"
    return f"{column}::VARCHAR"


def _signatures(cursor: ResultCursor, held: str, values: Sequence[str]) -> tuple[str, tuple[str, ...]]:
    # Sums ignore order. Each cell is salted with its column's own sum, which stands in for the column's
    # name or place, and rows are hashed whole, so that moving a value to another row shows.
    hashed = f"(SELECT {', '.join(f'hash({value}) AS h{i}' for i, value in enumerate(values))} FROM {held})"
    places = range(len(values))
    [sums] = cursor.rows(f"SELECT {', '.join(f'coalesce(sum(h{i}), 0)' for i in places)} FROM {hashed}")
    cells = ", ".join(f"hash(xor(h{i}, {sums[i] % 2**64}::UBIGINT))" for i in places)
    whole = cursor.value(f"SELECT sum(hash(list_sum([{cells}]))) FROM {hashed}") if len(values) > 1 else 0
    return digest([sorted(sums), whole]), tuple(map(digest, sums))


def _header(names: Sequence[str]) -> bytes:
    def field(name: str) -> str:
        plain = name and not set(name) & set('",\r\n')
        return name if plain else '"' + name.replace('"', '""') + '"'

    return (",".join(map(field, names)) + "\n").encode()


def _csv(cursor: ResultCursor, held: str, names: Sequence[str], texts: Sequence[str]) -> bytes:
    # A lone NULL as a blank line would be skipped by most readers.
    null = "'\"\"'" if len(texts) == 1 else "''"
    fields = ", ".join(
        f"CASE WHEN t{i} IS NULL THEN {null} WHEN regexp_matches(t{i}, '^$|[\",\\r\\n]') "
        f"""THEN '"' || replace(t{i}, '"', '""') || '"' ELSE t{i} END"""
        for i in range(len(texts))
    )
    spelt = ", ".join(f"{text} AS t{i}" for i, text in enumerate(texts))
    chunks = [_header(names)]
    for batch in cursor.batches(f"SELECT concat_ws(',', {fields}) FROM (SELECT {spelt} FROM {held})"):
        chunks.append("".join(line + "\n" for (line,) in batch).encode())
    return b"".join(chunks)
