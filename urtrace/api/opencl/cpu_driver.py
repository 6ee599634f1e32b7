"""The CPU driver that pip has installed, which no loader finds by itself."""

import hashlib
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from urtrace.api.support import Offer
from urtrace.files import outputs
from urtrace.files.paths import start_of, temporary_folder
from urtrace.files.programs import libraries_of, missing_libraries, output_of, programs_in
from urtrace.terminal.installing import install_command

_LOADER, _DRIVER = "libOpenCL", "libintelocl.so"
_DRIVER_VARIABLES = "OCL_ICD_VENDORS", "OCL_ICD_FILENAMES", "OPENCL_VENDOR_PATH"
_VENDORS, _SEARCH_PATH = "etc/OpenCL/vendors", "LD_LIBRARY_PATH"
_FOR_CPUS = ("libintelocl", "libpocl")


def offer_for(
    command: Sequence[str], runtimes: Sequence[Path], must_be_cpu: bool, cache: Path | None = None
) -> Offer:
    """The driver is offered only to a command that would otherwise find none. `runtimes` are the
    folders of the libraries of those that the command uses. `cache` may keep a small file."""
    if any(map(os.environ.get, _DRIVER_VARIABLES)):
        return Offer()
    own, programs = Path(sys.prefix, "lib").resolve(), list(programs_in(command))
    loaders = [each for program in programs for each in libraries_of(program, _LOADER)]
    prefixes = [each.parent for each in (*runtimes, *(e.parent for e in (*loaders, *programs)))]
    drivers = list(_listed_drivers(prefixes))
    if any(not must_be_cpu or each.name.startswith(_FOR_CPUS) for each in drivers):
        return Offer()
    driver = next((e / _DRIVER for e in (*runtimes, own) if os.path.exists(e / _DRIVER)), None)
    if not driver:
        kind = "driver for the CPU" if must_be_cpu else "driver"
        return Offer(cure=f"no OpenCL {kind} is installed. Run `{install_command('cpu')}`")
    variables = {_DRIVER_VARIABLES[0]: str(_folder_that_lists(driver, cache))}
    lacks = {name for program in programs for name in missing_libraries(program)}
    needs_loader = not loaders and set(runtimes) <= {own} and not _has_loader()
    if needs_loader or any((driver.parent / name).exists() for name in lacks):
        folders = os.environ.get(_SEARCH_PATH), str(driver.parent)
        variables[_SEARCH_PATH] = ":".join(filter(None, folders))
    return Offer(variables, driver)


def _folder_that_lists(driver: Path, cache: Path | None) -> Path:
    """Every loader takes such a folder. Some take a library's name too, and then list it twice."""
    name = f"vendors-{hashlib.sha256(bytes(driver)).hexdigest()[:8]}"
    folder = cache if cache and os.access(cache, os.W_OK) else temporary_folder()
    listing = folder / name / "cpu.icd"
    if not listing.exists():
        outputs.write(listing, bytes(driver) + b"\n")
    return listing.parent


def _listed_drivers(prefixes: Sequence[Path]) -> Iterator[Path]:
    """Those of the system, of conda's loaders and of pyopencl's. pip's own list is of no use, since
    it names a folder that does not exist."""
    conda = map(Path, filter(None, [os.environ.get("CONDA_PREFIX")]))
    for prefix in dict.fromkeys((Path("/"), *conda, *prefixes)):
        patterns = f"{_VENDORS}/*.icd", "lib/python3*/site-packages/pyopencl/.libs/*.icd"
        for listing in (each for pattern in patterns for each in prefix.glob(pattern)):
            name = os.fsdecode(start_of(listing, 4096).strip())
            if name and (not os.path.isabs(name) or os.path.exists(name)):
                yield Path(name)


def _has_loader() -> bool:
    folders = filter(None, os.environ.get(_SEARCH_PATH, "").split(":"))
    is_named = any(os.path.exists(f"{each}/{_LOADER}.so.1") for each in folders)
    return is_named or f"{_LOADER}.so" in output_of("/sbin/ldconfig", "-p")
