"""Intel's OpenCL front end: run as a program, since the library exits on input that it rejects.

The arguments are the library, the options, the options for clang itself, and the source file. The
SPIR-V goes to the standard output. It imports little, so that it starts quickly.
"""

import ctypes
import os
import resource
import sys

_SIZE_METHOD, _CODE_METHOD = 0, 1  # of the result, in opencl_clang.h of intel/opencl-clang

if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # it aborts on some input too
    library, options, more_options, source = map(os.fsencode, sys.argv[1:])
    with open(source, "rb") as file:
        text = file.read()
    result = ctypes.POINTER(ctypes.POINTER(ctypes.c_void_p))()
    nothing = None, 0, None, None, ctypes.c_size_t(0)  # no headers in memory, and none precompiled
    compile = ctypes.CDLL(os.fsdecode(library), os.RTLD_LAZY).Compile
    if compile(text, *nothing, options, more_options, b"300", ctypes.byref(result)):
        sys.exit(1)
    method = ctypes.CFUNCTYPE(ctypes.c_size_t, ctypes.c_void_p)
    size, code = (method(result[0][each])(result) for each in (_SIZE_METHOD, _CODE_METHOD))
    sys.stdout.buffer.write(ctypes.string_at(code, size))
    sys.stdout.flush()
    os._exit(0)
