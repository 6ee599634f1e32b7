"""Launches over SIZE values, and waits after each BATCH of the LAUNCHES.

Prints the seconds that the loop took.
"""

import sys
import time

import numpy as np
import pyopencl as cl

SOURCE = """
kernel void advance(global const int *from, global int *to, int factor) {
  size_t i = get_global_id(0);
  to[i] = factor * from[i] + 1;
}
"""

size, batch, launches = map(int, sys.argv[1:])
values = np.ones(size, dtype=np.int32)
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
advance = cl.Program(context, SOURCE).build().advance
a, b = (cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values) for _ in range(2))
start = time.perf_counter()
for launched in range(1, launches + 1):
    advance(queue, values.shape, None, a, b, np.int32(3))
    a, b = b, a
    if launched % batch == 0:
        queue.finish()
cl.enqueue_copy(queue, values, a)
print(time.perf_counter() - start)
