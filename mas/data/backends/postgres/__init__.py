"""A live Postgres database as a workspace, read in place."""

from mas.data.backends.postgres.credentials import verified_claims
from mas.data.backends.postgres.workspace import PostgresWorkspace
from mas.data.backends.registry import without_password

__all__ = ["PostgresWorkspace", "verified_claims", "without_password"]
