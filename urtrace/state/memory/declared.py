"""Declared memory: the SVM and USM that a kernel has been told it may use."""

from bisect import bisect_left

from msgspec import structs

from urtrace.effects.kinds import Declare
from urtrace.state.facts import Launched
from urtrace.state.memory.part import MemoryPart
from urtrace.state.model import Allocation, Command, Declared
from urtrace.state.unchecked import Unchecked
from urtrace.trace.call import Call

_POINTER_SIZE = 8
_ARGUMENTS = "arguments"


class DeclaredMemory(MemoryPart):
    def declare(self, given: Declare, call: Call) -> None:
        """A `Declared` is never changed, since clones and launches share it."""
        if not (kernel := self._live.get(given.kernel)):
            return
        old, what, value = kernel.declared or Declared(), given.what, given.value
        if what.endswith("pointers"):
            starts = range(0, len(value), _POINTER_SIZE)
            listed = sorted(int.from_bytes(value[n : n + _POINTER_SIZE], "little") for n in starts)
            is_cut = old.is_cut or len(value) < given.size
            kernel.declared = Declared(old.pointers | {what: listed}, old.flags, is_cut)
        elif any(value[:1]) or not given.is_lasting:
            kernel.declared = structs.replace(old, flags=old.flags | {what: any(value)})

    def note_launch(self, launched: Launched, command: Command) -> bool:
        """Native code may declare anything to a kernel that it shares."""
        if not (kernel := launched.kernel) or kernel.is_native:
            return False
        declared, pointers = kernel.declared or Declared(), []
        if declared.is_cut:
            self._unchecked[Unchecked.LAUNCHES_PARTLY_CHECKED] += 1
            return False
        lists = dict(declared.pointers)
        for argument in launched.arguments:
            if argument.kind == "unknown" and argument.pointer:  # the address of some buffer
                lists.setdefault("buffer pointers", [argument.pointer])
            elif pointer := argument.pointer:
                pointers.append(pointer)
                if not self._allocations.live_at(pointer):  # it may be the end of an array
                    pointers.append(pointer - 1)
            elif buffer := self._live.get(argument.handle):  # which may be made of SVM
                pointers.append(buffer.place[0].host_pointer)
        command.declared = Declared(lists | {_ARGUMENTS: sorted(pointers)}, declared.flags)
        return False


def covers(declared: Declared, allocation: Allocation) -> bool:
    """One pointer to any of an allocation's bytes declares it all."""
    if not allocation.needs_declaring or any(map(declared.flags.get, ("any", allocation.kind))):
        return True
    lists = declared.pointers.values()
    return any(bisect_left(e, allocation.start) < bisect_left(e, allocation.end) for e in lists)
