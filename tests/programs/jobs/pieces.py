"""An allocator in Python hands out two pieces. With an argument, a copy overruns the first."""

import sys

import dpctl.memory

from urtrace import pieces

block = dpctl.memory.MemoryUSMDevice(1024)
start = block.__sycl_usm_array_interface__["data"][0]
pieces.alloc(start, 256)  # the first
pieces.alloc(start + 256, 256)
block.copy_from_host(bytes(256 + len(sys.argv[1:])))  # the copy
pieces.free(start)
