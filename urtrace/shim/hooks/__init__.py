"""Hooks: the C functions that a wrapper calls around the real one, chosen by the overlay's effects.

Each module adds the calls of the folder of native/ that has its name. The C decides what to do.
"""
