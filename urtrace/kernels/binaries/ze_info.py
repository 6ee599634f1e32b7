"""The `.ze_info` of a zebin: what a kernel with no code to read does with its arguments."""

import re
from collections import defaultdict
from typing import NamedTuple

import msgspec
import yaml

_MAX_BYTES = 1 << 18  # of one kernel's entry
_END = re.compile(rb"\n(?:  -|\S)|\Z")


class KernelMetadata(NamedTuple):
    """The arguments that the compiler has kept, by their index."""

    pointers: dict[int, bool]  # whether each is declared write-only
    values: dict[int, list[range]]  # the bytes of each that are used


class _Argument(msgspec.Struct):
    arg_type: str
    size: int = 0
    arg_index: int = -1
    source_offset: int = 0
    access_type: str = ""


class _Kernel(msgspec.Struct):
    payload_arguments: list[_Argument] = []


def metadata_of(ze_info: bytes, name: bytes) -> KernelMetadata | None:
    """Only the kernel's own entry is parsed, since a library's module has thousands."""
    kernels = ze_info.partition(b"\nkernels_misc_info:")[0]
    if not (first := re.search(rb"\n  - name: +'?%s'?(?=\n)" % re.escape(name), kernels)):
        return None
    end = _END.search(kernels, first.end(), first.end() + _MAX_BYTES)
    try:
        if not end or end.start() == first.end() + _MAX_BYTES:
            return None
        entry = yaml.safe_load(kernels[first.start() : end.start()])
        (kernel,) = msgspec.convert(entry, tuple[_Kernel])
    except (yaml.YAMLError, msgspec.ValidationError, RecursionError, ValueError):
        return None
    metadata = KernelMetadata({}, defaultdict(list))
    for each in kernel.payload_arguments:
        if each.arg_type == "arg_bypointer":
            metadata.pointers[each.arg_index] = each.access_type == "writeonly"
        elif each.arg_type == "arg_byvalue":
            used = range(each.source_offset, each.source_offset + each.size)
            metadata.values[each.arg_index].append(used)
    return metadata
