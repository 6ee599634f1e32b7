"""The device lister: prints what drivers answer about their devices, as JSON.

It runs as a program, since a driver may crash. It imports nothing of urtrace's, whose packages
would load the system's libstdc++ before a driver can load its own.
"""

import ctypes
import json
import os
import sys
from collections.abc import Iterator
from ctypes import byref, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any

_PLATFORM_NAME, _CUDA_NAME_BYTES = 0x0902, 256
Listed = Iterator[dict[str, object]]


def opencl_devices(loader: ctypes.CDLL, device_type: int, *queries: int) -> Listed:
    """An answer is in hexadecimal digits, and is empty if the device refuses the query."""
    for platform in handles_of(loader.clGetPlatformIDs):
        name = answer_of(loader.clGetPlatformInfo, platform, _PLATFORM_NAME).decode(
            errors="replace"
        )
        for device in handles_of(loader.clGetDeviceIDs, platform, c_uint64(device_type)):
            answers = {q: answer_of(loader.clGetDeviceInfo, device, q).hex() for q in queries}
            yield {"platform": name, "answers": answers}


def cuda_devices(cuda: ctypes.CDLL, *attributes: int) -> Listed:
    count, device, value = c_int(), c_int(), c_int()
    name = ctypes.create_string_buffer(_CUDA_NAME_BYTES)
    if cuda.cuInit(0) or cuda.cuDeviceGetCount(byref(count)):
        return
    for number in range(count.value):
        cuda.cuDeviceGet(byref(device), number)
        cuda.cuDeviceGetName(name, len(name) - 1, device)
        values = {
            each: 0 if cuda.cuDeviceGetAttribute(byref(value), each, device) else value.value
            for each in attributes
        }
        yield {"name": name.value.decode(errors="replace").strip(), "attributes": values}


def handles_of(function: Any, *arguments: object) -> list[c_void_p]:
    count = c_uint32()
    if function(*arguments, 0, None, byref(count)):
        return []
    handles = (c_void_p * count.value)()
    function(*arguments, count, handles, None)
    return [c_void_p(handle) for handle in handles if handle]


def answer_of(function: Any, handle: c_void_p, query: int) -> bytes:
    size = c_size_t()
    if function(handle, query, c_size_t(0), None, byref(size)):
        return b""
    answer = ctypes.create_string_buffer(size.value)
    return b"" if function(handle, query, size, answer, None) else answer.raw


def main(api: str, path: str, *numbers: str) -> None:
    """A library that does not load has no devices."""
    with os.fdopen(os.dup(1), "w") as output:
        os.dup2(2, 1)  # some drivers print
        try:
            library = ctypes.CDLL(path)
        except OSError:
            output.write("[]")
        else:
            devices = cuda_devices if api == "cuda" else opencl_devices
            json.dump([*devices(library, *map(int, numbers))], output)


if __name__ == "__main__":
    main(*sys.argv[1:])
