"""A GPU, as far as a program can tell it from another: its identity, limits and features.

These are the keys of a GPU's YAML file. docs/playing.md explains each.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Id = Annotated[int, Meta(ge=0, le=(1 << 32) - 1)]
Count = Annotated[int, Meta(ge=1, le=(1 << 32) - 1)]
Size = Annotated[int, Meta(ge=1, le=1 << 62)]
Triple = Annotated[tuple[Size, ...], Meta(min_length=3, max_length=3)]

Feature = Literal["fp16", "fp64", "atomic64"]
UsmKind = Literal["host", "device", "shared", "system"]
UsmAbility = Literal["access", "atomics", "concurrent_access", "concurrent_atomics"]
SvmKind = Literal["coarse_buffer", "fine_buffer", "fine_system", "atomics"]


class GpuLimits(Struct, frozen=True, kw_only=True):
    """Memory is in bytes. The first of three dimensions is the fastest, as in OpenCL."""

    work_group_size: Size
    work_item_sizes: Triple
    work_groups: Triple | None = None  # None if only the range's own type limits them
    local_memory: Size
    constant_memory: Size
    constant_arguments: Count
    argument_bytes: Size
    allocation: Size
    global_memory: Size
    buffer_alignment: Count


class ImageLimits(Struct, frozen=True, kw_only=True):
    """In pixels, or in layers for an array."""

    width_2d: Size
    height_2d: Size
    width_3d: Size
    height_3d: Size
    depth_3d: Size
    array_size: Size
    buffer_size: Size


class Gpu(Struct, frozen=True, kw_only=True):
    name: str
    source: str = ""  # where the figures are from
    vendor: str
    vendor_id: Id
    device_id: Id = 0
    ip_version: Id = 0  # of an Intel GPU, by which SYCL and oneMKL tell its architecture
    compute_units: Count
    is_integrated: bool = False
    limits: GpuLimits
    images: ImageLimits | None = None  # None if it has no images
    sub_group_sizes: Annotated[tuple[Count, ...], Meta(min_length=1)]
    features: tuple[Feature, ...] = ()
    usm: dict[UsmKind, tuple[UsmAbility, ...]] = {}
    svm: tuple[SvmKind, ...] = ()
    extensions: tuple[str, ...] = ()
    opencl_c_features: tuple[str, ...] = ()
