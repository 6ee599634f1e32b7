"""The checks of the host's own accesses, which plug into the core."""
