"""Playing a GPU: the answers that the CPU device gives in its place, and what OpenCL C is told.

The shim's opencl/played_device.c gives these answers, to the program and to UR's adapter alike.
"""

import zlib
from array import array
from collections.abc import Collection, Iterable, Sequence

from urtrace.api.opencl.device import (
    FEATURE_EXTENSIONS,
    IMAGE_LIMITS,
    LIMITS,
    SVM_KINDS,
    USM,
    USM_ABILITIES,
    Answers,
    Query,
    described,
    versioned_names,
)
from urtrace.api.support import Play
from urtrace.device.gpu import AMD, NVIDIA, Gpu
from urtrace.terminal.errors import InputError

_GPU_TYPE, _DEDICATED_MEMORY, _RUNS_KERNELS = 4, 1, 1
_MATRICES = "cl_intel_subgroup_matrix_multiply_accumulate"
# SYCL has these on every GPU, through a back end of its own. So UR's adapter is always given them.
_FOR_SYCL = (
    *("cl_intel_unified_shared_memory", "cl_intel_devicelib_assert", "cl_khr_il_program"),
    *("cl_intel_subgroups", "cl_intel_required_subgroup_size", "cl_khr_subgroups"),
    *("cl_khr_spirv_linkonce_odr", "cl_khr_command_buffer"),
    "cl_khr_command_buffer_mutable_dispatch",
)
# The queries whose answer is 0 on a device that lacks the extension or the language's feature.
_DEPENDENT = {
    "cl_khr_fp64": (
        Query.DOUBLE_FP_CONFIG,
        Query.PREFERRED_VECTOR_WIDTH_DOUBLE,
        Query.NATIVE_VECTOR_WIDTH_DOUBLE,
    ),
    "cl_khr_fp16": (
        Query.HALF_FP_CONFIG,
        Query.PREFERRED_VECTOR_WIDTH_HALF,
        Query.NATIVE_VECTOR_WIDTH_HALF,
    ),
    "__opencl_c_pipes": (Query.PIPE_SUPPORT,),
    "__opencl_c_device_enqueue": (Query.DEVICE_ENQUEUE_CAPABILITIES,),
    "__opencl_c_generic_address_space": (Query.GENERIC_ADDRESS_SPACE_SUPPORT,),
    "__opencl_c_subgroups": (Query.MAX_NUM_SUB_GROUPS,),
    "__opencl_c_work_group_collective_functions": (Query.WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT,),
}
# A platform lists the extensions that all its devices have, by queries of its own.
_OF_PLATFORM = {Query.EXTENSIONS: 0x904, Query.EXTENSIONS_WITH_VERSION: 0x907}
_Values = dict[int, int | str | bytes]


def play(gpu: Gpu | None, sub_group_size: int, answers: Answers) -> Play:
    """`answers` are the CPU device's. With no GPU, only the size of sub-groups is played."""
    cpu = described(answers)
    played = gpu.played_by(cpu) if gpu else cpu
    size = _checked_size(sub_group_size, gpu or cpu, played)
    # Programs keep their binaries by the driver's version, and a binary depends on all of these.
    true_version = answers[Query.DRIVER_VERSION].rstrip(b"\0")
    if not gpu:
        version = b"%b.%d\0" % (true_version, size)
        return Play(played, size, {Query.DRIVER_VERSION: version})
    build = zlib.crc32(true_version + repr((played, size)).encode())
    common = _identity(played, size) | _limits(played)
    common[Query.DRIVER_VERSION] = f"25.35.{40_000 + build % 25_000}"  # SYCL requires this form

    every = {*cpu.extensions, *cpu.language_features}
    lacking = _lacking(played, every)
    for_program = {*played.extensions, *played.language_features} - lacking
    of_features = (each for name in played.features for each in FEATURE_EXTENSIONS[name])
    for_adapter = {*played.extensions, *cpu.language_features, *of_features, *_FOR_SYCL} - lacking
    missing = sorted(every - for_program)
    # SYCL offers matrix engines by the architecture alone. oneMKL asks OpenCL for that itself.
    hidden: _Values = {Query.IP_VERSION: bytes(4)} if _MATRICES in gpu.extensions else {}
    return Play(
        played,
        size,
        _encoded(common | _offering(for_program, cpu, answers), answers),
        _encoded(common | hidden | _offering(for_adapter, cpu, answers), answers),
        prelude="".join(f"#undef {name}\n" for name in missing),
        # On a device with no doubles, the compiler takes a literal such as 0.5 as a float.
        options="" if "fp64" in played.features else " -cl-single-precision-constant",
    )


