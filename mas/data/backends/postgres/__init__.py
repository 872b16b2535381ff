"""A live Postgres database as a workspace, read in place."""

from mas.data.backends.postgres.credentials import verified_claims, without_password
from mas.data.backends.postgres.workspace import PostgresWorkspace

__all__ = ["PostgresWorkspace", "verified_claims", "without_password"]
