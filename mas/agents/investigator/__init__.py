"""Turns an open goal into questions, and merges what they find."""
