"""Libraries: what a loaded library is, by its file name."""

import os
import re
from enum import Enum
from functools import lru_cache

from urtrace.api.registry import ADAPTER_PREFIXES, LIBRARY_PREFIXES
from urtrace.trace.records import Module


class Library(Enum):
    """Each value matches the start of a file name. The first match counts."""

    SHIM = r"liburtrace\."
    ADAPTER = "|".join(ADAPTER_PREFIXES)  # or the loader of an API that has adapters
    LOADER = "|".join(LIBRARY_PREFIXES)
    CPU_DRIVER = "libintelocl|libpocl"
    SYCL = "libsycl"
    LIBC = r"libc[.-]"
    STARTS_THREADS = r"libpthread|libstdc\+\+|lib[at]san"
    GLUE = r"libDPCTLSyclInterface\.|libffi[\w-]*\.so|ld-linux"
    INTERPRETER = r"(?:lib)?python[\d.]*[dt]?(?:\.so[\d.]*)?$"
    ONEMKL = "libmkl_sycl|libonemkl|libonemath"
    USES_DEVICE = "libdnnl|libonedal|libccl|libnccl|libmpi"
    OTHER = ""


# These stand between a call's caller and the driver.
FORWARDERS = {Library.SHIM, Library.ADAPTER, Library.LOADER}
SYSTEM = {Library.LIBC, Library.STARTS_THREADS}
# These may use the device's memory without any command that the shim sees.
DEVICE_LIBRARIES = {Library.ONEMKL, Library.USES_DEVICE}
_RUNTIME = {*FORWARDERS, *SYSTEM, Library.SYCL, Library.GLUE, Library.INTERPRETER}


@lru_cache(maxsize=4096)
def library_of(name: str) -> Library:
    return next(each for each in Library if re.match(each.value, name))


def is_runtime_library(name: str) -> bool:
    """Whether its frames are never the program's own."""
    return library_of(name) in _RUNTIME


def name_of(module: Module) -> str:
    return os.fsdecode(os.path.basename(module.path))
