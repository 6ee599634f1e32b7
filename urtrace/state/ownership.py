"""Ownership: which handles and allocations the program could still reach as its exit began."""

from enum import Enum, auto

from urtrace.state.objects.object import Object
from urtrace.state.stacks import Stacks
from urtrace.trace.call import Call
from urtrace.trace.records import Owned


class Fate(Enum):
    OWNED = auto()
    UNDECIDED = auto()  # the search gave up, or found only a doubtful way to it
    LOST = auto()


class Owners:
    def __init__(self, stacks: Stacks) -> None:
        self._stacks = stacks
        self._fates: dict[int, Fate] = {}

    def note(self, found: Owned, call: Call) -> None:
        if self._fates.get(found.address) is not Fate.OWNED:
            self._fates[found.address] = Fate.UNDECIDED if found.is_doubtful else Fate.OWNED

    def of_memory(self, address: int) -> Fate:
        return self._fates.get(address) or self._fates.get(0, Fate.LOST)

    def of_object(self, obj: Object) -> Fate:
        """A variable keeps a handle's value after it is released, so one that the program has
        retained or released proves nothing. SYCL's objects do hold a reference."""
        has_one_owner = not obj.history or self._stacks.is_sycl(obj.created.stack)
        return self.of_memory(obj.handle[1]) if has_one_owner else Fate.LOST
