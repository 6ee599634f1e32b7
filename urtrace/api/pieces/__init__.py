"""Pieces: urtrace's own API, by which a pool allocator announces its sub-allocations."""
