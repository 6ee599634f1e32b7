"""An allocation, a buffer or an image is too large for the played GPU, or a sub-buffer misaligned.

The limit on one allocation is often far below the GPU's memory: Arc A770 has 16 GiB, and allows 4
GiB at once. Host USM is not held to it. It is an error whether or not that GPU's driver would
refuse the call. Only a run with `--gpu` checks this.

Bad:

    auto *weights = sycl::malloc_device<char>(size_t(6) << 30, queue);

Good:

    size_t most = device.get_info<sycl::info::device::max_mem_alloc_size>();
    for (size_t left = size_t(6) << 30; left; left -= std::min(left, most))
        parts.push_back(sycl::malloc_device<char>(std::min(left, most), queue));
"""

from collections.abc import Iterator

from urtrace.device.gpu import Gpu
from urtrace.effects.kinds import Allocate, NewBuffer, NewImage
from urtrace.finding import Problem, Severity
from urtrace.rule import Rule
from urtrace.state.facts import Refused
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.apis import phrase
from ..wording.gpus import advice

rule = Rule("memory-over-limit", Severity.ERROR, __doc__, refusal="ERROR_INVALID_BUFFER_SIZE")

# For each key of a GPU's `images`: what it counts, and its query.
_IMAGE_WORDS = {
    "width_2d": ("pixels wide", "image2d_max_width"),
    "height_2d": ("pixels high", "image2d_max_height"),
    "width_3d": ("pixels wide", "image3d_max_width"),
    "height_3d": ("pixels high", "image3d_max_height"),
    "depth_3d": ("pixels deep", "image3d_max_depth"),
    "array_size": ("layers deep", "image_max_array_size"),
    "buffer_size": ("pixels wide", "image_max_buffer_size"),
}


@rule.on(Allocate)
def check_allocation(new: Allocate, state: State, call: Call) -> Iterator[Problem]:
    if state.played.gpu and new.kind not in ("host", "virtual"):
        yield from _check_size("an allocation", new.size * new.rows, state, call)


@rule.on(NewBuffer)
def check_buffer(new: NewBuffer, state: State, call: Call) -> Iterator[Problem]:
    if not (gpu := state.played.gpu) or new.is_external:
        return
    if not new.part_of:
        yield from _check_size("a buffer", new.size or 0, state, call)
    elif new.offset % (alignment := gpu.limits.buffer_alignment):
        usual = "info::device::mem_base_addr_align, which counts bits"
        yield Problem(
            f"a sub-buffer begins at byte {new.offset:,}, but {state.played.name} needs a multiple "
            f"of {alignment:,}",
            advice(
                "Pad each part of the buffer, so that the next begins at such a multiple.",
                phrase(call, "query_alignment", usual),
                lambda each: new.offset % each.limits.buffer_alignment,
            ),
            refusal="ERROR_MISALIGNED_SUB_BUFFER_OFFSET",
        )


@rule.on(NewImage)
def check_image(new: NewImage, state: State, call: Call) -> Iterator[Problem]:
    if not (gpu := state.played.gpu) or not (key := _key_exceeded(new, gpu)):
        return
    (unit, query), size = _IMAGE_WORDS[key], _sizes_of(new)[key]
    limit = f"allows {getattr(gpu.images, key):,}" if gpu.images else "has no images"
    query = query if gpu.images else "image_support"
    yield Problem(
        f"an image is {size:,} {unit}, but {state.played.name} {limit}",
        advice(
            "Split the image, or use a buffer.",
            phrase(call, "query_image", f"info::device::{query}").format(name=query.upper()),
            lambda each: _key_exceeded(new, each),
        ),
    )


@rule.on(Refused)
def check_refusal(refused: Refused, state: State, call: Call) -> Iterator[Problem]:
    """What is too large for the GPU may be so for the CPU's driver too."""
    if isinstance(refused.effect, Allocate):
        yield from check_allocation(refused.effect, state, call)
    elif isinstance(refused.effect, NewImage):
        yield from check_image(refused.effect, state, call)


def _check_size(what: str, size: int, state: State, call: Call) -> Iterator[Problem]:
    if (gpu := state.played.gpu) and size > (limit := gpu.limits.allocation):
        yield Problem(
            f"{what} takes {size:,} bytes, but {state.played.name} allows {limit:,} at once",
            advice(
                "Split it into several.",
                phrase(call, "query_allocation", "info::device::max_mem_alloc_size"),
                lambda each: size > each.limits.allocation,
            ),
        )


def _sizes_of(image: NewImage) -> dict[str, int]:
    """By the keys of their limits."""
    if image.type == "3d":
        return {"width_3d": image.width, "height_3d": image.height, "depth_3d": image.depth}
    sizes = {"buffer_size" if image.type == "1d" and image.part_of else "width_2d": image.width}
    if image.type.startswith("2d"):
        sizes["height_2d"] = image.height
    if image.type.endswith("array"):
        sizes["array_size"] = image.layers
    return {} if image.type == "other" else sizes


def _key_exceeded(image: NewImage, gpu: Gpu) -> str | None:
    sizes = _sizes_of(image).items()
    return next((key for key, size in sizes if size > getattr(gpu.images, key, 0)), None)
