"""Kernels: readers make an IR of their code, and one analysis finds what they do to memory."""
