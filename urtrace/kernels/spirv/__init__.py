"""SPIR-V: its binary form, and the reader that makes the kernel IR of it."""
