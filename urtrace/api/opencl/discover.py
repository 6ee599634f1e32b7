"""Discovery: finds OpenCL's headers."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from urtrace.terminal.installing import install_command

NO_HEADERS = (
    f"Run `{install_command('cpu')}`, or name the folder that holds CL/cl_icd.h with --headers."
)
# In the order in which they include each other. The last has only the loader's table.
_HEADERS = "cl_version cl_platform cl cl_gl cl_ext cl_ext_intel cl_egl cl_icd"
_PREFIX_VARIABLES = ("VIRTUAL_ENV", "CONDA_PREFIX", "CMPLR_ROOT", "ROCM_PATH")
_PATH_VARIABLES = ("CPATH", "C_INCLUDE_PATH")


def find_headers(*near: Path) -> Path | None:
    """The folder that holds CL/. The search begins in and around the folders of `near`."""
    folders = (each for folder in near for each in (folder, folder.parent, folder / "sycl"))
    for folder in (*folders, *_usual_folders()):
        if os.path.isfile(folder / "CL" / "cl_icd.h"):
            return folder.resolve()
    return None


def header_files(folder: Path) -> list[Path]:
    paths = (folder / "CL" / f"{name}.h" for name in _HEADERS.split())
    return [path for path in paths if path.is_file()]


def _usual_folders() -> Iterator[Path]:
    for name in _PATH_VARIABLES:
        yield from map(Path, filter(None, os.environ.get(name, "").split(":")))
    named = filter(None, map(os.environ.get, _PREFIX_VARIABLES))
    for prefix in (*named, sys.prefix, "/usr/local", "/usr", "/opt/rocm"):
        yield Path(prefix, "include")
