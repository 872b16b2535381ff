"""Files, loaded into DuckDB."""
