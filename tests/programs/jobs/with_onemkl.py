"""Computes with oneMKL's vector math, BLAS and FFT through dpnp, and compares with NumPy."""

import dpnp
import numpy as np

matrix = np.random.default_rng(1).random((64, 64), dtype=np.float32)
on_device = dpnp.asarray(matrix)
for compute in (
    lambda m, x: m.sin(x),
    lambda m, x: x @ x,
    lambda m, x: m.dot(x[0], x[1]),
    lambda m, x: m.fft.fft(x),
):
    assert np.allclose(compute(dpnp, on_device).asnumpy(), compute(np, matrix), atol=1e-3)
