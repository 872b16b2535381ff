"""The engines that run queries."""
