"""The document analyst, which finds passages and turns documents into tables."""
