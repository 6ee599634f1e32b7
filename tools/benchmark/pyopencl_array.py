"""Many tiny kernels, each with its own buffer. Prints the seconds that the loop took."""

import sys
import time

import numpy as np
import pyopencl as cl
import pyopencl.array

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
a, b, c = (pyopencl.array.to_device(queue, np.ones(256, dtype=np.int32)) for _ in range(3))
a = a * b + c  # builds the kernels
start = time.perf_counter()
for _ in range(int(sys.argv[1])):
    a = a * b + c
a.get()
print(time.perf_counter() - start)
