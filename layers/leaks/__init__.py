"""Handles, memory and mappings that a program never releases."""
