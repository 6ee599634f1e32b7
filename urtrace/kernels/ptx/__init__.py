"""PTX: the reader of NVIDIA's kernel code."""
