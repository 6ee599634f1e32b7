"""The trial: a small OpenCL program, which `urtrace doctor` runs under urtrace.

Its kernel has what real ones have, and a compiler may fail on: a struct, a call, vectors, local
memory, a barrier, an atomic and math. It prints its device's name, and fails if its sum is wrong.
"""

import ctypes
import sys
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

from urtrace.api.opencl.lister import answer_of, handles_of

_CPU, _ANY, _DEVICE_NAME, _COPY_HOST = 2, 0xFFFFFFFF, 0x102B, 1 << 5
_ITEMS, _GROUP = 64, 16
_SOURCE = b"""
typedef struct { int total; int values[64]; } Sums;
__constant int weights[2] = {1, 1};
int mirrored(__local const int *tile, int at) { return tile[15 - at] * weights[at & 1]; }
__kernel void trial(__global Sums *sums) {
  __local int tile[16];
  int at = get_local_id(0);
  float4 parts = (float4)(vload4(0, sums->values).x);
  tile[at] = (int)fmax(parts.y, 1.0f);
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_add(&sums->total, mirrored(tile, at));
}"""


def main(path: str) -> None:
    cl = ctypes.CDLL(path)
    platforms = handles_of(cl.clGetPlatformIDs)
    found = (handles_of(cl.clGetDeviceIDs, e, c_uint64(t)) for t in (_CPU, _ANY) for e in platforms)
    device, made = next(filter(None, found))[0], []

    def create(noun: str, ending: str, *arguments: Any) -> c_void_p:
        function = cl[f"clCreate{noun}{ending}"]
        function.restype = c_void_p
        made.append((noun.replace("Buffer", "MemObject"), c_void_p(function(*arguments, None))))
        return made[-1][1]

    sums = (c_int * (1 + _ITEMS))()
    size, items, group = map(c_size_t, (ctypes.sizeof(sums), _ITEMS, _GROUP))
    context = create("Context", "", None, 1, byref(device), None, None)
    queue = create("CommandQueue", "", context, device, c_uint64())
    program = create("Program", "WithSource", context, 1, byref(c_char_p(_SOURCE)), None)
    cl.clBuildProgram(program, 0, None, b"", None, None)
    kernel = create("Kernel", "", program, b"trial")
    buffer = create("Buffer", "", context, c_uint64(_COPY_HOST), size, sums)
    cl.clSetKernelArg(kernel, 0, c_size_t(ctypes.sizeof(buffer)), byref(buffer))
    cl.clEnqueueNDRangeKernel(queue, kernel, 1, None, byref(items), byref(group), 0, None, None)
    cl.clEnqueueReadBuffer(queue, buffer, 1, c_size_t(), size, sums, 0, None, None)
    for noun, handle in reversed(made):
        cl[f"clRelease{noun}"](handle)
    print(answer_of(cl.clGetDeviceInfo, device, _DEVICE_NAME).decode(errors="replace").strip("\0 "))
    sys.exit(sums[0] != _ITEMS)


if __name__ == "__main__":
    main(*sys.argv[1:])
