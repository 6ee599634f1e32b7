"""UR's entry in the list of APIs. Its loader loads the shim as if that were an adapter."""

import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from urtrace.api.support import LIBRARY, ApiSupport, Installation, RunTarget, ShimBuild, ShimPart
from urtrace.api.ur.discover import HEADER_NAMES, find_runtime, names_runtime
from urtrace.files.programs import output_of
from urtrace.terminal.errors import InputError

_ADAPTER_VARIABLE = "URTRACE_ADAPTER"
_PRIVATE_LOADER = "libur_private_loader.so"
_DEVICE_SECONDS = 60


class UrSupport(ApiSupport):
    name, title = "ur", "Unified Runtime"
    variable, separator = "UR_ADAPTERS_FORCE_LOAD", ","
    header_names = tuple(sorted(HEADER_NAMES, key=len))
    library_prefix = "libur_"
    running_marks = (rb" r-xp .*/libur_adapter_",)  # a debugger maps one too, but not as code
    backend = "opencl"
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
        from urtrace.api.ur import binding, layout, private_loader
        from urtrace.api.ur.header import Header

        header, loader = Header(found.headers[0], build.compiler), found.loader
        assert loader
        slots = layout.probe_layout(loader, header, self.variable, build.compiler, build.scratch)
        private_loader.copy_loader(loader, build.folder / _PRIVATE_LOADER)
        return binding.binding_of(header, slots), {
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


def _devices(found: Installation, compiler: Sequence[str]) -> str:
    from urtrace.api.ur.header import Header

    assert found.loader
    facts = Header(found.headers[0], compiler).listing_facts()
    command = [sys.executable, "-Pm", "urtrace.api.ur.devices", found.loader, *facts]
    if listing := output_of(*map(str, command), timeout=_DEVICE_SECONDS).strip():
        return "; ".join(listing.splitlines())
    cpu = found.loader.with_name("libintelocl.so")
    cure = f"set OCL_ICD_FILENAMES={cpu}" if cpu.exists() else "pip install intel-opencl-rt"
    raise InputError(f"the runtime sees no device. For the CPU, {cure}")
