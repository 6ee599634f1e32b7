"""A launch: its arguments, the pointers among them, and what the kernel does through each."""

from collections.abc import Callable, Iterator, Sequence

from urtrace.effects.kinds import Argument, Effect, Launch, PassPointer, SetArgument, Use
from urtrace.spirv import memory
from urtrace.spirv.kernel import Kernel, Passing
from urtrace.spirv.values import Slot
from urtrace.state.allocations import Allocations
from urtrace.state.commands import Reach, Touch
from urtrace.state.facts import (
    Action,
    ArgumentsGiven,
    Cause,
    Dangling,
    ForeignPointer,
    KernelPointer,
    Launched,
)
from urtrace.state.objects import Objects
from urtrace.state.programs import Programs
from urtrace.state.regions import Region
from urtrace.state.submissions import Submissions
from urtrace.state.things import Allocation, Bound, Object, Writer
from urtrace.trace.call import Call

_MAX_WRITERS = 6
_READS = (memory.Use(None, 1, (), writes=False),)
_WRITES = (memory.Use(None, 1, (), writes=True),)


class KernelReach(Reach):
    uses: Sequence[memory.Use]
    pointer: int
    bounds: Region | None  # of its allocation or buffer
    launched: Launched

    def may_write(self) -> bool:
        code = self.launched.code
        return self.writes or not self.uses or not code or code.uses is None

    def is_real(self) -> bool:
        items = self.launched.work_items()
        return not self.launched.code or not self.uses or not all(map(items.rules_out, self.uses))

    def find(self) -> list[Touch]:
        touches, bounds = [], self.bounds
        for (
            offset,
            size,
            writes,
            is_atomic,
            is_somewhere,
            is_guess,
        ) in self.launched.work_items().extents(self.uses):
            region = Region(self.pointer + offset, self.pointer + offset + size)
            if size > 0:
                touches.append(Touch(region, writes, is_atomic, is_guess=is_guess))
            elif bounds and is_somewhere:
                touches.append(Touch(bounds, writes, is_atomic, is_somewhere))
        return touches


