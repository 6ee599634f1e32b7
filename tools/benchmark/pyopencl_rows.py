"""Each launch writes the next row of a matrix. Prints the seconds that the loop took."""

import sys
import time

import numpy as np
import pyopencl as cl

SOURCE = """
kernel void next_row(global float *matrix, int row, int width) {
  int x = get_global_id(0);
  if (x < width)
    matrix[row * width + x] = matrix[(row - 1) * width + x] / 2 + 1;
}
"""

rows, width = int(sys.argv[1]), 250
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
next_row = cl.Program(context, SOURCE).build().next_row
next_row.set_scalar_arg_dtypes([None, np.int32, np.int32])
zeros = np.zeros((rows, width), dtype=np.float32)
matrix = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=zeros)
start = time.perf_counter()
for row in range(1, rows):
    next_row(queue, (256,), None, matrix, row, width)
queue.finish()
print(time.perf_counter() - start)
