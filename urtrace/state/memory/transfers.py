"""Transfers: what a copy moves, and between which kinds of memory."""

from typing import NamedTuple

from urtrace.effects.images import pixel_bytes
from urtrace.state.memory.uses import BoxUse
from urtrace.state.model import Allocation, Command, Object


class Transfer(NamedTuple):
    """A side that is not named, such as a global, is None."""

    source: BoxUse | None
    target: BoxUse | None
    size: int

    @property
    def direction(self) -> str:
        return f"{side_of(self.source)} to {side_of(self.target)}"


def transfer_of(command: Command) -> Transfer | None:
    sides = {use.writes: use for use in command.uses if isinstance(use, BoxUse)}
    if command.role != "copy" or not sides:
        return None
    return Transfer(sides.get(False), sides.get(True), max(map(_bytes_of, sides.values())))


def side_of(use: BoxUse | None) -> str:
    if use and isinstance(use.space, Allocation) and use.space.kind in ("host", "shared"):
        return use.space.kind
    return "host" if use and not use.space else "device"


def _bytes_of(use: BoxUse) -> int:
    image = use.space.image if isinstance(use.space, Object) else None
    box = use.box  # an image's is in pixels
    return box.width * box.height * box.depth * (pixel_bytes(image) if image else 1)
