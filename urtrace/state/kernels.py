"""A launch: its arguments, the pointers among them, and what the kernel does through each."""

from collections.abc import Callable, Sequence

from urtrace.effects.kinds import Argument, Effect, Launch, PassPointer, SetArgument, Use
from urtrace.spirv import memory
from urtrace.spirv.extents import Claim, Extent
from urtrace.spirv.kernel import Kernel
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
from urtrace.unchecked import Unchecked

_MAX_WRITERS = 6
_READS = (memory.ASSUMED_READ,)


class KernelReach(Reach):
    uses: Sequence[memory.Use]
    pointer: int
    buffer_size: int | None
    launched: Launched
    doubted: tuple[Touch, ...] = ()

    def may_write(self) -> bool:
        return self.writes or not self.uses or any(use.is_assumed for use in self.uses)

    def is_real(self) -> bool:
        return not self.launched.code or not self.uses or bool(self.launched.extents(self.uses))

    def find(self) -> list[Touch]:
        touches: list[Touch] = []
        for each in self.launched.extents(self.uses):
            if region := _region(each, self.pointer) if each.size else self._bounds():
                is_somewhere, is_guess = each.claim is Claim.SOMEWHERE, each.claim is Claim.GUESS
                touch = Touch(region, each.writes, each.is_atomic, is_somewhere, is_guess)
                if each.claim is Claim.DOUBT:
                    self.doubted += (touch,)
                else:
                    touches.append(touch)
        return touches

    def doubts(self) -> Sequence[Touch]:
        self.touches()
        return self.doubted

    def _bounds(self) -> Region | None:
        if isinstance(self.space, Allocation):
            return Region(self.space.start, self.space.end)
        return Region(self.pointer, self.pointer + self.buffer_size) if self.buffer_size else None


