"""From a query that fails, or misleads, to what would mend it."""
