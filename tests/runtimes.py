"""Where the tests' programs, runtimes and drivers are, and the variables that select each."""

import os
import platform
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
CONSTRAINTS = ROOT / "tools" / "constraints.txt"
PROGRAMS = ROOT / "tests" / "programs"
RUNTIMES = ROOT / "build" / "runtimes"  # filled by tools/install-runtimes
LEVEL_ZERO = RUNTIMES / "level-zero"
APP = PROGRAMS / "jobs" / "app.c"
NEWEST = "2026.2.1"
RELEASES = ["2025.0.5", "2025.1.1", "2025.2.2", "2025.3.3", "2026.0.0", "2026.1.2", NEWEST]
PYTHONS = ["3.10", "3.11", "3.12", "3.13", "3.14", "3.15"]
OPENCL_HEADERS = [f"opencl {release}" for release in (RELEASES[0], NEWEST)]


def require(path):
    """Skips the test if the path is missing. In CI on x86-64, the test fails instead."""
    if path.exists():
        return path
    if os.environ.get("CI") and platform.machine() == "x86_64":
        pytest.fail(f"CI must have {path}")
    pytest.skip(f"needs {path}: see docs/contributing/development.md")


def prefix_of(release):
    prefix = Path(sys.prefix) if release == NEWEST else RUNTIMES / release
    require(prefix / "lib" / ("libsycl.so.7" if release == "2024.2.1" else "libur_loader.so.0"))
    return prefix


def cpu_device(prefix):
    """The variables that give a program this runtime and a CPU device.

    Each release uses the newest CPU driver, but the SYCL compiler's prefix has its own.
    """
    has_own = (prefix / "lib" / "libintelocl.so").exists()
    libraries = (prefix if has_own else prefix_of(NEWEST)) / "lib"
    return {
        "OCL_ICD_FILENAMES": str(libraries / "libintelocl.so"),
        "LD_LIBRARY_PATH": f"{prefix}/lib:{libraries}",
        # This keeps the system's drivers out. The compiler's loader reads its own list.
        **(
            {} if prefix.name == "dpcpp" else {"OCL_ICD_VENDORS": str(libraries / "libintelocl.so")}
        ),
    }


def opencl_driver(name):
    """The variables that give a program this driver alone, and urtrace a compiler for source."""
    libraries = (prefix_of(NEWEST) if name == "intel" else require(RUNTIMES / "pocl")) / "lib"
    driver = libraries / ("libintelocl.so" if name == "intel" else "libpocl.so")
    return {
        "OCL_ICD_FILENAMES": driver,  # for the loader of Khronos
        "OCL_ICD_VENDORS": driver,  # for ocl-icd
        "LD_LIBRARY_PATH": libraries,
        "PATH": f"{os.environ['PATH']}:{require(RUNTIMES / 'dpcpp')}/bin/compiler",
    }


def compilers_for_gpus():
    """The environment in which the SYCL compiler finds ocloc, and the CPU's driver."""
    return os.environ | {
        "PATH": f"{os.environ['PATH']}:{LEVEL_ZERO}/usr/bin",
        "LD_LIBRARY_PATH": f"{LEVEL_ZERO}/usr/lib/x86_64-linux-gnu",
        "OCL_ICD_FILENAMES": str(RUNTIMES / "dpcpp/lib/intel-ocl-cpu/libintelocl.so"),
    }
