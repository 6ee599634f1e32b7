"""Keeps buffers in Python's objects until the exit. With an argument, it loses two more."""

import ctypes
import sys
from ctypes import byref, c_size_t, c_ulong, c_void_p

cl = ctypes.CDLL("libOpenCL.so.1")
cl.clCreateContext.restype = cl.clCreateBuffer.restype = c_void_p
platform, device = c_void_p(), c_void_p()
cl.clGetPlatformIDs(1, byref(platform), None)
cl.clGetDeviceIDs(platform, c_ulong(1), 1, byref(device), None)
CONTEXT = c_void_p(cl.clCreateContext(None, 1, byref(device), None, None, None))


def buffer(size):
    return cl.clCreateBuffer(CONTEXT, c_ulong(0), c_size_t(size), None, None)


class Cache:
    def __init__(self):
        self.by_size = {1: [buffer(1)]}
        self.table = (c_void_p * 20)(*[None] * 19, buffer(2))


cache = Cache()
if sys.argv[1:]:
    buffer(100)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(c_void_p(buffer(200))))
