"""A whole run: its processes, followed live or read from a trace, and its verdict."""
