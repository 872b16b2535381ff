"""The reporter, which words an answer and fills in the figures of its caveats."""
