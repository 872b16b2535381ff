"""The record of a run: typed, hash-chained and versioned, and the fold that everything reads."""
