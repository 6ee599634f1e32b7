"""Loops: a pass that repeats a checked one is compared with it, and not interpreted."""
