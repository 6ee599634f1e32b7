"""Accesses that leave the memory they belong to."""
