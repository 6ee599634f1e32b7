"""Prints a sub-group's size, from a kernel that Intel's driver vectorizes only if unoptimised."""

import numpy as np
import pyopencl as cl

SOURCE = """
__attribute__((intel_reqd_sub_group_size(16))) kernel void size(global int *out, global int *zero) {
  int i = get_global_id(0), steps = 0;
  if (zero[0] + i & 1) goto odd;
even:
  steps += zero[1 + steps];
odd:
  steps += zero[2 + steps] + 1;
  if (steps < zero[3] + i % 3) goto even;
  out[i] = sub_group_reduce_add(1) + (steps > 100);
}"""

queue = cl.CommandQueue(context := cl.create_some_context(interactive=False))
values = np.zeros(128, np.int32)
out, zero = (cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values) for _ in range(2))
program = cl.Program(context, SOURCE).build("-cl-opt-disable", cache_dir=False)
cl.Kernel(program, "size")(queue, values.shape, values.shape, out, zero)
cl.enqueue_copy(queue, values, out)
print(*set(values))
