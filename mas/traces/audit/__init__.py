"""`mas audit`: grades a run as a multi-agent system."""
