"""Deferred races: those that are checked once the launches in them have reported their bytes."""

from itertools import islice
from typing import NamedTuple

from msgspec import Struct

from urtrace.geometry.footprints import meetings
from urtrace.state.facts import Race, Side
from urtrace.state.model import Command, Uses
from urtrace.state.order.hazards import MAX_CONFLICTS, Hazards


class Unordered(NamedTuple):
    """A command, with what the timeline forgets about it once it is complete."""

    command: Command
    uses: Uses
    is_native: bool


class DeferredRaces(Struct):
    """A command, and the earlier ones that were unordered with it when it was submitted."""

    command: Command
    uses: Uses
    earlier: list[Unordered]
    running: int  # how many of them all have not reported their bytes yet

    def check(self, hazards: Hazards) -> bool:
        """Reports the races. True if there may be another, which cannot be decided."""
        is_undecided = False
        for use in self.uses:
            near = [
                (each, its)
                for each in self.earlier
                for its in each.uses
                if its.space is use.space and (use.writes or its.writes)
            ]
            races = (
                Race(Side(self.command, use, own), Side(each.command, its, met), each.is_native)
                for each, its in near
                for own, met in islice(meetings(use.footprints(), its.footprints()), MAX_CONFLICTS)
            )
            is_undecided |= not hazards.report(races) and any(
                any(meetings(use.possible(), its.possible())) for _, its in near
            )
        return is_undecided
