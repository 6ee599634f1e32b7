"""A read, write or copy reaches outside an image.

Origins and regions count pixels, and the last axis of an array counts its layers.

On a CPU device a kernel's own accesses are checked too, where no sampler defines the result: each
write, each read with no sampler, and each read whose sampler has no addressing mode.

Bad:

    // The image is 64 by 64.
    ur_rect_offset_t origin = {0, 60, 0};
    ur_rect_region_t region = {64, 8, 1};
    urEnqueueMemImageRead(queue, image, true, origin, region, 0, 0, host, 0, NULL, NULL);

Good:

    ur_rect_offset_t origin = {0, 56, 0};
"""

from collections.abc import Iterator

from urtrace.effects.images import extents
from urtrace.effects.kinds import ImageAccess
from urtrace.finding import Problem, Severity
from urtrace.kernels.probes import FaultKind
from urtrace.rule import Rule
from urtrace.state.kernel.facts import KernelFault
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.history import created
from ..wording.kernels import image_sizes, kernel_problem, pixel_at, verb, work_item

rule = Rule(
    "image-out-of-bounds",
    Severity.ERROR,
    __doc__,
    refusal="ERROR_INVALID_SIZE",
    shows_arguments=True,
)


@rule.on(ImageAccess)
def check(access: ImageAccess, state: State, call: Call) -> Iterator[Problem]:
    image = state.objects.live.get(access.image)
    if not image or not image.image or not (sizes := extents(image.image)):
        return
    # In a mipmapped image, the axis after the last real one holds the mip level.
    limits = sizes if image.image.mip_levels > 1 else (*sizes, 1, 1)
    for axis, start, length, limit in zip(
        "xyz", access.origin, access.region, limits, strict=False
    ):
        if start + length > limit:
            yield Problem(
                f"the region covers {axis} = {start}..{start + length}, but {image} "
                f"({access.parameter}) is {' by '.join(map(str, sizes))}",
                "Keep origin plus region within the image. Both count pixels, not bytes.",
                [created(image)],
                subject=access.parameter,
            )
            return


@rule.on(KernelFault)
def check_pixel(fault: KernelFault, state: State, call: Call) -> Iterator[Problem]:
    access, pixel = fault.seen.access, fault.seen.pixel
    if fault.seen.kind is not FaultKind.OUTSIDE_IMAGE or not pixel:
        return
    sizes = " by ".join(map(str, image_sizes(fault)))
    yield kernel_problem(
        fault,
        f"{work_item(access)} {verb(access)} {pixel_at(fault, pixel.coordinates)}, "
        + (f"whose size is {sizes}" if sizes else "which is outside it"),
        "Check the coordinates." + " Or read with a sampler that clamps." * (not access.writes),
    )
