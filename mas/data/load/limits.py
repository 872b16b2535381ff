"""What loading refuses. `docs/data.md` states each of these."""

from mas.errors import DataError

FILES = 10_000
FILE_BYTES = 20 << 30
"""Also after unpacking."""
PARSED_BYTES = 512 << 20
"""For what must be held in memory whole: a workbook, or JSON other than a list of regular records."""
FETCHED_BYTES = 2 << 30
"""For all that is fetched from a prefix in S3. Parquet is not."""
MARKUP_BYTES = 128 << 20
"""For XML and HTML, whose tree takes ten times the room."""
PACKING = 200
"""Past `PARSED_BYTES`, an archive may unpack to this many times its size."""
ROW_BYTES = 32 << 20
COLUMNS = 5_000
SPARSE_CELLS = 5_000_000
"""The area of a sheet in which nearly every cell is empty."""
NESTING = 64
VIEW_SECONDS = 60.0
ENGINE_MEMORY = "1GB"
"""Past this the engine spills to disk."""


def check_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise DataError(f"larger than the limit of {limit >> 20:,} MB for {what}; split it")


def check_width(columns: int) -> None:
    if columns > COLUMNS:
        raise DataError(f"more than the limit of {COLUMNS:,} columns")
