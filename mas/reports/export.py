"""A released answer as a typed table, and as a file."""

import csv
import io
import math
import re
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mas.errors import ConfigError, DataError
from mas.files import as_spreadsheet_text, write_atomically

if TYPE_CHECKING:
    import pyarrow

PICTURES = (".png", ".svg")
FORMATS = (".csv", ".parquet", ".xlsx", *PICTURES)
_PLAIN_TYPE = r"BOOLEAN|U?(TINY|SMALL|BIG)INT|U?INTEGER|FLOAT|DOUBLE|DATE|TIME|TIMESTAMP|DECIMAL\(\d+, ?\d+\)"
_WIDER = {"HUGEINT": "BIGINT", "TIMESTAMP WITH TIME ZONE": "TIMESTAMPTZ"}
_EXCEL_ROWS, EXCEL_CHARACTERS = 1_048_575, 32_767


def typed_table(content: bytes, names: Sequence[str], types: Sequence[str]) -> "pyarrow.Table":
    """A column whose type cannot be restored stays text."""
    import duckdb
    import pyarrow

    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as engine:
        (Path(folder) / "answer.csv").write_bytes(content)
        engine.execute(
            "CREATE TABLE answer AS FROM read_csv(?, header = true, auto_detect = false, delim = ',', "
            "quote = '\"', escape = '\"', columns = ?, max_line_size = ?, allow_quoted_nulls = ?)",
            [
                f"{folder}/answer.csv",
                {f"c{n}": "VARCHAR" for n in range(len(names))},
                len(content) + 1024,
                len(names) == 1,
            ],
        )
        for n, kind in enumerate(types):
            # Python's dates have no infinity, no year before 1 and none after 9999.
            odd = f"FROM answer WHERE NOT regexp_matches(c{n}, '^[0-9]{{4}}-') OR c{n} LIKE '%BC%' LIMIT 1"
            if kind.startswith(("DATE", "TIMESTAMP")) and engine.sql(odd).fetchall():
                continue
            if kind in _WIDER or re.fullmatch(_PLAIN_TYPE, kind):
                with suppress(duckdb.ConversionException):
                    engine.execute(f"ALTER TABLE answer ALTER c{n} TYPE {_WIDER.get(kind, kind)}")
        return pyarrow.table(engine.sql("FROM answer")).rename_columns(list(names))


def check_destination(path: Path, suffixes: Sequence[str] = FORMATS) -> None:
    if path.suffix.lower() not in suffixes:
        raise ConfigError(f"{path} must end in one of {', '.join(suffixes)}")
    if not path.parent.is_dir():
        raise ConfigError(f"cannot write {path}: there is no folder {path.parent}")


def save_table(table: "pyarrow.Table", path: Path) -> None:
    """CSV and Excel are for spreadsheets, so no text in them can act as a formula. Parquet is exact."""
    write = {".csv": _csv, ".parquet": _parquet, ".xlsx": _excel}[path.suffix.lower()]
    write_file(path, write(table))


def write_file(path: Path, content: bytes) -> None:
    try:
        write_atomically(path, content)
    except OSError as error:
        raise DataError(f"cannot write {path}: {error.strerror}") from None


def _rows(table: "pyarrow.Table") -> list[Sequence[Any]]:
    return [table.column_names, *zip(*(column.to_pylist() for column in table.columns), strict=True)]


def _csv(table: "pyarrow.Table") -> bytes:
    text = io.StringIO()
    rows = (
        [as_spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row] for row in _rows(table)
    )
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue().encode("utf-8-sig")  # Excel takes a file without the mark for a legacy encoding


def _parquet(table: "pyarrow.Table") -> bytes:
    import pyarrow.parquet

    names = table.column_names
    distinct = [f"{name}_{n + 1}" if name in names[:n] else name for n, name in enumerate(names)]
    pyarrow.parquet.write_table(table.rename_columns(distinct), content := io.BytesIO())
    return content.getvalue()


def _excel(table: "pyarrow.Table") -> bytes:
    from xlsxwriter import Workbook

    if table.num_rows > _EXCEL_ROWS:
        raise DataError(
            f"Excel holds {_EXCEL_ROWS:,} rows, and there are {table.num_rows:,}; use .csv or .parquet"
        )
    with Workbook(content := io.BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet("answer")
        shapes = {"date": "yyyy-mm-dd", "datetime": "yyyy-mm-dd hh:mm:ss", "time": "hh:mm:ss"}
        formats = {kind: book.add_format({"num_format": shape}) for kind, shape in shapes.items()}
        for r, row in enumerate(_rows(table)):
            for c, cell in enumerate(row):
                if not needs_text(cell):
                    sheet.write(r, c, cell, formats.get(type(cell).__name__))
                elif len(str(cell)) > EXCEL_CHARACTERS:
                    raise DataError(f"a cell in row {r} is too long for Excel; use .csv or .parquet")
                else:
                    sheet.write_string(r, c, str(cell))
        sheet.freeze_panes(1, 0)
        sheet.autofit()
    return content.getvalue()


def needs_text(cell: Any) -> bool:
    """Excel keeps 15 digits, and has no infinity, time zone or year before 1900."""
    if isinstance(cell, float):
        return not math.isfinite(cell)
    if isinstance(cell, int | Decimal):
        return len(Decimal(cell).normalize().as_tuple().digits) > 15
    return isinstance(cell, str) or bool(getattr(cell, "tzinfo", None)) or getattr(cell, "year", 1900) < 1900


def bars(rows: Sequence[Sequence[str | None]], types: Sequence[str]) -> list[float]:
    """For a few labelled amounts, each one's share of the largest. Empty where a chart would not help."""
    if not (
        len(types) == 2 and 3 <= len(rows) <= 24 and re.search("INT(EGER)?$|DOUBLE|FLOAT|DECIMAL", types[1])
    ):
        return []
    amounts = [float(row[1] or 0) for row in rows]
    if len({row[0] for row in rows}) < len(rows) or not all(0 <= amount < math.inf for amount in amounts):
        return []
    return [amount / max(amounts) for amount in amounts] if len(set(amounts)) > 1 else []
