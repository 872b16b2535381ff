"""Settings, from flags, the environment and `mas.toml`."""
