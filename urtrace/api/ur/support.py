"""UR's entry in the list of APIs. Its loader loads the shim as if that were an adapter."""

import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING

from urtrace.api.support import LIBRARY, ApiSupport, Installation, RunTarget, ShimBuild, ShimPart
from urtrace.api.ur.discover import (
    HEADER_NAMES,
    built_in_loader,
    find_runtime,
    is_built_in,
    names_runtime,
)
from urtrace.files.programs import output_of
from urtrace.terminal.errors import InputError
from urtrace.terminal.installing import install_command

if TYPE_CHECKING:
    from urtrace.api.ur.header import Header

_ADAPTER_VARIABLE = "URTRACE_ADAPTER"
_PRIVATE_LOADER = "libur_private_loader.so"
_DEVICE_SECONDS = 60
# Level Zero's adapters are loaded even with no GPU, so for those it takes a driver.
_BESIDE_OPENCL = rb"/(libze_(?!loader|valid|trac)|libur_adapter_(?!opencl|level_zero))[^/\n]*"


class UrSupport(ApiSupport):
    name, title = "ur", "Unified Runtime"
    variable, separator = "UR_ADAPTERS_FORCE_LOAD", ","
    header_names = tuple(sorted(HEADER_NAMES, key=len))
    library_prefix = "libur_"
    running_marks = (rb" r-xp .*/libur_adapter_",)  # a debugger maps one too, but not as code
    backend = "opencl"
    selecting_played = MappingProxyType({"ONEAPI_DEVICE_SELECTOR": "opencl:*"})
    error_prefix = "(?:UR_RESULT_)?ERROR_"

    def find(self, target: RunTarget, near: Sequence[Path]) -> Installation:
        loader, header = find_runtime(target.command, target.runtime, target.headers)
        return Installation(header.parent, (header,), loader)

    def is_required(self, target: RunTarget) -> bool:
        return bool(target.runtime or target.headers) or names_runtime(target.command)

    def examine(
        self, target: RunTarget, found: Installation | None, cc: Callable[[], Sequence[str]]
    ) -> dict[str, Callable[[], object]]:
        if not found:
            return {"runtime": lambda: self.find(target, ()).loader}
        return {
            "runtime": lambda: found.loader,
            "header": lambda: found.headers[0],
            "devices": lambda: _devices(found, cc()),
        }

    def bind(self, found: Installation, build: ShimBuild) -> ShimPart:
        from urtrace.api.ur import binding, built_in, layout, private_loader
        from urtrace.api.ur.header import Header

        header = Header(found.headers[0], build.compiler)
        loader = _loader_for(found, header)
        probed = loader, header, self.variable, build.compiler, build.scratch
        if is_built_in(loader):
            offsets, slots = built_in.probe_built_in(*probed)
        else:
            offsets, slots = {}, layout.probe_layout(*probed)
        private_loader.copy_loader(loader, build.folder / _PRIVATE_LOADER, is_built_in(loader))
        return binding.binding_of(header, slots, offsets), {
            "api_version": header.version,
            "loader": loader,
            "loader_size": loader.stat().st_size,
            "loader_mtime": int(loader.stat().st_mtime),
            "library_folder": loader.parent,
            "private_loader": build.folder / _PRIVATE_LOADER,
        }

    def value_with(self, shim: Path) -> str:
        """The loader silently ignores a list in which `:` or `;` stands unquoted."""
        return f"'{shim}'" if set(str(shim)) & set(":;") else str(shim)

    def forwarding(self, target: RunTarget) -> dict[str, str]:
        """The adapters of --adapter, or else those that the user force-loads."""
        files = [Path(each).absolute() for each in self.listed(target.adapter)]
        files = [file for file in files if file.name != LIBRARY]
        for file in files:
            if not file.is_file():
                raise InputError(f"there is no adapter {file}. Name a libur_adapter_*.so file.")
        adapters = ",".join(map(self.value_with if files[1:] else str, files))
        return {_ADAPTER_VARIABLE: adapters} if files else {}

    def is_running(self, maps: bytes, is_injected: bool) -> bool:
        """Without the shim in UR, a built-in loader's OpenCL adapter is left to the layer."""
        is_expected = is_injected or b"/libur_loader." in maps
        return is_expected and super().is_running(maps, is_injected)

    def why_missed(self, libraries: bytes) -> str | None:
        if b"/libsycl" not in libraries or not (found := re.search(_BESIDE_OPENCL, libraries)):
            return None
        return (
            f"SYCL has devices through {os.fsdecode(found[0][1:])}, and only those of OpenCL were "
            "checked. Give --runtime and --headers for its runtime, or hide the others with "
            "ONEAPI_DEVICE_SELECTOR='opencl:*'"
        )

    def why_untraced(self, pid: int, maps: bytes, injection: Mapping[str, str]) -> str | None:
        """A test runner loads the shim even if UR does not, so the shim alone proves nothing. One
        that is in use has loaded its private loader, unless it was told which adapter to use."""
        if _PRIVATE_LOADER.encode() in maps:
            return None
        if LIBRARY.encode() in maps and (
            _ADAPTER_VARIABLE in injection
            or _ADAPTER_VARIABLE.encode() in Path(f"/proc/{pid}/environ").read_bytes()
        ):
            return None
        return (
            f"it used the runtime untraced. Keep {self.variable} and URTRACE_* in its environment"
        )


def _loader_for(found: Installation, header: "Header") -> Path:
    """A libsycl with its own loader does not need the one beside it, which may thus be left from
    another release. The header is installed with libsycl, and so tells."""
    from urtrace.api.ur.layout import exports_just

    assert found.loader
    sycl = None if is_built_in(found.loader) else built_in_loader(found.loader.parent)
    return sycl if sycl and not exports_just(found.loader, header) else found.loader


def _devices(found: Installation, compiler: Sequence[str]) -> str:
    import json
    import tempfile

    from urtrace.api.ur.built_in import probe_built_in
    from urtrace.api.ur.header import Header

    header = Header(found.headers[0], compiler)
    offsets: dict[str, int] = {}
    if is_built_in(loader := _loader_for(found, header)):
        with tempfile.TemporaryDirectory() as scratch:
            offsets, _ = probe_built_in(loader, header, UrSupport.variable, compiler, Path(scratch))
    facts = json.dumps(offsets), *header.listing_facts()
    command = [sys.executable, "-Pm", "urtrace.api.ur.devices", loader, *facts]
    if listing := output_of(*map(str, command), timeout=_DEVICE_SECONDS).strip():
        return "; ".join(listing.splitlines())
    raise InputError(f"the runtime sees no device. For the CPU, run `{install_command('cpu')}`.")
