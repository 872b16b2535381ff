"""The verifier and its eight checks."""
