"""Ownership: the handles and allocations that the program still had a pointer to at its exit."""

from enum import Enum, auto

from msgspec import Struct

from urtrace.state.model import Object
from urtrace.state.stacks import Stacks
from urtrace.trace.call import Call
from urtrace.trace.records import Owned


class Fate(Enum):
    OWNED = auto()
    UNDECIDED = auto()  # the search gave up, or found only a pointer that may be stale
    LOST = auto()


class Owners(Struct):
    _stacks: Stacks
    _fates: dict[int, Fate] = {}

    def note(self, found: Owned, call: Call) -> None:
        if self._fates.get(found.address) is not Fate.OWNED:
            self._fates[found.address] = Fate.UNDECIDED if found.is_doubtful else Fate.OWNED

    def of_memory(self, address: int) -> Fate:
        return self._fates.get(address) or self._fates.get(0, Fate.LOST)

    def of_object(self, obj: Object) -> Fate:
        """A variable keeps a handle's value after its release. So finding the value proves nothing
        if the program retains or releases the handle itself, as opposed to leaving that to SYCL."""
        has_one_owner = not obj.history or self._stacks.is_sycl(obj.created.stack)
        return self.of_memory(obj.handle[1]) if has_one_owner else Fate.LOST
