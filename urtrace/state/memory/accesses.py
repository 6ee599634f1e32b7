"""Accesses: finds the memory that each one names, and announces those that may be outside it."""

from collections.abc import Sequence

from msgspec import field

from urtrace.effects import images
from urtrace.effects.kinds import Access, Box, BufferAccess, Handover, ImageAccess, VariableAccess
from urtrace.geometry.regions import Region
from urtrace.state.facts import BufferOverrun, StrayAccess
from urtrace.state.memory.part import MemoryPart
from urtrace.state.memory.uses import BoxUse, write_of
from urtrace.state.memory.variables import Variables
from urtrace.state.model import MemoryUse
from urtrace.state.unchecked import Unchecked

_ALL = Region(0, 1 << 62)  # of a buffer or an image, whose size may be unknown


class Accesses(MemoryPart):
    variables: Variables = field(default_factory=Variables)

    def resolve(self, accesses: Sequence[Box | ImageAccess | Handover]) -> list[MemoryUse]:
        uses: list[MemoryUse] = []
        for access in accesses:
            if type(access) is Access:
                pointer, size = access.pointer, access.width
                if access.height != 1 or access.depth != 1 or access.origin != (0, 0, 0):
                    size = access.span().stop
                space, owner = self._allocations.live_at(pointer), self._live.get(access.owner)
                piece = space.piece_for(pointer, pointer + size) if space and space.pieces else None
                if not (
                    space
                    and owner
                    and pointer + size <= space.end
                    and space.context is owner.context
                    and not (piece and (piece.freed or pointer + size > piece.end))
                ):
                    self._announce(StrayAccess(access, piece))
                    if not (space := self._allocations.meant_by(pointer)):
                        self._allocations.note_unknown(pointer)
                if size and pointer and (access.reads or access.writes):
                    uses.append(BoxUse(space, access.parameter, access.writes, access, pointer))
                    if piece:
                        uses[-1].piece = piece
            elif type(access) is BufferAccess:
                uses += self._in_buffer(access)
            elif type(access) is ImageAccess:
                uses += self._in_image(access)
            elif type(access) is VariableAccess:
                program, queue = self._live.get(access.program), self._live.get(access.owner)
                if access.width and (variable := self.variables.named(access.name, program, queue)):
                    uses.append(BoxUse(variable, access.parameter, access.writes, access, 0))
            elif type(access) is Handover:
                roots = (each.place[0] for each in map(self._live.get, access.objects) if each)
                uses += (write_of(root, _ALL, "its list") for root in dict.fromkeys(roots))
        return uses

    def _in_buffer(self, access: BufferAccess) -> list[MemoryUse]:
        buffer, span = self._live.get(access.buffer), access.span()
        if buffer and buffer.size is not None and span.stop > buffer.size:
            self._announce(BufferOverrun(access, buffer, buffer.size))
        if not (buffer and (access.reads or access.writes or access.is_mapped) and span):
            return []
        root, base = buffer.place
        return [BoxUse(root, access.parameter, access.writes, access, base)]

    def _in_image(self, access: ImageAccess) -> list[MemoryUse]:
        image = self._live.get(access.image)
        if not image or not image.image:
            return []
        uses: list[MemoryUse] = []
        root, base = image.place
        box = (images.pixel_box if root.image else images.box_in_buffer)(access, image.image)
        if image.image.mip_levels:
            self._unchecked[Unchecked.COMMANDS_NOT_FOLLOWED] += 1
        elif box.span():
            uses.append(BoxUse(root, access.parameter, access.writes, box, base))
        if access.host:
            self._announce(host_side := images.host_access(access, image.image))
            uses += self.resolve([host_side])
        elif access.buffer:
            uses += self._in_buffer(images.buffer_access(access, image.image))
        return uses
