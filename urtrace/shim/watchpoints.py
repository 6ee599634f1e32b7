"""The watchpoint test: a program of its own, since a container may kill one that asks for any.

It asks for a hardware watchpoint as native/host/watchpoints.c does, and prints any failure.
"""

import ctypes
import os
import re
import struct
import sys

_PERF_EVENT_OPEN, _BREAKPOINT, _ON_WRITES, _ATTRIBUTES_SIZE = 298, 5, 2, 128
# Disabled, inherited, and without the kernel or a hypervisor; and for threads only, removed on
# exec, with a SIGTRAP.
_FLAGS = 0b1100011 | 0b111 << 35

if __name__ == "__main__":
    if [*map(int, re.findall(r"\d+", os.uname().release)[:2])] < [5, 19]:
        sys.exit("they need Linux 5.19")
    word = ctypes.c_uint64()
    fields = _BREAKPOINT, _ATTRIBUTES_SIZE, 1, _FLAGS, _ON_WRITES, ctypes.addressof(word), 8
    attributes = struct.pack("II8xQ16xQ4xIQQ", *fields).ljust(_ATTRIBUTES_SIZE, b"\0")
    arguments = map(ctypes.c_long, (0, -1, -1, 0))  # this thread, on any processor, in no group
    if ctypes.CDLL(None, use_errno=True).syscall(_PERF_EVENT_OPEN, attributes, *arguments) < 0:
        sys.exit(os.strerror(ctypes.get_errno()))
