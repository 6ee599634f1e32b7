"""Validation and tracing for oneAPI Unified Runtime."""
