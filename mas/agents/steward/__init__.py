"""The analyst that knows the data's condition."""
