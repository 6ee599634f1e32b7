"""Launches: a kernel's arguments, the pointers among them, and what it does through each."""

from collections.abc import Sequence
from functools import lru_cache
from math import prod

from urtrace.effects.kinds import Argument, HandleUse, Launch, UpdateLaunches
from urtrace.kernels.analysis.memory import ASSUMED_READ, KernelAccesses
from urtrace.kernels.kernel import Kernel
from urtrace.state import facts
from urtrace.state.facts import Action, Cause, Launched
from urtrace.state.memory.argument_layout import layout_of, pointers_in
from urtrace.state.memory.arguments import KernelArguments
from urtrace.state.memory.bounds import Bounds
from urtrace.state.memory.kernel_uses import NEAR, KernelUse
from urtrace.state.memory.part import MemoryPart
from urtrace.state.memory.variables import device_of
from urtrace.state.model import Allocation, BoundArgument, Command, Object, Writer, buffer_of
from urtrace.state.objects.programs import Programs
from urtrace.state.objects.properties import Properties
from urtrace.state.played import PlayedGpu
from urtrace.state.unchecked import Unchecked
from urtrace.trace.call import Call

_MAX_WRITERS = 6
_UNREAD = (ASSUMED_READ,), False  # the accesses of a kernel whose code is not read
_WRITE_ONLY = (ASSUMED_READ._replace(writes=True),), True


