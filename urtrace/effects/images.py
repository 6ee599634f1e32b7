"""The geometry of images."""

import re

from urtrace.effects.kinds import Access, Box, ImageAccess, ImageShape

_PACKED_BYTES = {"UNORM_SHORT_565": 2, "UNORM_SHORT_555": 2, "INT_101010": 4}
_FLOAT_BYTES = {"HALF_FLOAT": 2, "FLOAT": 4}


def extents(image: ImageShape) -> tuple[int, ...]:
    """The size in pixels, along each axis that the image has."""
    return {
        "IMAGE1D": (image.width,),
        "IMAGE1D_BUFFER": (image.width,),
        "IMAGE1D_ARRAY": (image.width, image.layers),
        "IMAGE2D": (image.width, image.height),
        "IMAGE2D_ARRAY": (image.width, image.height, image.layers),
        "IMAGE3D": (image.width, image.height, image.depth),
    }.get(image.type, ())


def pixel_bytes(image: ImageShape) -> int:
    """At least this many: a padding channel is not counted. 0 for an unknown format."""
    if image.channel_type in _PACKED_BYTES:
        return _PACKED_BYTES[image.channel_type]
    bits = re.search(r"INT(8|16|32)$", image.channel_type)
    channel = int(bits[1]) // 8 if bits else _FLOAT_BYTES.get(image.channel_type, 0)
    letters = re.fullmatch(r"S?([RGBA]+)X?", image.channel_order)
    return channel * (len(letters[1]) if letters else 1)


def host_access(access: ImageAccess, image: ImageShape) -> Access:
    """The other side of an image's read or write."""
    width, height, depth = access.region
    is_row_per_layer = image.type == "IMAGE1D_ARRAY"
    return Access(
        pointer=access.host,
        owner=access.owner,
        host_side=True,
        parameter="the host pointer",
        width=width * pixel_bytes(image),
        height=height,
        depth=depth,
        row_pitch=(is_row_per_layer and access.slice_pitch) or access.row_pitch,
        slice_pitch=access.slice_pitch,
        reads=access.writes,
        writes=not access.writes,
    )


def pixel_box(access: ImageAccess, image: ImageShape) -> Box:
    """The access, as if the image were an array with a byte for each pixel."""
    width, height, *_ = *extents(image), 1, 1
    columns, rows, slices = access.region
    return Box(
        parameter=access.parameter,
        width=columns,
        height=rows,
        depth=slices,
        origin=access.origin,
        row_pitch=width,
        slice_pitch=width * height,
    )
