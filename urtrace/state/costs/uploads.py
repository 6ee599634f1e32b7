"""Uploads: the bytes that device memory is certain to hold, known by their digests."""

from msgspec import Struct

from urtrace.geometry.ranges import Ranges
from urtrace.state.memory.kernel_uses import KernelUse
from urtrace.state.memory.uses import BoxUse
from urtrace.state.model import Allocation, Command, Object, Space
from urtrace.trace.call import Call


class _Upload(Struct):
    start: int
    end: int
    digest: int
    call: Call


class Uploads(Struct):
    _contents: dict[Space, Ranges[_Upload]] = {}

    def add(self, target: BoxUse, digest: int, call: Call) -> Call | None:
        """Returns the earlier upload, if one has put the same bytes there."""
        region = target.footprints()[0].region
        uploads = self._contents.setdefault(target.space, Ranges())
        old = uploads.by_start.get(region.start)
        if old and (old.end, old.digest) == (region.end, digest):
            return old.call
        uploads.remove_overlapping(region)
        uploads.add(_Upload(region.start, region.end, digest, call))
        return None

    def overwrite(self, command: Command) -> None:
        # An image may be made of a buffer.
        has_image = any(isinstance(use.space, Object) and use.space.image for use in command.uses)
        if command.writes_unseen or command.role == "replay" or has_image:
            self._contents.clear()
        for use in (each for each in command.uses if each.space in self._contents):
            if isinstance(use, BoxUse) and command.role in ("copy", "fill"):
                for footprint in use.footprints() if use.writes else ():
                    self._contents[use.space].remove_overlapping(footprint.region)
            elif not isinstance(use, KernelUse) or use.may_write():
                self.forget(use.space)

    def forget(self, space: Space) -> None:
        self._contents.pop(space, None)


def is_device_only(space: Space) -> bool:
    """Whether only commands can touch this memory."""
    if isinstance(space, Allocation):
        return space.kind == "device"
    return bool(space and not (space.has_unseen_users or space.host_pointer))