class Launches(MemoryPart):
    programs: Programs
    _properties: Properties
    _played: PlayedGpu
    _arguments: KernelArguments
    bounds: Bounds
    counts_unread_code: bool = True  # False if a subscriber sees all that a launch does

    def launch(self, launch: Launch, command: Command) -> Launched:
        """Fill in the command's kernel, and the memory that it uses."""
        live, arguments = self._live, launch.arguments
        kernel, owner = live.get(launch.kernel), command.queue or live.get(launch.owner)
        if kernel and (program := kernel.program) and program.by_device:
            kernel.program = program.on(device_of(owner))
        command.call.launches, command.sizes = kernel.label if kernel else None, launch.sizes
        traits = launch.kernel[0].traits
        if traits.has_unseen_calls and self._natives.has_unseen_arguments:
            self._unchecked[Unchecked.LAUNCHES_WITH_UNSEEN_ARGUMENTS] += 1
            command.kernel, command.writes_unseen = kernel, True
            return Launched(launch, kernel, None, (), owner)
        code = self.programs.code_of(kernel) if kernel else None
        if kernel and kernel.arguments:
            arguments = self._with_those_set(kernel.arguments, arguments)
            self._arguments.note_launch(kernel, command.call)
        if kernel and code and (code.may_hide_pointers or self.programs.has_constants):
            layout, arguments = layout_of(code, arguments, self._objects, self._allocations)
            code = self.programs.code_of(kernel, layout)
        launched = Launched(launch, kernel, code, arguments, owner)
        # Most launches have the shape of the last, and the rules would say the same of it.
        shape: list[object] = [code, owner and owner.device, self._properties.answers, launch.group]
        for each in launch.arguments:
            shape += each.index, each.kind, each.size, not each.value
        if not code or code.takes_limited_memory:
            shape += launched.local_memory(), launched.constant_buffers(live)
        if (gpu := self._played.gpu) and gpu.limits.work_groups:
            shape.append(launch.sizes)
        command.kernel, command.writes_unseen = kernel, not code or code.writes_elsewhere
        command.code = code
        if kernel and shape != kernel.accepted_launch:
            self._examine(kernel, launched, command, shape)
        if (size := self._played.whole_sub_groups) and launch.group and prod(launch.group) % size:
            self._count_partial_sub_groups(code)
        if traits.allows_empty_launches and not launch.sizes:  # nothing runs
            return launched
        for argument in launched.arguments:
            if argument.pointer and argument.kind != "unknown":
                self._follow(argument, 0, argument.pointer, launched, command)
            elif argument.kind == "memory":
                self._follow_buffer(argument, launched, command)
            elif code and argument.index in code.pointer_holders:
                for offset, pointer in code.parameters[argument.index].pointers_in(argument.value):
                    self._follow(Argument(argument.index), offset, pointer, launched, command)
            elif not code and argument.kind == "value":
                self._guess_pointers(argument, launched, command)
        return launched

    def arguments_of(self, launch: Launch) -> list[Argument]:
        """A launch's arguments in order, whether they are passed with it or were set before."""
        kernel = self._live.get(launch.kernel)
        on_kernel = (kernel and kernel.arguments) or {}
        every = on_kernel | {each.index: each for each in launch.arguments}
        return [every[index] for index in sorted(every)]

    def update(self, update: UpdateLaunches, call: Call) -> None:
        context = self._objects.context_of(update.owner)
        for each in update.pointers:
            allocation = self._allocations.meant_by(each.pointer)
            if allocation and not self._allocations.ending_at(each.pointer):
                target = allocation, allocation.is_certain, context
                self._announce(facts.KernelPointer(each.index, each.pointer, *target))

    def _examine(self, kernel: Object, launched: Launched, command: Command, shape: object) -> None:
        launch, code = launched.launch, launched.code
        if kernel.accepted_launch is None:
            self._count_gaps(kernel, code)
            if code:
                self._announce(facts.FirstLaunch(command, code))
        given = code and facts.ArgumentsGiven(kernel, code, launch.arguments)
        is_faulty = bool(given and self._announce(given)) | self._announce(launched)
        latest = {each.index: each for each in launched.arguments}
        if is_repeating := len(latest) < len(launched.arguments):
            launched.arguments = list(latest.values())
        kernel.accepted_launch = () if is_faulty or is_repeating else shape

    def _count_gaps(self, kernel: Object, code: Kernel | None) -> None:
        if not code or code.accesses is None:
            self._unchecked[self.programs.finder.why_unread(kernel.program)] += 1
        if not self.counts_unread_code:
            return
        if code and code.is_partly_read:
            self._unchecked[Unchecked.KERNELS_PARTLY_READ] += 1
        if code and code.has_stray_pointers:
            self._unchecked[Unchecked.KERNELS_LOADING_POINTERS] += 1

    def _count_partial_sub_groups(self, code: Kernel | None) -> None:
        if not code or code.needs.sub_groups:
            self._unchecked[Unchecked.LAUNCHES_WITH_PARTIAL_SUB_GROUPS] += 1

    def _with_those_set(
        self, on_kernel: dict[int, BoundArgument], given: Sequence[Argument]
    ) -> list[Argument]:
        for index, bound in on_kernel.items():
            if (obj := bound.object) and not obj.references and not self._objects.is_live(obj):
                use = HandleUse(obj.handle, _name(index))
                self._announce(facts.Dangling(use, Action.USE, Cause.RELEASED, obj, obj.released))
        every = on_kernel | {each.index: each for each in given} if given else on_kernel
        return [*every.values()]

    def _follow(
        self, argument: Argument, offset: int, pointer: int, launched: Launched, command: Command
    ) -> None:
        """Add what the kernel does through one pointer, which is at this offset of an argument."""
        index, allocations = argument.index, self._allocations
        if not (found := self._through(launched, slot := (index, offset))):
            return
        accesses, writes = found
        bound = argument if type(argument) is BoundArgument else None
        target = bound.allocation if bound else allocations.by_start.get(pointer)
        if not bound and (not target or target.freed):
            target = allocations.meant_by(pointer)
        if not (space := target or allocations.ending_at(pointer)):
            allocations.note_unknown(pointer)
        use = KernelUse(space, _name(index), writes, accesses, pointer, launched, slot)
        if used := self.bounds.allocation_used(use):
            space = use.space = used
            target = target and space
        command.uses.append(use)
        owner = launched.owner
        context, device = (owner.context, owner.device) if owner else (None, None)
        if space and space.pieces and not space.freed:
            piece = use.piece = self.bounds.piece_used(use, space)
            if piece and piece.freed and accesses and use.is_real():
                self._announce(facts.KernelPointer(index, pointer, piece, True, context, use))
        if target and (use.is_real() if target.freed else target.context is not context):
            self._check_target(use, target, (bound or target).is_certain, context)
        if device and (not space or (space.device and space.device is not device)):
            is_read = not all(each.is_assumed for each in accesses)
            foreign = facts.ForeignPointer(use, pointer, device, context, is_read, launched.code)
            use.is_reported = self._announce(foreign)
        if allocations.has_red_zones and space and use.may_write():
            _note_writer(space, command.call, use)

    def _check_target(
        self, use: KernelUse, target: Allocation, is_certain: bool, context: Object | None
    ) -> None:
        """Announce a pointer into freed or foreign memory. In a pool, a pointer at the end of one
        allocation, or just before one, lies in its neighbour, so the kernel's accesses decide."""
        pointer, allocations = use.pointer, self._allocations
        is_at_an_end = allocations.ending_at(pointer) is not None
        is_close = pointer != target.start and target.end - pointer <= NEAR
        if is_at_an_end or (is_close and allocations.live_at(target.end)):
            placed = [e.region for e in use.footprints() if not (e.is_somewhere or e.is_guess)]
            if not any(target.start <= each.start < target.end for each in placed):
                is_read = use.footprints() and not all(each.is_assumed for each in use.accesses)
                if placed or not (is_at_an_end and is_read and target.freed):
                    if target.freed and not placed:
                        self._unchecked[Unchecked.FREED_ADDRESSES_USED] += 1
                    return
                is_certain = False
        self._announce(facts.KernelPointer(use.slot[0], pointer, target, is_certain, context, use))

    def _guess_pointers(self, argument: Argument, launched: Launched, command: Command) -> None:
        """With no code to read, assume that a word that points into an allocation is a pointer."""
        index, owner = argument.index, launched.owner
        metadata = self.programs.metadata_of(launched.kernel) if launched.kernel else None
        for at, pointer, space in pointers_in(argument.value, self._allocations):
            if metadata and not any(at in used for used in metadata.values.get(index, ())):
                continue
            use = KernelUse(space, _name(index), False, _UNREAD[0], pointer, launched, (index, at))
            use.is_guessed = True
            command.uses.append(use)
            if space.freed:
                self._check_target(use, space, False, owner and owner.context)
            elif self._allocations.has_red_zones:
                _note_writer(space, command.call, use)

    def _through(
        self, launched: Launched, slot: tuple[int, int]
    ) -> tuple[KernelAccesses, bool] | None:
        """The accesses through one pointer and whether any writes, or None if it is not used."""
        code, kernel, index = launched.code, launched.kernel, slot[0]
        if code and code.accesses is not None:
            return code.slots.get(slot)
        if not kernel or not (metadata := self.programs.metadata_of(kernel)):
            return _UNREAD
        if index not in metadata.pointers and index not in metadata.values:
            return None
        return _WRITE_ONLY if metadata.pointers.get(index) else _UNREAD

    def _follow_buffer(self, argument: Argument, launched: Launched, command: Command) -> None:
        index, buffer = argument.index, buffer_of(argument, self._live)
        if not buffer or not (found := self._through(launched, slot := (index, 0))):
            return
        accesses, writes = found
        if writes and ("read-only" in buffer.flags or "read-only" in argument.flags):
            self._announce(facts.BufferWritten(launched, argument, buffer, accesses))
        if "write-only" in buffer.flags and (reads := [each for each in accesses if each.reads]):
            self._announce(facts.BufferRead(launched, argument, buffer, reads))
        if argument.flags:
            accesses = _within_flags(accesses, argument)
            writes = any(each.writes for each in accesses)
        root, base = buffer.place
        use = KernelUse(root, _name(index), writes, accesses, base, launched, slot, buffer)
        command.uses.append(use)


@lru_cache(256)  # pending commands share the text
def _name(index: int) -> str:
    return f"argument {index}"


def _note_writer(allocation: Allocation, call: Call, use: KernelUse) -> None:
    writers = allocation.writers = allocation.writers or {}
    writers.pop(call.stack, None)
    writers[call.stack] = Writer(call, use.launched.kernel, use)
    if len(writers) > _MAX_WRITERS:
        del writers[next(iter(writers))]


def _within_flags(accesses: KernelAccesses, argument: Argument) -> KernelAccesses:
    """Limit the accesses to what an accessor allows. Read-write is only the default."""
    if "write-only" in argument.flags:
        return [each._replace(writes=True) if each.is_assumed else each for each in accesses]
    return [each for each in accesses if not each.writes or "read-only" not in argument.flags]
