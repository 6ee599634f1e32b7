"""Geometry: sets of addresses, and where they overlap."""
