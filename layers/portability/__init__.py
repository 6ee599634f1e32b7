"""What works on the CPU device, and is beyond a GPU's limits or features."""
