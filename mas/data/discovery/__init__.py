"""Finding joins, and the cells that words refer to."""
