"""Launches a kernel that is a string. The first argument is its body."""

import sys

import numpy as np
import pyopencl as cl

SOURCE = f"""__kernel void work(__global int *values, int count) {{
  __local int tile[GROUP];
  int i = get_global_id(0), me = get_local_id(0);
  {sys.argv[1]}
}}
"""

queue = cl.CommandQueue(context := cl.create_some_context(interactive=False))
values = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(128, np.int32))
program = cl.Program(context, SOURCE).build("-D GROUP=64", cache_dir=False)
cl.Kernel(program, "work")(queue, (128,), (64,), values, np.int32(124))  # the launch
queue.finish()
