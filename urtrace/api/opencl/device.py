"""A device's description, from its answers to clGetDeviceInfo."""

from array import array
from collections.abc import Mapping, Sequence
from enum import IntEnum
from functools import partial
from typing import TypeVar, get_args

from urtrace.device.gpu import Feature, Gpu, GpuLimits, ImageLimits, SvmKind, UsmAbility, UsmKind

Answers = Mapping[int, bytes]  # by query. One that the device refuses is left out.


class Query(IntEnum):
    """As in OpenCL's headers, without CL_DEVICE_ or a vendor's suffix."""

    TYPE = 0x1000
    VENDOR_ID = 0x1001
    MAX_COMPUTE_UNITS = 0x1002
    MAX_WORK_GROUP_SIZE = 0x1004
    MAX_WORK_ITEM_SIZES = 0x1005
    PREFERRED_VECTOR_WIDTH_DOUBLE = 0x100B
    MAX_MEM_ALLOC_SIZE = 0x1010
    IMAGE2D_MAX_WIDTH = 0x1011
    IMAGE2D_MAX_HEIGHT = 0x1012
    IMAGE3D_MAX_WIDTH = 0x1013
    IMAGE3D_MAX_HEIGHT = 0x1014
    IMAGE3D_MAX_DEPTH = 0x1015
    IMAGE_SUPPORT = 0x1016
    MAX_PARAMETER_SIZE = 0x1017
    MEM_BASE_ADDR_ALIGN = 0x1019
    GLOBAL_MEM_SIZE = 0x101F
    MAX_CONSTANT_BUFFER_SIZE = 0x1020
    MAX_CONSTANT_ARGS = 0x1021
    LOCAL_MEM_TYPE = 0x1022
    LOCAL_MEM_SIZE = 0x1023
    EXECUTION_CAPABILITIES = 0x1029
    NAME = 0x102B
    VENDOR = 0x102C
    DRIVER_VERSION = 0x102D
    EXTENSIONS = 0x1030
    DOUBLE_FP_CONFIG = 0x1032
    HALF_FP_CONFIG = 0x1033
    PREFERRED_VECTOR_WIDTH_HALF = 0x1034
    HOST_UNIFIED_MEMORY = 0x1035
    NATIVE_VECTOR_WIDTH_DOUBLE = 0x103B
    NATIVE_VECTOR_WIDTH_HALF = 0x103C
    IMAGE_MAX_BUFFER_SIZE = 0x1040
    IMAGE_MAX_ARRAY_SIZE = 0x1041
    PARTITION_MAX_SUB_DEVICES = 0x1043
    PARTITION_PROPERTIES = 0x1044
    PARTITION_AFFINITY_DOMAIN = 0x1045
    SVM_CAPABILITIES = 0x1053
    MAX_NUM_SUB_GROUPS = 0x105C
    EXTENSIONS_WITH_VERSION = 0x1060
    PREFERRED_WORK_GROUP_SIZE_MULTIPLE = 0x1067
    WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT = 0x1068
    GENERIC_ADDRESS_SPACE_SUPPORT = 0x1069
    OPENCL_C_FEATURES = 0x106F
    DEVICE_ENQUEUE_CAPABILITIES = 0x1070
    PIPE_SUPPORT = 0x1071
    WARP_SIZE = 0x4003  # NVIDIA's
    TRUE_WORK_GROUP_SIZE = 0x4031  # MAX_WORK_GROUP_SIZE_AMD. The next three are AMD's too.
    PCIE_ID = 0x4034
    BOARD_NAME = 0x4038
    WAVEFRONT_WIDTH = 0x4043
    SUB_GROUP_SIZES = 0x4108  # this and the rest are Intel's
    HOST_MEM_CAPABILITIES = 0x4190
    DEVICE_MEM_CAPABILITIES = 0x4191
    SINGLE_DEVICE_SHARED_MEM_CAPABILITIES = 0x4192
    CROSS_DEVICE_SHARED_MEM_CAPABILITIES = 0x4193
    SHARED_SYSTEM_MEM_CAPABILITIES = 0x4194
    IP_VERSION = 0x4250
    ID = 0x4251


