"""Rows of cells, as people lay them out -> tables, their totals and their notes. See `docs/layouts.md`."""
