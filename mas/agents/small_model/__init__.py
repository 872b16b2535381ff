"""How the team works with a model too weak to keep to a protocol."""
