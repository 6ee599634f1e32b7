"""The deep profile's checks inside kernels, which plug into the core."""
