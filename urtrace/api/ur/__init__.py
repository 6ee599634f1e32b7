"""Unified Runtime: finding a runtime, reading its header, injecting the shim, and its overlay."""
