"""Pieces: the parts of an allocation that the program's own allocator has handed out.

A piece has its own bounds and lifetime. Races are still found in the whole allocation, so that a
command on an earlier piece conflicts with one on a piece that reuses its bytes. Freeing a piece
while commands are pending is no error: allocators rely on later commands being ordered.
"""

from urtrace.effects.kinds import CutPiece, FreePiece
from urtrace.geometry.ranges import Ranges
from urtrace.state.facts import PieceFreedTwice
from urtrace.state.memory.part import MemoryPart
from urtrace.state.model import Piece
from urtrace.state.unchecked import Unchecked
from urtrace.trace.call import Call


class Pieces(MemoryPart):
    _count: int = 0

    def cut(self, cut: CutPiece, call: Call) -> None:
        """A new piece replaces any that it overlaps, as when an arena is reset."""
        start, end = cut.pointer, cut.pointer + cut.size
        if not cut.size:
            return
        if not (block := self._allocations.live_at(start)) or end > self._allocations.end_of(block):
            self._unchecked[Unchecked.PIECES_OUTSIDE_MEMORY] += 1
            return
        self._count += 1
        piece = Piece(self._count, start, end, block.kind, block.context, call, outer=block)
        block.pieces = block.pieces or Ranges()
        block.pieces.remove_overlapping(piece)
        block.pieces.add(piece)

    def free(self, free: FreePiece, call: Call) -> None:
        block = self._allocations.live_at(free.pointer)
        piece = block.pieces.by_start.get(free.pointer) if block and block.pieces else None
        if piece and piece.freed:
            self._announce(PieceFreedTwice(piece))
        elif piece:
            piece.freed, piece.is_reserved = call, True
