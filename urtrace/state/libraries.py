"""Libraries: what a loaded library is, by its file name."""

import mmap
import os
import re
from enum import Enum
from functools import lru_cache

from urtrace.api.registry import ADAPTER_PREFIXES, LIBRARY_PREFIXES
from urtrace.kernels.binaries import elf
from urtrace.trace.records import Actor, Module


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

# How the file names of each actor's libraries begin. Any other code is the program's. `Library`
# says whose calls are whose. The shim asks whose loads and stores are, and so needs more names:
# code that makes no call may still touch memory.
# fmt: off
ACTOR_LIBRARIES = {
    Actor.SYSTEM: (
        "libc.so", "libm.so", "libpthread.so", "libstdc++.so", "libc++.so", "libgcc_s", "ld-linux",
        "linux-vdso", "libtbb", "libiomp", "libintlc", "libirc.", "libimf.", "libsvml.", "libasan.",
        "libtsan.", "libclang_rt.",
    ),
    Actor.DEVICE: (
        "liburtrace", *LIBRARY_PREFIXES, "libumf.", "libintelocl", "libocl_svml", "libcpu_device",
        "libtask_executor", "libOclCpuBackEnd", "libpocl", "libze_", "libigc", "libigdrcl",
        "libcuda.", "libnvidia-",
    ),
    Actor.LIBRARY: ("libmkl_", "libonemkl", "libonemath", "libdnnl", "libonedal", "libccl."),
    Actor.RUNTIME: ("libsycl.", "libsycl-preview."),
}
# fmt: on
MPI_LIBRARIES = ("libmpi.", "libmpi_", "libmpich")
# Parts of the mangled names of device::has, has_extension, aspect_selector and two queries.
_ASKING = (
    b"6device3hasE",
    b"13has_extension",
    b"15aspect_selector",
    b"7aspectsE",
    b"double_fp_config",
)


@lru_cache(maxsize=4096)
def library_of(name: str) -> Library:
    return next(each for each in Library if re.match(each.value, name))


def is_runtime_library(name: str) -> bool:
    """Whether its frames are never the program's own."""
    return library_of(name) in _RUNTIME


@lru_cache(maxsize=4096)
def name_of(module: Module) -> str:
    return os.fsdecode(os.path.basename(module.path))


def may_ask_for_aspects(module: Module) -> bool:
    """Whether it imports such a function of SYCL. It may, if its file has gone or changed."""
    if not module.is_unchanged():
        return b"/" in module.path
    with open(module.path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        names = data[elf.sections_of(data).get(b".dynstr", slice(0))]
    return b"libsycl" in names and any(name in names for name in _ASKING)
