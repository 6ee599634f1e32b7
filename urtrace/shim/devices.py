"""Print the names of a runtime's devices. Run as a program, because it loads the drivers."""

import ctypes
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from urtrace.api.header import Header
from urtrace.shim.cache import find_compiler

_NAME_BYTES = 256


def device_names(loader: Path, header: Header) -> Iterator[bytes]:
    library = ctypes.CDLL(str(loader))
    functions = header.declarations.functions

    def listed(function: str, *arguments: Any) -> list[ctypes.c_void_p]:
        count = ctypes.c_uint32()
        library[function](*arguments, 0, None, ctypes.byref(count))
        handles = (ctypes.c_void_p * count.value)()
        library[function](*arguments, count, handles, None)
        return [ctypes.c_void_p(handle) for handle in handles if handle]

    sources: list[tuple[Any, ...]] = [()]
    if "urAdapterGet" in functions:
        library["urLoaderInit"](0, None)
        takes_list = functions["urPlatformGet"][0].stars
        sources = [(ctypes.byref(a), 1) if takes_list else (a,) for a in listed("urAdapterGet")]
    else:
        library["urInit"](0)
    every_type = header.constants("ur_device_type_t")["UR_DEVICE_TYPE_ALL"]
    name_query = header.constants("ur_device_info_t")["UR_DEVICE_INFO_NAME"]
    for source in sources:
        for platform in listed("urPlatformGet", *source):
            for device in listed("urDeviceGet", platform, every_type):
                name = ctypes.create_string_buffer(_NAME_BYTES)
                size = ctypes.c_size_t(_NAME_BYTES - 1)
                library["urDeviceGetInfo"](device, name_query, size, name, None)
                yield name.value.strip() or b"unnamed"


if __name__ == "__main__":
    loader_path, header_path = map(Path, sys.argv[1:])
    for device_name in device_names(loader_path, Header(header_path, find_compiler())):
        sys.stdout.buffer.write(device_name + b"\n")