# The limits that are one number each, by their keys in a GPU's file.
LIMITS = {
    "work_group_size": Query.MAX_WORK_GROUP_SIZE,
    "local_memory": Query.LOCAL_MEM_SIZE,
    "constant_memory": Query.MAX_CONSTANT_BUFFER_SIZE,
    "constant_arguments": Query.MAX_CONSTANT_ARGS,
    "argument_bytes": Query.MAX_PARAMETER_SIZE,
    "allocation": Query.MAX_MEM_ALLOC_SIZE,
    "global_memory": Query.GLOBAL_MEM_SIZE,
}
IMAGE_LIMITS = {
    "width_2d": Query.IMAGE2D_MAX_WIDTH,
    "height_2d": Query.IMAGE2D_MAX_HEIGHT,
    "width_3d": Query.IMAGE3D_MAX_WIDTH,
    "height_3d": Query.IMAGE3D_MAX_HEIGHT,
    "depth_3d": Query.IMAGE3D_MAX_DEPTH,
    "array_size": Query.IMAGE_MAX_ARRAY_SIZE,
    "buffer_size": Query.IMAGE_MAX_BUFFER_SIZE,
}
USM: dict[UsmKind, Query] = {
    "host": Query.HOST_MEM_CAPABILITIES,
    "device": Query.DEVICE_MEM_CAPABILITIES,
    "shared": Query.SINGLE_DEVICE_SHARED_MEM_CAPABILITIES,
    "system": Query.SHARED_SYSTEM_MEM_CAPABILITIES,
}
# A device has a feature if it has the first of these extensions.
FEATURE_EXTENSIONS: dict[Feature, tuple[str, ...]] = {
    "fp16": ("cl_khr_fp16",),
    "fp64": ("cl_khr_fp64",),
    "atomic64": ("cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"),
}
# In the order of their bits.
USM_ABILITIES: tuple[UsmAbility, ...] = get_args(UsmAbility)
SVM_KINDS: tuple[SvmKind, ...] = get_args(SvmKind)
_VERSION_BYTES, _NAME_BYTES = 4, 64  # of a cl_name_version
_Name = TypeVar("_Name")


def described(answers: Answers) -> Gpu:
    number, text = partial(number_in, answers), partial(text_in, answers)

    def numbers(query: Query) -> tuple[int, ...]:
        return tuple(filter(None, array("Q", answers.get(query, b""))))

    extensions = tuple(dict.fromkeys(text(Query.EXTENSIONS).split()))
    width = number(Query.WARP_SIZE) or number(Query.WAVEFRONT_WIDTH) or 1
    images = ImageLimits(**{key: number(query) for key, query in IMAGE_LIMITS.items()})
    return Gpu(
        name=text(Query.NAME),
        vendor=text(Query.VENDOR),
        vendor_id=number(Query.VENDOR_ID),
        device_id=number(Query.ID),
        ip_version=number(Query.IP_VERSION),
        compute_units=number(Query.MAX_COMPUTE_UNITS),
        is_integrated=bool(number(Query.HOST_UNIFIED_MEMORY)),
        limits=GpuLimits(
            work_item_sizes=numbers(Query.MAX_WORK_ITEM_SIZES)[:3],
            work_groups=None,
            buffer_alignment=number(Query.MEM_BASE_ADDR_ALIGN) // 8,
            **{key: number(query) for key, query in LIMITS.items()},
        ),
        images=images if number(Query.IMAGE_SUPPORT) else None,
        sub_group_sizes=numbers(Query.SUB_GROUP_SIZES) or (width,),
        features=tuple(name for name, each in FEATURE_EXTENSIONS.items() if each[0] in extensions),
        usm={kind: _set_in(number(q), USM_ABILITIES) for kind, q in USM.items() if number(q)},
        svm=_set_in(number(Query.SVM_CAPABILITIES), SVM_KINDS),
        extensions=extensions,
        language_features=tuple(versioned_names(answers.get(Query.OPENCL_C_FEATURES, b""))),
    )


def number_in(answers: Answers, query: Query) -> int:
    return int.from_bytes(answers.get(query, b""), "little")


def text_in(answers: Answers, query: Query) -> str:
    return answers.get(query, b"").partition(b"\0")[0].decode(errors="replace").strip()


def versioned_names(answer: bytes) -> dict[str, bytes]:
    """The entries of a list of cl_name_version, by name."""
    size = _VERSION_BYTES + _NAME_BYTES
    entries = (answer[at : at + size] for at in range(0, len(answer), size))
    return {e[_VERSION_BYTES:].partition(b"\0")[0].decode(errors="replace"): e for e in entries}


def _set_in(bits: int, names: Sequence[_Name]) -> tuple[_Name, ...]:
    return tuple(name for bit, name in enumerate(names) if bits >> bit & 1)
