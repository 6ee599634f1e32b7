"""The probe of a built-in loader: starts it, or prints its tables. It runs as a program.

It imports nothing of urtrace's, whose packages would load the system's libstdc++ before the
runtime can load its own.
"""

import ctypes
import json
import sys

_GET_PLATFORMS = "_ZN4sycl3_V18platform13get_platformsEv"
_MAX_SLOTS = 512
_NO_SUCH_FLAGS = 1 << 31
_FUNCTION = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_uint32, ctypes.c_void_p)


def tables_of(
    sycl: ctypes.CDLL, version: int, refusal: int, offsets: dict[str, int]
) -> dict[str, list[int]]:
    """The offset of each function in each getter's table. A loader that has no adapter yet fills
    the tables with its own. Empty unless urLoaderInit answers bad flags with `refusal`."""
    base = ctypes.c_size_t.from_address(sycl._handle).value  # the first field of a link_map
    if _FUNCTION(base + offsets["urLoaderInit"])(_NO_SUCH_FLAGS, None) != refusal:
        return {}
    tables = {}
    for getter in sorted(name for name in offsets if name.startswith("urGet")):
        table = (ctypes.c_size_t * _MAX_SLOTS)()
        _FUNCTION(base + offsets[getter])(version, table)
        size = max((slot + 1 for slot in range(_MAX_SLOTS) if table[slot]), default=0)
        tables[getter] = [table[slot] and table[slot] - base for slot in range(size)]
    return tables


if __name__ == "__main__":
    library = ctypes.CDLL(sys.argv[1])
    if sys.argv[2:]:
        print(f"\n{json.dumps(tables_of(library, *map(json.loads, sys.argv[2:])))}")
    else:
        library[_GET_PLATFORMS]((ctypes.c_void_p * 3)())  # the vector that it returns
