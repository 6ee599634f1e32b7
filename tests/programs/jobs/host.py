"""Leaks from many kinds of Python frame, through the given loader. A comment gives each size."""

import asyncio
import ctypes
import sys
import threading
from ctypes import byref, c_size_t, c_void_p

ur, ur_with_gil = ctypes.CDLL(sys.argv[1]), ctypes.PyDLL(sys.argv[1])
adapter, platform, device, context, memory = (c_void_p() for _ in range(5))
ur.urLoaderInit(0, None)
ur.urAdapterGet(1, byref(adapter), None)
ur.urPlatformGet(adapter, 1, byref(platform), None)
ur.urDeviceGet(platform, 2, 1, byref(device), None)
ur.urContextCreate(1, byref(device), None, byref(context))


def of(size):
    return context, None, None, c_size_t(size), byref(memory)


def größe():
    ur.urUSMHostAlloc(*of(2))  # 2


def 生成():
    yield ur.urUSMHostAlloc(*of(3))  # 3


async def coroutine():
    await asyncio.sleep(0)
    ur.urUSMHostAlloc(*of(4))  # 4


class Made:
    def __init__(self, size):
        if size:
            ur_with_gil.urUSMHostAlloc(*of(size))  # 5


def in_thread():
    ur.urUSMHostAlloc(*of(6))  # 6


ur.urUSMHostAlloc(*of(1))  # 1
größe()
list(生成())
asyncio.run(coroutine())
for size in [0] * 5000 + [5]:  # by now the interpreter calls __init__ through a frame of its own
    Made(size)
thread = threading.Thread(target=in_thread)
thread.start()
thread.join()

# A native thread makes a call while this one holds the GIL and waits for it.
libc, native = ctypes.PyDLL(None), c_void_p()
libc.pthread_create(byref(native), None, ur.urContextRelease, context)
libc.pthread_join(native, None)
ur.urAdapterRelease(adapter)
