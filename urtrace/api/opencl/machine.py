"""This machine's devices, described from what the device lister prints."""

import os
import signal
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct, structs

from urtrace.api.opencl.cpu_driver import offer_for
from urtrace.api.opencl.device import Answers, Query, described, text_in
from urtrace.api.opencl.vendors import CudaAttribute, with_cuda, with_hip
from urtrace.api.support import DeviceType
from urtrace.device.gpu import AMD, NVIDIA, Gpu
from urtrace.terminal.errors import InputError
from urtrace.terminal.installing import install_command

_TYPES: dict[DeviceType, int] = {"CPU": 2, "GPU": 4}
_ANY_TYPE = 0xFFFFFFFF
_LOADER, _CUDA, _INTEL_PLATFORM = "libOpenCL.so.1", "libcuda.so.1", "Intel(R) OpenCL"
_SECONDS, _SHOWN_LETTERS = 60, 200
_INSTALL: dict[DeviceType, str] = {
    "CPU": f"Run `{install_command('cpu')}`, and unset OCL_ICD_FILENAMES and OCL_ICD_VENDORS.",
    "GPU": "Install its OpenCL driver and a loader, such as ocl-icd. If /etc/OpenCL/vendors does "
    "not list the driver, name its library in OCL_ICD_FILENAMES and OCL_ICD_VENDORS.",
}


class _OpenclDevice(Struct):
    platform: str
    answers: dict[int, str]


class _CudaDevice(Struct):
    name: str
    attributes: dict[int, int]


_Device = TypeVar("_Device", _OpenclDevice, _CudaDevice)


def devices(device_type: DeviceType) -> list[Gpu]:
    """Those of the first loader that has any. Intel's come first, as the shim prefers its CPU."""
    describe = _gpu if device_type == "GPU" else described
    for loader in _loaders():
        if found := _listed(_OpenclDevice, "opencl", loader, _TYPES[device_type], *Query):
            found.sort(key=lambda each: not each.platform.startswith(_INTEL_PLATFORM))
            return [
                describe({query: bytes.fromhex(text) for query, text in each.answers.items()})
                for each in found
            ]
    raise InputError(f"OpenCL lists no {device_type} on this machine. {_INSTALL[device_type]}")


def trial_command() -> list[str] | None:
    """None if no loader lists a device."""
    usable = (e for e in _loaders() if _listed(_OpenclDevice, "opencl", e, _ANY_TYPE))
    loader = next(usable, None)
    return [sys.executable, "-Pm", "urtrace.api.opencl.trial", loader] if loader else None


def _loaders() -> list[str]:
    """The one that programs find by its name, and then those that pip or conda has installed."""
    prefixes = filter(None, (sys.prefix, os.environ.get("CONDA_PREFIX")))
    installed = (Path(prefix, "lib", _LOADER) for prefix in dict.fromkeys(prefixes))
    return [_LOADER, *(str(path) for path in installed if path.exists())]


def _gpu(answers: Answers) -> Gpu:
    gpu, more = described(answers), ""
    if gpu.vendor_id == NVIDIA and (attributes := _cuda_attributes().get(gpu.name)):
        gpu, more = with_cuda(gpu, attributes), ", and CUDA's for what SYCL has"
    elif gpu.vendor_id == AMD:
        gpu, more = with_hip(gpu, answers), ". What SYCL has through HIP is assumed"
    driver = f"OpenCL driver {text_in(answers, Query.DRIVER_VERSION)}".strip()
    return structs.replace(
        gpu, source=f"The answers of {driver} to `urtrace gpus --describe`{more}."
    )


@cache
def _cuda_attributes() -> dict[str, dict[int, int]]:
    """By the name of the device, which is the same in NVIDIA's OpenCL."""
    found = _listed(_CudaDevice, "cuda", _CUDA, *CudaAttribute)
    return {each.name: each.attributes for each in found}


def _listed(shape: type[_Device], api: str, library: str, *numbers: int) -> list[_Device]:
    command = [sys.executable, "-Pm", "urtrace.api.opencl.lister", api, library, *map(str, numbers)]
    given = {
        **os.environ,
        **offer_for((), (), must_be_cpu=numbers[:1] == (_TYPES["CPU"],)).variables,
    }
    try:
        run = subprocess.run(command, input=b"", capture_output=True, timeout=_SECONDS, env=given)
    except subprocess.TimeoutExpired as error:
        raise _failure(library, f"gave no answer in {_SECONDS} seconds", error.stderr) from error
    if run.stdout:  # a crash after that, as a driver is unloaded, does no harm
        found = msgspec.json.decode(run.stdout)
        return [msgspec.convert(each, shape, str_keys=True) for each in found]
    if run.returncode < 0:
        raise _failure(library, f"crashed ({signal.strsignal(-run.returncode)})", run.stderr)
    raise _failure(library, f"ended the process with status {run.returncode}", run.stderr)


def _failure(library: str, what: str, printed: bytes | None) -> InputError:
    last = (printed or b"").strip().rpartition(b"\n")[2].decode(errors="replace")[:_SHOWN_LETTERS]
    return InputError(
        f"a driver {what} when {library} was asked for its devices"
        + (f", after it printed `{last}`" if last else "")
        + ". Reinstall that driver, or name only another in OCL_ICD_FILENAMES and OCL_ICD_VENDORS."
    )
