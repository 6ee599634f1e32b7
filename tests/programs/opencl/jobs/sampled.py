"""Programs for the default profile's checks of kernels. Usage: sampled.py NAME [NUMBER...]"""

import hashlib
import os
import sys

import numpy as np
import pyopencl as cl

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
SIZE, GROUP = 256, 64


def kernel(parameters, *lines):
    """Its first statement is on line 2, and `i` is the work-item's id."""
    head = f"kernel void k({parameters}) {{ int i = get_global_id(0), l = get_local_id(0);"
    return cl.Kernel(
        cl.Program(context, "\n".join([head, *lines, "}"])).build(
            os.environ.get("OPTIONS", ""), cache_dir=False
        ),
        "k",
    )


def buffer(values):
    return cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)


def counting(count=SIZE, dtype=np.int32):
    return buffer(np.arange(count, dtype=dtype))


def show(memory):
    cl.enqueue_copy(queue, values := np.empty(memory.size, np.uint8), memory)
    print(hashlib.sha256(values).hexdigest(), flush=True)


def overrun_by_argument(late):
    """No analysis of the range can follow this index."""
    k = kernel(
        "global float *out, global float *in, int more",
        "out[i] = in[popcount(i) == 8 ? i + more : i] * 1.1f;",
    )
    out, given = counting(dtype=np.float32), counting(dtype=np.float32)
    for number in range(1, 201):
        k(queue, (SIZE,), None, out, given, np.int32(number == late))


def overrun_by_data(late, element):
    k = kernel(
        f"global {element} *out, global {element} *in, global int *index",
        "out[i] = in[index[i]] * 3;",
    )
    out, given, index = counting(), counting(), counting()
    for number in range(1, 201):
        cl.enqueue_copy(queue, index, np.int32([SIZE - (number != late)]), dst_offset=400)
        k(queue, (SIZE,), None, out, given, index)


def overrun_by_group_copy(late):
    k = kernel(
        "global int *out, global int *in, int more",
        "local int t[64]; event_t e = async_work_group_strided_copy(t, in + more + 3, 64, 4, 0);",
        "wait_group_events(1, &e); out[i] = t[l];",
    )
    out, given = counting(), counting()
    for number in range(1, 201):
        k(queue, (SIZE,), (GROUP,), out, given, np.int32(number == late))


def race_in_one_launch(number):
    k = kernel("global int *out, int shift", "out[i >> shift] = i;")
    out = counting(1 << 13)
    for each in range(1, 201):
        k(queue, (1 << 13,), (GROUP,), out, np.int32(each == number))


def race_in_one_group(group):
    k = kernel(
        "global int *out, int racy",
        "local int shared; if (l == 0 || get_group_id(0) == racy) shared = l;",
        "barrier(CLK_LOCAL_MEM_FENCE); out[i] = shared;",
    )
    groups = 1 << 14
    k(queue, (groups * GROUP,), (GROUP,), counting(groups * GROUP), np.int32(group % groups))


def race_through_an_alias(is_part):
    """The kernel never writes through `in`, but that is the memory of `out`."""
    k = kernel("global int *out, global int *in", "out[i] = in[i + 1] + 1;")
    out = counting(2 * SIZE)
    k(queue, (SIZE,), (GROUP,), out.get_sub_region(0, 8 * SIZE) if is_part else out, out)


def results():
    """A dry run that left a trace, or an instrumented kernel in its place, would change these."""
    floats = "global float *out, global int *index"
    kernels = [
        kernel(floats, "for (int n = 0; n < 9; n++) out[i] = out[i] * 0.999f + sin(i / 7.f + n);"),
        kernel(floats, "out[index[i]] = out[index[i]] / 1.001f + exp(-out[index[i]]) * 0.3f;"),
        kernel(
            floats,
            f"local float shared[{GROUP}]; shared[l] = out[i] * 0.7f;",
            "barrier(CLK_LOCAL_MEM_FENCE);",
            f"out[i] = shared[{GROUP - 1} - l] * 1.3f + shared[l / 2] * 0.1f;",
        ),
        kernel("global int *out, global int *index", "atomic_add(&out[index[i] % 7], i);"),
        kernel(floats, 'if (i == 5) printf("once\\n"); out[i] += 0.1f;'),
    ]
    for each in kernels:
        for count in (SIZE, 1 << 18):
            out, index = counting(count, np.float32), counting(count)
            for _ in range(5):
                each(queue, (count,), (GROUP,), out, index)
            show(out)


def launches(count):
    k, out = kernel("global int *out", "out[i] += i;"), counting(1 << 13)
    for _ in range(count):
        k(queue, (1 << 13,), (GROUP,), out)
    show(out)


if __name__ == "__main__":
    globals()[sys.argv[1]](*(word if word.isalpha() else int(word) for word in sys.argv[2:]))
    queue.finish()
