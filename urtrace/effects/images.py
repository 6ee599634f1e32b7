"""Image geometry: an image's size, and the bytes that a read or a write of it covers."""

from math import prod

from urtrace.effects.kinds import Access, Box, BufferAccess, ImageAccess, NewImage


def extents(image: NewImage) -> tuple[int, ...]:
    """The size in pixels, along each axis that the image has."""
    return {
        "1d": (image.width,),
        "1d array": (image.width, image.layers),
        "2d": (image.width, image.height),
        "2d array": (image.width, image.height, image.layers),
        "3d": (image.width, image.height, image.depth),
    }.get(image.type, ())


def pixel_bytes(image: NewImage) -> int:
    """At least this many: a padding channel is not counted. 0 for an unknown format."""
    return image.channel_bytes * (1 if image.is_packed else image.channels)


def host_access(access: ImageAccess, image: NewImage) -> Access:
    """The other side of an image's read or write."""
    width, height, depth = access.region
    is_row_per_layer = image.type == "1d array"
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


def buffer_access(access: ImageAccess, image: NewImage) -> BufferAccess:
    """The other side of a copy between an image and a buffer, which has no gaps."""
    return BufferAccess(
        buffer=access.buffer,
        parameter="src_buffer" if access.writes else "dst_buffer",
        offset=access.offset,
        width=prod(access.region) * pixel_bytes(image),
        reads=access.writes,
        writes=not access.writes,
    )


def box_in_buffer(access: ImageAccess, image: NewImage) -> Box:
    """The access, in the bytes of the buffer that the image shows."""
    (x, y, _), (columns, rows, _), size = access.origin, access.region, pixel_bytes(image)
    pitch = image.row_pitch or image.width * size
    return Box(access.parameter, columns * size, rows, origin=(x * size, y, 0), row_pitch=pitch)


def pixel_box(access: ImageAccess, image: NewImage) -> Box:
    """The access, as if the image were an array with a byte for each pixel."""
    width, height, *_ = *extents(image), 1, 1
    box = Box(access.parameter, *access.region, origin=access.origin)
    box.row_pitch, box.slice_pitch = width, width * height
    return box
