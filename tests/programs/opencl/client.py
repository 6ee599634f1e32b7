"""A pyopencl program that forgets a dependency if it is given "bug"."""

import sys

import numpy as np
import pyopencl as cl

SOURCE = "kernel void twice(global int *data) {\n  data[get_global_id(0)] *= 2;\n}"


def main(bug):
    context = cl.create_some_context(interactive=False)
    compute, transfer = cl.CommandQueue(context), cl.CommandQueue(context)
    data = np.arange(256, dtype=np.int32)
    buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=data)
    done = cl.Program(context, SOURCE).build().twice(compute, data.shape, None, buffer)
    compute.flush()
    cl.enqueue_copy(transfer, data, buffer, wait_for=[] if bug else [done])  # data-race
    compute.finish()
    return data[3]


if __name__ == "__main__":
    print(main(sys.argv[1] == "bug"))
