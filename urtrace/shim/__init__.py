"""Finding a runtime, and generating and building the shim for it."""
