"""Serves the effects that touch a task's data."""
