"""Handles and memory used outside their lifetime."""
