"""The base of the parts of the state that follow memory: the tables that they all share."""

from msgspec import Struct

from urtrace.effects.kinds import Handle
from urtrace.state.facts import Announce
from urtrace.state.memory.allocations import Allocations
from urtrace.state.model import Object
from urtrace.state.objects.handles import Objects
from urtrace.state.objects.natives import Natives
from urtrace.state.unchecked import Counts


class MemoryPart(Struct):
    _announce: Announce
    _unchecked: Counts
    _objects: Objects
    _live: dict[Handle | None, Object]  # `Objects.live`, which nearly every call looks into
    _natives: Natives
    _allocations: Allocations