class Kernels:
    def __init__(
        self,
        announce: Callable[[Effect], None],
        objects: Objects,
        allocations: Allocations,
        submissions: Submissions,
    ) -> None:
        self._announce = announce
        self._objects, self._allocations, self._submissions = objects, allocations, submissions
        self.programs = Programs(objects)
        self._replaced: dict[int, Bound | None] = {}  # by thread
        self.unread = 0  # launched kernels whose code is not known

    def set_argument(self, given: SetArgument, call: Call) -> None:
        if kernel := self._objects.live.get(given.kernel):
            fields = given.size, given.value, given.pointer, given.handle, given.flags
            argument = Argument(given.index, given.kind, *fields)
            arguments = kernel.arguments = kernel.arguments or {}
            self._replaced[call.thread] = arguments.get(given.index)
            arguments[given.index] = self._bind(argument)
            if code := self.programs.code_of(kernel):
                self._announce(ArgumentsGiven(kernel, code, [argument]))

    def undo_set_argument(self, given: SetArgument, call: Call) -> None:
        if (kernel := self._objects.live.get(given.kernel)) and kernel.arguments:
            del kernel.arguments[given.index]
            if earlier := self._replaced.pop(call.thread, None):
                kernel.arguments[given.index] = earlier

    def launch(self, launch: Launch, call: Call) -> None:
        kernel = self._objects.live.get(launch.kernel)
        arguments = dict(kernel.arguments or ()) if kernel else {}
        for index, (_, thing, _) in arguments.items():
            if isinstance(thing, Object) and not self._objects.is_live(thing):
                use = Use(thing.handle, f"argument {index}")
                self._announce(Dangling(use, Action.USE, Cause.RELEASED, thing, thing.released))
        for argument in launch.arguments:
            arguments[argument.index] = self._bind(argument)
        code = self.programs.code_of(kernel) if kernel else None
        uses = code.uses if code else None
        if kernel and not kernel.was_launched:
            kernel.was_launched = True
            self.unread += uses is None
        if kernel and code and launch.arguments:
            self._announce(ArgumentsGiven(kernel, code, launch.arguments))
        launched = Launched(launch, kernel, code, arguments)
        self._announce(launched)

        submissions, context = self._submissions, self._objects.context_of(launch.owner)
        submissions.kernel, submissions.writes_unseen = kernel, not code or code.writes_elsewhere
        device = queue.device if (queue := self._objects.find(launch.owner)) else None
        for slot, (argument, thing, is_certain) in self._pointers(arguments, code):
            used: Sequence[memory.Use] | None = _READS if uses is None else uses.get(slot)
            if used is None:
                continue
            if isinstance(thing, Object):
                used = _within_flags(used if uses is not None else None, argument)
            submissions.reaches.append(reach := self._reach(argument, thing, used, launched))
            if isinstance(thing, Allocation) and (not thing.freed or reach.is_real()):
                passed = KernelPointer(slot.argument, argument.pointer, thing, is_certain, context)
                self._announce(passed)
            self._note_owner(reach, device, call)

    def pass_pointer(self, passed: PassPointer, call: Call) -> None:
        _, thing, is_certain = self._bind(Argument(passed.index, "POINTER", pointer=passed.pointer))
        if isinstance(thing, Allocation):
            context = self._objects.context_of(passed.owner)
            self._announce(KernelPointer(passed.index, passed.pointer, thing, is_certain, context))

    def _note_owner(self, reach: KernelReach, device: Object | None, call: Call) -> None:
        space = reach.space
        if isinstance(space, Object):
            return
        if device and (not space or (space.device and space.device is not device)):
            self._announce(ForeignPointer(reach, device))
        if space and reach.may_write():
            writers = space.writers = space.writers or {}
            writers.pop(call.stack, None)
            writers[call.stack] = Writer(call, reach.launched.kernel, reach)
            if len(writers) > _MAX_WRITERS:
                del writers[next(iter(writers))]

    def _bind(self, argument: Argument) -> Bound:
        if argument.handle:
            return Bound(argument, self._objects.live.get(argument.handle), True)
        allocation = self._allocations.meant_by(argument.pointer) if argument.pointer else None
        is_certain = not allocation or not allocation.freed or allocation.is_reserved
        return Bound(argument, allocation, is_certain)

    def _pointers(
        self, arguments: dict[int, Bound], code: Kernel | None
    ) -> Iterator[tuple[Slot, Bound]]:
        parameters = code.parameters if code else ()
        for index, bound in arguments.items():
            argument = bound.argument
            if argument.pointer or (bound.thing and argument.kind == "MEM_OBJ"):
                yield Slot(index), bound
            elif argument.value and index < len(parameters):
                passing, size, offsets = parameters[index]
                if passing is Passing.GLOBAL:
                    size, offsets = 8, (0,)
                for offset in offsets if size == len(argument.value) else ():
                    if pointer := int.from_bytes(argument.value[offset : offset + 8], "little"):
                        yield Slot(index, offset), self._bind(Argument(index, "", pointer=pointer))

    def _reach(
        self,
        argument: Argument,
        thing: Allocation | Object | None,
        uses: Sequence[memory.Use],
        launched: Launched,
    ) -> KernelReach:
        pointer, bounds = argument.pointer, None
        space = thing or self._allocations.ending_at(pointer)
        if isinstance(space, Object):
            size = space.size
            space, pointer = space.place
            bounds = Region(pointer, pointer + size) if size else None
        elif space:
            bounds = Region(space.start, space.end)
        writes, name = any(use.writes for use in uses), f"argument {argument.index}"
        return KernelReach(space, name, writes, None, uses, pointer, bounds, launched)


def _within_flags(uses: Sequence[memory.Use] | None, argument: Argument) -> Sequence[memory.Use]:
    """An accessor's flags say what may be done. Read-write is also what saying nothing means."""
    if uses is None:
        return _WRITES if "WRITE_ONLY" in argument.flags else _READS
    return [use for use in uses if not use.writes or "READ_ONLY" not in argument.flags]