def _checked_size(wanted: int, named: Gpu, played: Gpu) -> int:
    if not played.sub_group_sizes:
        sizes = ", ".join(map(str, named.sub_group_sizes))
        raise InputError(f"the CPU's driver has none of the sub-group sizes of the GPU: {sizes}.")
    if wanted and wanted not in played.sub_group_sizes:
        sizes = ", ".join(map(str, played.sub_group_sizes[:8]))
        raise InputError(
            f"{named.name} cannot run sub-groups of {wanted} here. Choose from {sizes}."
        )
    return wanted or min(played.sub_group_sizes)


def _identity(gpu: Gpu, sub_group_size: int) -> _Values:
    values: _Values = {
        Query.TYPE: _GPU_TYPE,
        Query.NAME: gpu.name,
        Query.VENDOR: gpu.vendor,
        Query.VENDOR_ID: gpu.vendor_id,
        Query.MAX_COMPUTE_UNITS: gpu.compute_units,
        Query.HOST_UNIFIED_MEMORY: gpu.is_integrated,
        Query.LOCAL_MEM_TYPE: _DEDICATED_MEMORY,
        Query.EXECUTION_CAPABILITIES: _RUNS_KERNELS,
        Query.PARTITION_MAX_SUB_DEVICES: 0,
        Query.PARTITION_PROPERTIES: _words([0]),
        Query.PARTITION_AFFINITY_DOMAIN: 0,
        Query.PREFERRED_WORK_GROUP_SIZE_MULTIPLE: sub_group_size,
        Query.ID: gpu.device_id.to_bytes(4, "little"),
        Query.IP_VERSION: gpu.ip_version.to_bytes(4, "little"),
    }
    if width := {NVIDIA: Query.WARP_SIZE, AMD: Query.WAVEFRONT_WIDTH}.get(gpu.vendor_id):
        values[width] = sub_group_size.to_bytes(4, "little")
    return values


def _limits(gpu: Gpu) -> _Values:
    limits = gpu.limits
    return {
        **{query: getattr(limits, key) for key, query in LIMITS.items()},
        **{query: getattr(gpu.images, key, 0) for key, query in IMAGE_LIMITS.items()},
        **{query: _bits(gpu.usm.get(kind, ()), USM_ABILITIES) for kind, query in USM.items()},
        Query.CROSS_DEVICE_SHARED_MEM_CAPABILITIES: 0,
        Query.SVM_CAPABILITIES: _bits(gpu.svm, SVM_KINDS),
        Query.IMAGE_SUPPORT: bool(gpu.images),
        Query.MAX_WORK_ITEM_SIZES: _words(limits.work_item_sizes),
        Query.MEM_BASE_ADDR_ALIGN: limits.buffer_alignment * 8,
        Query.SUB_GROUP_SIZES: _words(gpu.sub_group_sizes),
        Query.MAX_NUM_SUB_GROUPS: limits.work_group_size // min(gpu.sub_group_sizes),
    }


def _lacking(gpu: Gpu, names: Iterable[str]) -> set[str]:
    """The extensions and macros that need a feature which the GPU lacks, whatever its lists say."""
    words = ["image"] * (not gpu.images)
    for feature, extensions in FEATURE_EXTENSIONS.items():
        words += () if feature in gpu.features else (feature, *extensions)
    return {name for name in names if any(word in name for word in words)}


def _offering(names: Collection[str], cpu: Gpu, answers: Answers) -> _Values:
    values: _Values = {Query.EXTENSIONS: " ".join(e for e in cpu.extensions if e in names)}
    for query in (Query.EXTENSIONS_WITH_VERSION, Query.OPENCL_C_FEATURES):
        if query in answers:
            entries = versioned_names(answers[query]).items()
            values[query] = b"".join(entry for name, entry in entries if name in names)
    values |= {own: values[query] for query, own in _OF_PLATFORM.items() if query in values}
    for name, queries in _DEPENDENT.items():
        if name not in names and name in (*cpu.extensions, *cpu.language_features):
            values |= dict.fromkeys(queries, 0)
    return values


def _encoded(values: _Values, answers: Answers) -> dict[int, bytes]:
    """A number gets the width of the CPU's own answer, and is left out if the CPU gives none."""
    encoded: dict[int, bytes] = {}
    for query, value in values.items():
        if not isinstance(value, int):
            encoded[query] = value if isinstance(value, bytes) else value.encode() + b"\0"
        elif width := len(answers.get(query, b"")):
            encoded[query] = min(value, (1 << 8 * width) - 1).to_bytes(width, "little")
    return encoded


def _bits(given: Collection[str], names: Sequence[str]) -> int:
    return sum(1 << bit for bit, name in enumerate(names) if name in given)


def _words(numbers: Iterable[int]) -> bytes:
    return array("Q", numbers).tobytes()
