"""A loop of pyopencl's arrays that never waits, and then a bug: "race" or "hang"."""

import sys

import numpy as np
import pyopencl as cl
import pyopencl.array

context = cl.create_some_context(interactive=False)
queue, other = cl.CommandQueue(context), cl.CommandQueue(context)
a, b = (pyopencl.array.to_device(queue, np.ones(16, dtype=np.int32)) for _ in range(2))
for _ in range(4000):
    a = a * b
if sys.argv[1] == "race":
    cl.enqueue_copy(other, np.empty(16, dtype=np.int32), a.data)
else:
    cl.UserEvent(context).wait()
queue.finish()
