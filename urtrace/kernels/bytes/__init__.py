"""Bytes: which of them a kernel's accesses touch, in one launch."""
