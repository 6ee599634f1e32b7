"""A GPU, as far as a program can tell it from another: its identity, limits and features.

These are the keys of a GPU's YAML file. docs/gpu-files.md explains each.
"""

from collections.abc import Iterator, Sequence
from typing import Annotated, Literal, Self, TypeVar

from msgspec import Meta, Struct, structs

INTEL, NVIDIA, AMD = 0x8086, 0x10DE, 0x1002  # vendors' ids

Id = Annotated[int, Meta(ge=0, le=(1 << 32) - 1)]
Count = Annotated[int, Meta(ge=1, le=(1 << 32) - 1)]
Size = Annotated[int, Meta(ge=1, le=1 << 62)]
Triple = Annotated[tuple[Size, ...], Meta(min_length=3, max_length=3)]
# OpenCL has 64 bytes for the name of an extension or a feature, with its final null.
Word = Annotated[
    str, Meta(pattern=r"^[!-~]{1,63}$", description="up to 63 ASCII characters, with no space")
]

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
    # If one of these two is empty, the CPU's list stands for it.
    extensions: tuple[Word, ...] = ()
    language_features: tuple[Word, ...] = ()  # the macros of OpenCL C's optional features

    def played_by(self, cpu: "Gpu") -> Self:
        """This GPU, without what the CPU device cannot run."""
        return structs.replace(
            self,
            limits=_lower(self.limits, cpu.limits),
            images=self.images and cpu.images and _lower(self.images, cpu.images),
            sub_group_sizes=_shared(self.sub_group_sizes, cpu.sub_group_sizes),
            features=_shared(self.features, cpu.features),
            usm={kind: _shared(each, cpu.usm.get(kind, ())) for kind, each in self.usm.items()},
            svm=_shared(self.svm, cpu.svm),
            extensions=_shared(self.extensions or cpu.extensions, cpu.extensions),
            language_features=_shared(
                self.language_features or cpu.language_features, cpu.language_features
            ),
        )

    def left_out_by(self, cpu: "Gpu") -> Iterator[tuple[str, str]]:
        """Each key of the file that the CPU device cannot play in full, and what is missing."""
        played = self.played_by(cpu)
        for section in ("limits", "images"):
            if (wanted := getattr(self, section)) and not getattr(played, section):
                yield section, "all"
            elif wanted:
                for key, value in structs.asdict(getattr(played, section)).items():
                    if value != getattr(wanted, key):
                        side = "under" if key.endswith("alignment") else "over"
                        shown = list(value) if isinstance(value, tuple) else value
                        yield f"{section}.{key}", f"{side} {shown}"
        lists = ("sub_group_sizes", "features", "svm", "extensions", "language_features")
        pairs = {key: (getattr(self, key), getattr(played, key)) for key in lists}
        pairs |= {f"usm.{kind}": (each, played.usm[kind]) for kind, each in self.usm.items()}
        for key, (wanted, given) in pairs.items():
            if missing := [str(each) for each in wanted if each not in given]:
                yield key, ", ".join(missing)


_Item = TypeVar("_Item")
_Limits = TypeVar("_Limits", GpuLimits, ImageLimits)


def _shared(wanted: Sequence[_Item], available: Sequence[_Item]) -> tuple[_Item, ...]:
    return tuple(each for each in wanted if each in available)


def _lower(wanted: _Limits, available: _Limits) -> _Limits:
    """The stricter of each two limits. For an alignment, that is the larger."""
    lower: dict[str, object] = {}
    for key, limit in structs.asdict(wanted).items():
        if limit and (other := getattr(available, key)):
            choose = max if key.endswith("alignment") else min
            is_triple = isinstance(limit, tuple)
            lower[key] = tuple(map(choose, limit, other)) if is_triple else choose(limit, other)
    return structs.replace(wanted, **lower)
