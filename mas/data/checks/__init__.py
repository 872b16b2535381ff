"""Checks of a query against the data."""
