"""Answers and reports written out for people: tables, charts and documents."""
