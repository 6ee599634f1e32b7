"""Many tiny kernels, each with its own allocation. Prints the seconds that the loop took."""

import sys
import time

import dpnp

a, b, c = (dpnp.ones(256, dtype="int32") for _ in range(3))
a = a * b + c  # builds the kernels
start = time.perf_counter()
for _ in range(int(sys.argv[1])):
    a = a * b + c
dpnp.asnumpy(a)
print(time.perf_counter() - start)
