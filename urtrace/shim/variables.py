"""Variables: a shim's path, as each loader takes it from the environment."""

import os
from pathlib import Path

from urtrace.api.opencl.discover import LAYERS
from urtrace.shim.cache import LIBRARY, temporary_folder
from urtrace.terminal.errors import InputError


def without_colon(shim: Path) -> Path:
    """A path to it that serves for this run, since a colon separates OpenCL's layers."""
    if ":" not in str(shim):
        return shim
    (link := temporary_folder() / LIBRARY).symlink_to(shim)
    return link


def force_load_entry(library: Path) -> str:
    """The loader silently ignores a list in which `:` or `;` stands unquoted."""
    return f"'{library}'" if set(str(library)) & set(":;") else str(library)


def layers_with(library: Path) -> str:
    """The last layer is the nearest to the program, and so sees its calls as it made them."""
    if ":" in str(library):
        raise InputError(
            f"OpenCL's loader cannot take a path with a colon, such as {library}. "
            "Set URTRACE_CACHE to another folder."
        )
    others = os.environ.get(LAYERS, "").split(":")
    kept = [each for each in others if each and Path(each).name != LIBRARY]
    return ":".join([*kept, str(library)])
