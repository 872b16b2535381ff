"""`mas mcp`: the team as tools for other agents."""
