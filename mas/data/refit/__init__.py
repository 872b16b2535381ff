"""Fits saved code and layouts to new data, and says where they no longer fit. Uses no model."""
