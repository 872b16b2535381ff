"""The schema analyst, which chooses tables."""
