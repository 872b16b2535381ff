"""Reading, writing and rewriting SQL."""
