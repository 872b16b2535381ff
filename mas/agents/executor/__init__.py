"""The executor, which computes the answer."""
