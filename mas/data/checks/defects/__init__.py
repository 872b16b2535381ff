"""Defects in the rows that an answer rests on, and what they do to it."""
