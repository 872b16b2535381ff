"""Schemas of a Trino cluster as a workspace, read in place."""

from mas.data.backends.trino.workspace import TrinoWorkspace

__all__ = ["TrinoWorkspace"]
