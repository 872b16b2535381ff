"""A live MySQL or MariaDB database as a workspace, read in place."""

from mas.data.backends.mysql.workspace import MySQLWorkspace

__all__ = ["MySQLWorkspace"]
