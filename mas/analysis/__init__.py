"""Drivers, trends and outliers, computed by code. The engine aggregates, and only the totals are fetched."""
