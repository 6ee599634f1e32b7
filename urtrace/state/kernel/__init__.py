"""The checks inside kernels, which plug into the core."""
