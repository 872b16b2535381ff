"""What analysts share to build a prompt and to read the reply."""
