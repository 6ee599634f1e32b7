"""Profiles, and suppressions for what well-known libraries leave behind."""
