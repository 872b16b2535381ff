"""The rerunner, which computes a saved answer again on new data."""
