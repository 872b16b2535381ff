"""Analysts and data workers as Ray actors."""
