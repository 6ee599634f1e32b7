"""Unified Runtime: finding a runtime, reading its header, and its overlay."""
