"""Runs: starting a command and checking its processes, live or from a saved trace."""
