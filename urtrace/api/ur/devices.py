"""The device lister: prints a runtime's devices. It runs as a program, since it loads drivers.

It imports nothing of urtrace's, whose packages would load the system's libstdc++ before the
runtime can load its own.
"""

import ctypes
import json
import sys
from collections.abc import Iterator
from typing import Any

_NAME_BYTES = 256


def device_names(
    loader: str,
    offsets: dict[str, int],
    has_adapters: int,
    takes_list: int,
    every_type: int,
    name_query: int,
) -> Iterator[bytes]:
    """`offsets` are for a built-in loader. The numbers come from `Header.listing_facts`."""
    loaded = ctypes.CDLL(loader)
    base = ctypes.c_size_t.from_address(loaded._handle).value  # the first field of a link_map
    built_in = {name: ctypes.CFUNCTYPE(ctypes.c_int)(base + at) for name, at in offsets.items()}
    library: Any = built_in or loaded

    def listed(function: str, *arguments: Any) -> list[ctypes.c_void_p]:
        count = ctypes.c_uint32()
        library[function](*arguments, 0, None, ctypes.byref(count))
        handles = (ctypes.c_void_p * count.value)()
        library[function](*arguments, count, handles, None)
        return [ctypes.c_void_p(handle) for handle in handles if handle]

    sources: list[tuple[Any, ...]] = [()]
    if has_adapters:
        library["urLoaderInit"](0, None)
        sources = [(ctypes.byref(a), 1) if takes_list else (a,) for a in listed("urAdapterGet")]
    else:
        library["urInit"](0)
    for source in sources:
        for platform in listed("urPlatformGet", *source):
            for device in listed("urDeviceGet", platform, every_type):
                name = ctypes.create_string_buffer(_NAME_BYTES)
                size = ctypes.c_size_t(_NAME_BYTES - 1)
                library["urDeviceGetInfo"](device, name_query, size, name, None)
                yield name.value.strip() or b"unnamed"


if __name__ == "__main__":
    for device_name in device_names(sys.argv[1], *map(json.loads, sys.argv[2:])):
        sys.stdout.buffer.write(device_name + b"\n")
