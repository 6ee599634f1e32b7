"""Memory: allocations, mappings, and the bytes that commands use."""