class Kernels:
    def __init__(
        self,
        announce: Callable[[Effect], None],
        objects: Objects,
        allocations: Allocations,
        submissions: Submissions,
        has_red_zones: bool,
    ) -> None:
        self._has_red_zones = has_red_zones
        self._announce = announce
        self._objects, self._allocations, self._submissions = objects, allocations, submissions
        self.programs = Programs(objects)
        self._replaced: dict[int, Bound | None] = {}  # by thread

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
        live = self._objects.live
        kernel, owner = live.get(launch.kernel), self._objects.find(launch.owner)
        arguments = self._set_on(kernel) if kernel and kernel.arguments else {}
        for argument in launch.arguments:
            arguments[argument.index] = self._bind(argument)
        code = self.programs.code_of(kernel) if kernel else None
        if kernel and not kernel.was_launched:
            kernel.was_launched = True
            self._count_gaps(code)
        if kernel and code and launch.arguments:
            self._announce(ArgumentsGiven(kernel, code, launch.arguments))
        launched = Launched(launch, kernel, code, arguments)
        self._announce(launched)

        submissions, context = self._submissions, self._objects.context_of(launch.owner)
        submissions.kernel, submissions.writes_unseen = kernel, not code or code.writes_elsewhere
        parameters = code.parameters if code else ()
        for index, bound in arguments.items():
            argument = bound.argument
            if argument.pointer or (bound.thing and argument.kind == "MEM_OBJ"):
                self._follow(bound, 0, launched, context, owner, call)
            elif argument.value and index < len(parameters):
                for offset, pointer in parameters[index].pointers_in(argument.value):
                    inner = self._bind(Argument(index, "", pointer=pointer))
                    self._follow(inner, offset, launched, context, owner, call)

    def pass_pointer(self, passed: PassPointer, call: Call) -> None:
        bound = self._bind(Argument(passed.index, "POINTER", pointer=passed.pointer))
        if isinstance(thing := bound.thing, Allocation):
            context, is_certain = self._objects.context_of(passed.owner), bound.is_certain
            self._announce(KernelPointer(passed.index, passed.pointer, thing, is_certain, context))

    def _count_gaps(self, code: Kernel | None) -> None:
        unchecked = self._submissions.unchecked
        if not code or code.uses is None:
            unchecked[Unchecked.KERNELS_WITHOUT_SPIRV] += 1
        if code and code.is_partly_read:
            unchecked[Unchecked.KERNELS_PARTLY_READ] += 1
        if code and code.has_stray_pointers:
            unchecked[Unchecked.KERNELS_LOADING_POINTERS] += 1

    def _set_on(self, kernel: Object) -> dict[int, Bound]:
        arguments = dict(kernel.arguments or ())
        for index, bound in arguments.items():
            if isinstance(thing := bound.thing, Object) and not self._objects.is_live(thing):
                use = Use(thing.handle, f"argument {index}")
                self._announce(Dangling(use, Action.USE, Cause.RELEASED, thing, thing.released))
        return arguments

    def _bind(self, argument: Argument) -> Bound:
        if argument.handle:
            return Bound(argument, self._objects.live.get(argument.handle), True)
        allocation = self._allocations.meant_by(argument.pointer) if argument.pointer else None
        is_certain = not allocation or not allocation.freed or allocation.is_reserved
        return Bound(argument, allocation, is_certain)

    def _follow(
        self,
        bound: Bound,
        offset: int,
        launched: Launched,
        context: Object | None,
        queue: Object | None,
        call: Call,
    ) -> None:
        """Add what the kernel does through one pointer, which is at this offset of an argument."""
        argument, thing, code = bound.argument, bound.thing, launched.code
        slot, pointer = (argument.index, offset), argument.pointer
        uses: Sequence[memory.Use] | None = _READS
        writes = False
        if code and code.uses is not None:
            uses, writes = code.uses.get(slot), slot in code.written
        if uses is None:
            return
        name = f"argument {argument.index}"
        if isinstance(thing, Object):
            uses, (root, base) = _within_flags(uses, argument), thing.place
            writes = any(use.writes for use in uses)
            reach = KernelReach(root, name, writes, None, uses, base, thing.size, launched)
            self._submissions.reaches.append(reach)
            return
        space = thing or self._allocations.ending_at(pointer)
        if not space:
            self._allocations.note_unknown(pointer)
        reach = KernelReach(space, name, writes, None, uses, pointer, None, launched)
        self._submissions.reaches.append(reach)
        if thing and (reach.is_real() if thing.freed else thing.context is not context):
            self._announce(KernelPointer(argument.index, pointer, thing, bound.is_certain, context))
        device = queue.device if queue else None
        if device and (not space or (space.device and space.device is not device)):
            self._announce(ForeignPointer(reach, pointer, device, context))
        if self._has_red_zones and space and reach.may_write():
            _note_writer(space, Writer(call, launched.kernel, reach))


def _region(extent: Extent, pointer: int) -> Region:
    start = pointer + extent.offset
    end = start + extent.size + sum(pitch * (count - 1) for pitch, count in extent.repeats)
    if not extent.repeats:
        return Region(start, end)
    (row_pitch, height), (slice_pitch, _), *_ = *extent.repeats, (0, 0)
    return Region(start, end, extent.size, row_pitch, height, slice_pitch)


def _note_writer(allocation: Allocation, writer: Writer) -> None:
    writers = allocation.writers = allocation.writers or {}
    writers.pop(writer.call.stack, None)
    writers[writer.call.stack] = writer
    if len(writers) > _MAX_WRITERS:
        del writers[next(iter(writers))]


def _within_flags(uses: Sequence[memory.Use], argument: Argument) -> Sequence[memory.Use]:
    """An accessor's flags say what may be done. Read-write is also what saying nothing means."""
    if "WRITE_ONLY" in argument.flags:
        return [use._replace(writes=True) if use.is_assumed else use for use in uses]
    return [use for use in uses if not use.writes or "READ_ONLY" not in argument.flags]
