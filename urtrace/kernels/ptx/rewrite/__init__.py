"""Instrumenting PTX: a copy of a kernel with inline checks of its bounds, for NVIDIA's GPUs."""
