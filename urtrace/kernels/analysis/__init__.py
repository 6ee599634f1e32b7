"""The analysis: follows a kernel's IR to the accesses that it makes through each pointer."""
