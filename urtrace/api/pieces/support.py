"""The entry in the list of APIs for the two functions that urtrace.h and urtrace.pieces call."""

from urtrace.api.support import ApiSupport, Installation, ShimBuild, ShimPart


class PiecesSupport(ApiSupport):
    name = "pieces"

    def bind(self, found: Installation, build: ShimBuild) -> ShimPart:
        from urtrace.api.pieces.binding import pieces_binding

        return pieces_binding(), {}
