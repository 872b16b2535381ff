"""The coordinator, which decides at three checkpoints."""
