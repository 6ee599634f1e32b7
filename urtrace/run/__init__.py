"""Runs: the processes of one, followed live or read from a trace."""
