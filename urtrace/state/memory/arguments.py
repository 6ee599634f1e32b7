"""Arguments: those that are set on a kernel, what their bytes name, and which thread set them."""

from msgspec import structs

from urtrace.effects.kinds import HandleUse, SetArgument
from urtrace.kernels.kernel import Kernel, Passing
from urtrace.state import facts
from urtrace.state.memory.part import MemoryPart
from urtrace.state.model import BoundArgument, Object
from urtrace.state.objects.programs import Programs
from urtrace.state.unchecked import Unchecked
from urtrace.trace.call import Call

_HANDLE_SIZE = 8
_NOUNS = {Passing.GLOBAL: "mem", Passing.IMAGE: "mem", Passing.SAMPLER: "sampler"}


class KernelArguments(MemoryPart):
    _programs: Programs

    def set(self, given: SetArgument, call: Call) -> BoundArgument | None:
        """Returns the argument that it replaces."""
        if not (kernel := self._live.get(given.kernel)):
            return None
        if (arguments := kernel.arguments) is None:
            arguments = kernel.arguments = {}
        if kernel.displaced:
            kernel.displaced.pop((call.thread, given.index), None)
        if (old := arguments.get(given.index)) and old.call:
            if old.call.thread != call.thread:
                _displace(kernel, old, old.call)
            elif old.is_accepted and (new := self._like(old, given, kernel)):
                new.call, arguments[given.index] = call, new
                return old
        new = arguments[given.index] = BoundArgument(*structs.astuple(given)[:-1])
        new.call = call
        code = self._programs.code_of(kernel)
        is_good = new.kind != "untyped" or self._give_type(new, kernel, code, call)
        if new.kind == "unknown":
            self._unchecked[Unchecked.LAUNCHES_WITH_UNSEEN_ARGUMENTS] += 1
        elif new.handle:
            new.object = self._live.get(new.handle)
        elif given.pointer and (allocation := self._allocations.meant_by(given.pointer)):
            new.allocation, new.is_certain = allocation, allocation.is_certain
        shape = new.kind, new.size, not new.value
        if code and not (old and old.is_accepted and (old.kind, old.size, not old.value) == shape):
            is_good &= not self._announce(facts.ArgumentsGiven(kernel, code, [new]))
        new.is_accepted = is_good
        new.is_plain = new.kind == "value" and (
            given.kind == "value" or bool(code) or new.size != _HANDLE_SIZE
        )
        return old

    def abort(self, given: SetArgument, old: BoundArgument | None, call: Call) -> None:
        if (kernel := self._live.get(given.kernel)) and kernel.arguments:
            kernel.arguments.pop(given.index, None)
            if old:
                kernel.arguments[given.index] = old

    def note_launch(self, kernel: Object, call: Call) -> None:
        """Two threads may have set one argument, and each have launched with the later value."""
        launches = kernel.launches = kernel.launches or {}
        launches[call.thread] = call
        if not (displaced := kernel.displaced) or not (arguments := kernel.arguments):
            return
        for (thread, index), lost in list(displaced.items()):
            kept, launch = arguments.get(index), launches.get(thread)
            if not (kept and kept.call and lost.call and launch):
                continue
            winner = launches.get(kept.call.thread)
            if winner and min(launch.number, winner.number) > kept.call.number:
                del displaced[thread, index]
                if len({(each.value, each.pointer, each.handle) for each in (kept, lost)}) > 1:
                    self._announce(facts.Interleaved(kernel, index, lost.call, kept.call, launch))

    def _like(self, old: BoundArgument, given: SetArgument, kernel: Object) -> BoundArgument | None:
        """The fast path: the old argument with new bytes, if those need no further check."""
        value = given.value
        if not value or len(value) != len(old.value) or not (old.object or old.is_plain):
            return None
        if not old.object:
            return old if value == old.value else structs.replace(old, value=value)
        handle = old.object.handle[0], int.from_bytes(value, "little")
        if (obj := self._live.get(handle)) and obj.context is kernel.context:
            return structs.replace(old, value=value, handle=handle, object=obj)
        return None

    def _give_type(
        self, new: BoundArgument, kernel: Object, code: Kernel | None, call: Call
    ) -> bool:
        """Decide what untyped bytes are. False if they should be a handle, and are not a valid one.
        With no signature, a number that equals a live handle is assumed to be that handle."""
        parameters = code.parameters if code else ()
        passing = parameters[new.index].passing if new.index < len(parameters) else Passing.OTHER
        new.kind = "value" if new.value else "local"
        if new.size != _HANDLE_SIZE or passing in (Passing.VALUE, Passing.LOCAL):
            return True
        number, types = int.from_bytes(new.value, "little"), self._objects.types_of(call.api)
        guesses = (noun for noun in ("mem", "sampler") if (types[noun], number) in self._live)
        if noun := _NOUNS.get(passing) or next(guesses, None):
            new.kind = "memory" if noun == "mem" else "sampler"
            new.handle = (types[noun], number) if number else None
        obj = self._live.get(new.handle)
        if not new.handle or (obj and obj.context is kernel.context):
            return True
        uses = HandleUse(kernel.handle, "kernel"), HandleUse(new.handle, f"argument {new.index}")
        self._objects.examine(uses, False, call)
        return False


def _displace(kernel: Object, old: BoundArgument, call: Call) -> None:
    """Another thread overwrites an argument. Remember it if its own thread has not launched yet."""
    launch = (kernel.launches or {}).get(call.thread)
    if not launch or launch.number < call.number:
        kernel.displaced = kernel.displaced or {}
        kernel.displaced[call.thread, old.index] = old
