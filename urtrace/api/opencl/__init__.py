"""OpenCL: the names of its error codes."""
