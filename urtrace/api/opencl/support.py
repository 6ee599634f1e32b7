"""OpenCL's entry in the list of APIs. Its loader loads the shim as a layer."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from urtrace.api.opencl.cpu_driver import offer_for
from urtrace.api.opencl.discover import NO_HEADERS, find_headers, header_files
from urtrace.api.opencl.error_codes import OPENCL_CODES
from urtrace.api.support import (
    LIBRARY,
    ApiSupport,
    DeviceType,
    Installation,
    KernelBuilder,
    Offer,
    Play,
    RunTarget,
    ShimBuild,
    ShimPart,
)
from urtrace.files.programs import file_holds, libraries_of, programs_in
from urtrace.terminal.errors import InputError

if TYPE_CHECKING:
    from urtrace.device.gpu import Gpu

_LAYERS, _LOADER = "OPENCL_LAYERS", "libOpenCL"
_IN_EVERY_LOADER = b"clIcdGetPlatformIDsKHR"  # the function that a loader looks up in a driver
_RUNNING_LOADER = rb" r-xp [^/\n]*(/.*/libOpenCL[^/\n]*)"
_RUNNING_DRIVER = rb" r-xp .*/lib(intelocl|igdrcl|pocl|nvidia-opencl|amdocl|(Rusticl|Mesa)OpenCL)"
_DRIVERS = "OCL_ICD_FILENAMES"
_CPU_DRIVERS = ("libintelocl", "Intel(R) OpenCL"), ("libpocl.", "Portable Computing Language")
_FOR_GPUS = (
    rb"(?<!\S)(-ze-|-cl-intel-|-cl-nv-|-igc_opts)\S*"  # as in native/opencl/played_programs.c
)
_LINKED_IN = (
    "it has an OpenCL loader linked in that loads no layers, or it calls the driver directly. "
    "Link it to a shared libOpenCL"
)


class OpenclSupport(ApiSupport):
    name, title = "opencl", "OpenCL"
    variable = _LAYERS
    header_names = ("CL/",)
    library_prefix = _LOADER
    running_marks = _RUNNING_DRIVER, _RUNNING_LOADER
    compiler_variables = "CL_CONFIG_"  # of Intel's CPU driver
    error_prefix, error_names = "CL_", OPENCL_CODES

    def find(self, target: RunTarget, near: Sequence[Path]) -> Installation:
        if not (folder := find_headers(*near)):
            raise InputError(f"found no OpenCL headers. {NO_HEADERS}")
        return Installation(folder, tuple(header_files(folder)))

    def bind(self, found: Installation, build: ShimBuild) -> ShimPart:
        from urtrace.api.opencl import binding, header

        assert found.include
        return binding.opencl_binding(header.OpenclHeader(found.include, build.compiler)), {}

    def value_with(self, shim: Path) -> str:
        """The last layer is the nearest to the program, and so sees its calls as it made them."""
        if ":" in str(shim):
            raise InputError(
                f"OpenCL's loader cannot take a path with a colon, such as {shim}. "
                "Set URTRACE_CACHE to another folder."
            )
        return ":".join([*(e for e in self.listed() if Path(e).name != LIBRARY), str(shim)])

    def offer(
        self,
        target: RunTarget,
        runtimes: Sequence[Path],
        must_be_cpu: bool,
        cache: Path | None = None,
    ) -> Offer:
        return offer_for(target.command, runtimes, must_be_cpu, cache)

    def trial(self) -> list[str] | None:
        from urtrace.api.opencl.machine import trial_command

        return trial_command()

    def kernel_builder(
        self, libraries: Sequence[str], environment: Mapping[str, str], is_for_pocl: bool
    ) -> KernelBuilder | None:
        def library(prefix: str) -> str:
            named = (each for each in libraries if os.path.basename(each).startswith(prefix))
            return next(named, "")

        prefix, platform = _CPU_DRIVERS[is_for_pocl]
        if not (driver := library(prefix)):
            return None
        # The process may have named its driver only after it had started, as dpctl does.
        named = environment.get(_DRIVERS, "").split(":")
        others = (each for each in named if each and not Path(each).name.startswith(prefix))
        layers = (e for e in environment.get(_LAYERS, "").split(":") if Path(e).name != LIBRARY)
        changes = {_DRIVERS: ":".join([driver, *others]), _LAYERS: ":".join(layers)}
        changes["OCL_ICD_VENDORS"] = driver  # ocl-icd reads only this one
        program, loader = "urtrace.api.opencl.builder", library(_LOADER) or f"{_LOADER}.so.1"
        command = sys.executable, "-Pm", program, platform, loader, driver, *libraries
        variables = tuple(sorted({**environment, **changes}.items()))
        return KernelBuilder(command, variables, driver, makes_binaries=not is_for_pocl)

    def options_for_cpu(self, options: bytes) -> bytes:
        return re.sub(_FOR_GPUS, b"", options)

    def play(self, gpu: "Gpu | None", sub_group_size: int, answers: Mapping[int, bytes]) -> Play:
        from urtrace.api.opencl.playing import play

        return play(gpu, sub_group_size, answers)

    def why_untraceable(self, command: Sequence[str], is_injected: bool) -> str | None:
        for program in programs_in(command):
            if file_holds(program, _IN_EVERY_LOADER) and _ignores_layers(program):
                return _LINKED_IN
            for loader in libraries_of(program, _LOADER):
                if obstacle := _obstacle(loader, is_injected):
                    return obstacle
        return None

    def why_untraced(self, pid: int, maps: bytes, injection: Mapping[str, str]) -> str | None:
        """A loader opens its drivers before its layers, so a missing shim alone proves nothing."""
        loader = Path(os.fsdecode(re.findall(_RUNNING_LOADER, maps)[0]))
        if obstacle := _obstacle(loader, _LAYERS in injection):
            return obstacle
        environment = Path(f"/proc/{pid}/environ").read_bytes()
        is_lost = Path(f"/proc/{pid}/cmdline").read_bytes() and _LAYERS.encode() not in environment
        if is_lost and LIBRARY.encode() not in maps:
            return f"it used OpenCL untraced. Keep {_LAYERS} and URTRACE_* in its environment"
        return None

    def why_suspect(self, maps: bytes) -> str | None:
        return _LINKED_IN if re.search(_RUNNING_DRIVER, maps) else None

    def guess_effect(self, function: bytes) -> str | None:
        if function.startswith(b"clEnqueue"):
            return "Submit"
        return "SetArgument" if b"SetKernelArg" in function else None

    def devices(self, device_type: DeviceType) -> "list[Gpu]":
        from urtrace.api.opencl.machine import devices

        return devices(device_type)


def _obstacle(loader: Path, has_layer: bool) -> str | None:
    if not has_layer:
        return f"the shim has no layer for OpenCL. {NO_HEADERS.removesuffix('.')}"
    if _ignores_layers(loader):
        return (
            f"its OpenCL loader, {loader}, loads no layers. Put one that does first in "
            "LD_LIBRARY_PATH: ocl-icd 2.3 or later, or that of Khronos"
        )
    return None


@cache
def _ignores_layers(loader: Path) -> bool:
    return not file_holds(loader, _LAYERS.encode())
