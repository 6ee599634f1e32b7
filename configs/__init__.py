"""Profiles, and suppressions for the known leaks of common libraries."""
