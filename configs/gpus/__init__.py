"""The built-in GPUs, one to a file. docs/gpu-files.md explains the keys."""
