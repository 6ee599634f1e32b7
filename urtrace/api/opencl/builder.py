"""The kernel builder: builds SPIR-V for a CPU driver, as it is asked on its standard input.

It runs as a program, since the driver's compiler may crash on an instrumented kernel. Like the
device lister, it loads no package that could bring the system's libstdc++ with it.
"""

import contextlib
import ctypes
import os
import pickle
import resource
import sys
from ctypes import byref, c_size_t, c_uint64, c_void_p
from functools import partial

from urtrace.api.opencl.lister import answer_of, handles_of

_PLATFORM_NAME, _CPU, _BINARY_SIZES, _BINARIES = 0x0902, 2, 0x1165, 0x1166
_DEVICES, _BUILD_LOG = 0x1163, 0x1183
_NOT_VECTORIZED = b"was not vectorized"  # in the build log of Intel's driver


def _loaded(path: str, libraries: list[str]) -> ctypes.CDLL:
    """The program may have found what a library needs by a search path of its own. So each that is
    missing here is taken from the program's `libraries`."""
    while True:
        try:
            return ctypes.CDLL(path)
        except OSError as error:
            missing = str(error).partition(":")[0]
            found = next(each for each in libraries if os.path.basename(each).startswith(missing))
            libraries.remove(found)
            _loaded(found, libraries)


def _context(loader: ctypes.CDLL, platform_name: bytes) -> c_void_p:
    loader.clCreateContext.restype = c_void_p
    for platform in handles_of(loader.clGetPlatformIDs):
        if answer_of(loader.clGetPlatformInfo, platform, _PLATFORM_NAME).startswith(platform_name):
            for device in handles_of(loader.clGetDeviceIDs, platform, c_uint64(_CPU)):
                return c_void_p(loader.clCreateContext(None, 1, byref(device), None, None, None))
    return c_void_p()


def _build(
    loader: ctypes.CDLL, context: c_void_p, code: bytes, options: bytes
) -> tuple[bytes, bool]:
    """The binary, which is empty if the driver refuses the code, and whether its vectorizer has
    given up. PoCL compiles only once it is asked for the binary."""
    loader.clCreateProgramWithIL.restype = c_void_p
    program = c_void_p(loader.clCreateProgramWithIL(context, code, c_size_t(len(code)), None))
    if not program:
        return b"", False
    is_built = not loader.clBuildProgram(program, 0, None, options, None, None)
    sizes = answer_of(loader.clGetProgramInfo, program, _BINARY_SIZES) if is_built else b""
    binary = ctypes.create_string_buffer(int.from_bytes(sizes, sys.byteorder))
    place = c_void_p(ctypes.addressof(binary))
    is_read = is_built and not loader.clGetProgramInfo(
        program, _BINARIES, c_size_t(ctypes.sizeof(place)), byref(place), None
    )
    device = int.from_bytes(answer_of(loader.clGetProgramInfo, program, _DEVICES), sys.byteorder)
    log = answer_of(partial(loader.clGetProgramBuildInfo, program), c_void_p(device), _BUILD_LOG)
    loader.clReleaseProgram(program)
    return binary.raw if is_read else b"", _NOT_VECTORIZED in log


def main(platform_name: str, path: str, driver: str, *libraries: str) -> None:
    """It first says whether it has found the device, and then answers each code and options."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with os.fdopen(os.dup(1), "wb") as output:
        os.dup2(2, 1)  # some drivers print
        loader = _loaded(path, [*libraries])
        _loaded(driver, [*libraries])
        context = _context(loader, platform_name.encode())
        answer: bool | tuple[bytes, bool] = bool(context)
        with contextlib.suppress(EOFError):
            while True:
                pickle.dump(answer, output)
                output.flush()
                answer = _build(loader, context, *pickle.load(sys.stdin.buffer))
    os._exit(0)  # a driver may take long to unload


if __name__ == "__main__":
    main(*sys.argv[1:])
