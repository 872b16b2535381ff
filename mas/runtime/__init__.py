"""Where analysts and data workers run: in this process, or on Ray."""
