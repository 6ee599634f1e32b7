"""What a GPU of NVIDIA or AMD has in SYCL, beyond what its OpenCL driver tells.

SYCL runs there on CUDA and on HIP. Where both state a size, a GPU's file has the larger, so
that a limit which a program breaks is broken in both.
"""

from collections.abc import Mapping
from enum import IntEnum

from msgspec import structs

from urtrace.api.opencl.device import USM_ABILITIES, Answers, Query, number_in, text_in
from urtrace.device.gpu import Feature, Gpu, UsmAbility, UsmKind

_HIP_ARGUMENT_BYTES = 4000
# The compute capabilities that brought these.
_HALF_ARITHMETIC, _SYSTEM_ATOMICS = (5, 3), (6, 0)


class CudaAttribute(IntEnum):
    """As in cuda.h, without CU_DEVICE_ATTRIBUTE_."""

    MAX_GRID_DIM_X = 5
    MAX_GRID_DIM_Y = 6
    MAX_GRID_DIM_Z = 7
    UNIFIED_ADDRESSING = 41
    COMPUTE_CAPABILITY_MAJOR = 75
    COMPUTE_CAPABILITY_MINOR = 76
    MANAGED_MEMORY = 83
    HOST_NATIVE_ATOMIC_SUPPORTED = 86
    PAGEABLE_MEMORY_ACCESS = 88
    CONCURRENT_MANAGED_ACCESS = 89


def with_cuda(gpu: Gpu, attributes: Mapping[int, int]) -> Gpu:
    """The kinds of USM are those that UR's adapter for CUDA states for these attributes."""
    capability = (
        attributes[CudaAttribute.COMPUTE_CAPABILITY_MAJOR],
        attributes[CudaAttribute.COMPUTE_CAPABILITY_MINOR],
    )
    has_atomics = capability >= _SYSTEM_ATOMICS
    usm: dict[UsmKind, tuple[UsmAbility, ...]] = {}
    if attributes[CudaAttribute.UNIFIED_ADDRESSING]:
        usm["host"] = _abilities(atomics=has_atomics, concurrent_access=True)
    usm["device"] = USM_ABILITIES
    if attributes[CudaAttribute.MANAGED_MEMORY]:
        at_once = attributes[CudaAttribute.CONCURRENT_MANAGED_ACCESS]
        usm["shared"] = _abilities(
            atomics=True, concurrent_access=at_once, concurrent_atomics=at_once and has_atomics
        )
    if attributes[CudaAttribute.PAGEABLE_MEMORY_ACCESS]:
        native = attributes[CudaAttribute.HOST_NATIVE_ATOMIC_SUPPORTED]
        usm["system"] = _abilities(
            atomics=native, concurrent_access=True, concurrent_atomics=native
        )
    half: tuple[Feature, ...] = ("fp16",) if capability >= _HALF_ARITHMETIC else ()
    grid = tuple(attributes[CudaAttribute[f"MAX_GRID_DIM_{axis}"]] for axis in "XYZ")
    return structs.replace(
        gpu,
        limits=structs.replace(gpu.limits, work_groups=grid, allocation=gpu.limits.global_memory),
        features=tuple(dict.fromkeys(half + gpu.features)),
        usm=usm,
    )


def with_hip(gpu: Gpu, answers: Answers) -> Gpu:
    """AMD's OpenCL gives the name of the instruction set, and the preferred size of a group."""
    limits = structs.replace(
        gpu.limits,
        work_group_size=number_in(answers, Query.TRUE_WORK_GROUP_SIZE)
        or gpu.limits.work_group_size,
        argument_bytes=max(gpu.limits.argument_bytes, _HIP_ARGUMENT_BYTES),
    )
    kinds: tuple[UsmKind, ...] = ("host", "device", "shared")
    return structs.replace(
        gpu,
        name=text_in(answers, Query.BOARD_NAME) or gpu.name,
        device_id=number_in(answers, Query.PCIE_ID),
        limits=limits,
        usm=dict.fromkeys(kinds, USM_ABILITIES),
    )


def _abilities(**has: int) -> tuple[UsmAbility, ...]:
    return tuple(each for each in USM_ABILITIES if each == "access" or has.get(each))
