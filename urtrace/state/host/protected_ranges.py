"""Protected ranges: the memory that the host must not touch until it has waited for a command.

The shim lets each command run to its end, and then has its memory protected for as long as the
program has not waited for it. What a command has written into a buffer's host memory stays
protected after that, until the program maps or reads the buffer.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable

from msgspec import Struct, field, structs

from urtrace.geometry.regions import Region
from urtrace.kernels.analysis.memory import HostSharing
from urtrace.state.facts import Side
from urtrace.state.host.facts import SharedWithKernel
from urtrace.state.host.requests import PAGE, Coverage, coverage_of
from urtrace.state.host.watchpoints import Watchpoints
from urtrace.state.model import Allocation, Command, Mapping, Object, Space
from urtrace.state.order.part import Part
from urtrace.state.played import PlayedGpu
from urtrace.state.samples import Samples
from urtrace.state.unchecked import Unchecked
from urtrace.trace.call import Call
from urtrace.trace.protocol import ProtectionKind, ProtectionRequest
from urtrace.trace.records import Synchronized

_MAX_WRITERS = 8  # written ranges that stay protected for one buffer


class ProtectedRange(Struct, eq=False):
    bit: int = 0  # of its command
    event: Object | None = None
    pages: dict[Space, list[ProtectionRequest]] = {}
    word_groups: int = 0  # how many groups of its words have asked for watchpoints
    written: list[Side] = []  # in a buffer's host memory
    is_counted: bool = False
    unmap: Command | None = None  # the unmap, if this is the memory of a former mapping


class ProtectedRanges(Part):
    _played: PlayedGpu
    _samples: Samples
    commands: int = 0  # the set of commands that have a protected range
    of_buffers: dict[Object, dict[Hashable, ProtectedRange]] = {}
    _of_commands: dict[Command, ProtectedRange] = {}
    _on_queues: Counter[Object | None] = field(default_factory=Counter)
    _latest: dict[int, tuple[Command, Object | None]] = {}  # by thread
    _watchpoints: Watchpoints[tuple[ProtectedRange, int]] = field(default_factory=Watchpoints)
    _requests: list[ProtectionRequest] = []

    def take_requests(self) -> list[ProtectionRequest]:
        """The new requests. Commands that native code may wait for unseen are unprotected first."""
        for command in list(self._timeline.members(self.commands & self._timeline.native)):
            self.unprotect(command)
        moves, unserved = self._watchpoints.reassign()
        for protected, _ in unserved:
            self._count_partial(protected)
        requests, self._requests = [*self._requests, *moves], []
        return requests

    def commit(self, command: Command, event: Object | None) -> None:
        self._latest[command.call.thread] = command, event
        self._samples.all_commands += not command.is_blocking
        if not self.commands and not self.of_buffers:
            return
        if _sharing_of(command) is HostSharing.EVERYTHING:
            for earlier in list(self._timeline.members(self.commands & command.ancestors)):
                self.retire(earlier, is_complete=False)
        for use in command.uses:
            if isinstance(buffer := use.space, Object) and _fetches(command, buffer):
                self.unprotect_buffer(buffer)

    def protect(self, synchronized: Synchronized, call: Call) -> None:
        if synchronized.thread not in self._latest:
            return
        command, event = self._latest.pop(synchronized.thread)
        protected = self._of_commands[command] = ProtectedRange(command.bit, event)
        self.commands |= command.bit
        self._samples.commands += 1
        self._on_queues[command.queue] += 1
        if _sharing_of(command) is HostSharing.EVERYTHING and not self._taken_whole(command):
            self.retire(command, is_complete=False)
        elif not command.bit or command.bit & self._timeline.native or command.is_reported:
            self.unprotect(command)
        else:
            self._protect_uses(command, protected)

    def kernel_with(self, allocation: Allocation) -> Command | None:
        """A kernel that has the whole of this allocation."""
        users = self._conflicts.users().get(allocation, 0) & self.commands
        return next(
            (e for e in self._timeline.members(users) if allocation in self._taken_whole(e)), None
        )

    def unprotect(self, command: Command) -> None:
        if protected := self._of_commands.pop(command, None):
            self.commands ^= protected.bit
            self._end(protected)
            self._tell_complete(protected.event)
            self._on_queues[command.queue] -= 1
            if not self._on_queues[command.queue]:
                del self._on_queues[command.queue]
                self._tell_complete(command.queue)

    def end_all(self) -> None:
        for command in list(self._of_commands):
            self.unprotect(command)
        for buffer in list(self.of_buffers):
            self.unprotect_buffer(buffer)

    def unprotect_allocation(self, allocation: Allocation) -> None:
        users = self._conflicts.users().get(allocation, 0) if self.commands else 0
        for command in self._timeline.members(users & self.commands):
            self._unprotect_pages(self._of_commands[command].pages.pop(allocation, ()))

    def unprotect_buffer(self, buffer: Object) -> None:
        for protected in self.of_buffers.pop(buffer, {}).values():
            self._end(protected)

    def return_buffer(self, buffer: Object) -> None:
        """After a release, the driver frees its own memory as soon as an unmap has run."""
        self.unprotect_buffer(buffer)
        root = buffer.place[0]
        for command in [] if root.host_pointer else list(self._of_commands):
            if isinstance(command.takes, Mapping) and command.takes.root is root:
                self.unprotect(command)

    def retire(self, command: Command, is_complete: bool) -> None:
        if not is_complete and command in self._of_commands:
            self._unchecked[Unchecked.COMMANDS_NOT_PROTECTED] += 1
        self.unprotect(command)

    def _protect_uses(self, command: Command, protected: ProtectedRange) -> None:
        sides: dict[tuple[Space, bool], list[Side]] = defaultdict(list)
        for usm in (whole := self._taken_whole(command)):
            protected.pages[usm] = coverage_of([Region(usm.start, usm.end)], True, usm).pages
            self._requests += protected.pages[usm]
        for use in command.uses:
            for footprint in () if use.space in whole else use.possible():
                if is_protected(side := Side(command, use, footprint)):
                    sides[use.space, footprint.writes].append(side)
                elif not footprint.is_certain or _sharing_of(command) is HostSharing.EVERYTHING:
                    self._count_partial(protected)
        for (space, writes), found in sides.items():
            self._extend(protected, space, found)
            if writes and isinstance(space, Object):
                self._protect_for_buffer(space, found)
            elif not space and isinstance(command.takes, Mapping):
                self._protect_unmapped(command, command.takes, found)

    def _taken_whole(self, command: Command) -> set[Allocation]:
        """The shared allocations that a kernel uses, if the played GPU lets the host touch no part
        of them meanwhile. Each has pages of its own."""
        gpu = self._played.gpu
        if not gpu or "concurrent_access" in gpu.usm.get("shared", ()) or command.role != "kernel":
            return set()
        uses = command.uses if SharedWithKernel in self._wanted else ()
        used = (use.space for use in uses if any(each.is_certain for each in use.footprints()))
        usm = (each for each in used if isinstance(each, Allocation) and not each.freed)
        return {each for each in usm if each.kind == "shared" and not each.start % PAGE}

    def _extend(self, protected: ProtectedRange, space: Space, sides: list[Side]) -> None:
        if not (coverage := _coverage_of(space, sides)):
            return
        protected.pages.setdefault(space, []).extend(coverage.pages)
        self._requests += coverage.pages
        if isinstance(space, Allocation) and space.kind == "device":
            # The program can touch none of it anyway. Only a library such as oneMKL can.
            is_in_pages = coverage.is_whole and not coverage.words
            is_whole = is_in_pages or not self._stacks.has_device_library
        else:
            self._watchpoints.add((protected, protected.word_groups), coverage.words)
            protected.word_groups, is_whole = protected.word_groups + 1, coverage.is_whole
        if not is_whole:
            self._count_partial(protected)

    def _protect_for_buffer(self, buffer: Object, written: list[Side]) -> None:
        is_mapped = buffer in self._mappings.by_space
        needs_map = buffer.host_pointer and not buffer.is_coherent
        if not needs_map or buffer.is_native or is_mapped or not buffer.references:
            return
        ranges = self.of_buffers.setdefault(buffer, {})
        key = tuple(side.footprint.region for side in written)
        if key not in ranges:
            if len(ranges) == _MAX_WRITERS:
                self._end(ranges.pop(next(iter(ranges))))
                self._unchecked[Unchecked.COMMANDS_PARTLY_PROTECTED] += 1
            ranges[key] = ProtectedRange(is_counted=True)
            self._extend(ranges[key], buffer, written)
        ranges[key].written = written

    def _protect_unmapped(self, unmap: Command, mapping: Mapping, view: list[Side]) -> None:
        """On the devices that are protected, a mapping's memory is the buffer's own."""
        root = mapping.root
        if not (mapping.is_closed and isinstance(root, Object) and root.references):
            return
        if not root.is_native and root not in self._mappings.by_space:
            self.unprotect_buffer(root)
            protected = ProtectedRange(is_counted=True, unmap=unmap)
            self.of_buffers[root] = {None: protected}
            self._extend(protected, None, view)

    def _end(self, protected: ProtectedRange) -> None:
        for pages in protected.pages.values():
            self._unprotect_pages(pages)
        for number in range(protected.word_groups):
            self._watchpoints.remove((protected, number))

    def _tell_complete(self, obj: Object | None) -> None:
        """Tell the shim that an event or a queue is complete, unless its address is reused."""
        if obj and self._live.get(obj.handle, obj) is obj:
            self._requests += [ProtectionRequest(ProtectionKind.HANDLE_COMPLETE, obj.handle[1], 0)]

    def _unprotect_pages(self, pages: Iterable[ProtectionRequest]) -> None:
        self._requests += (each._replace(value=-1) for each in pages)

    def _count_partial(self, protected: ProtectedRange) -> None:
        self._unchecked[Unchecked.COMMANDS_PARTLY_PROTECTED] += not protected.is_counted
        protected.is_counted = True


def is_protected(side: Side) -> bool:
    """Only bytes that a command is certain to use, and does not share with the host by atomics."""
    footprint, sharing = side.footprint, _sharing_of(side.command)
    is_shared = sharing >= (HostSharing.ATOMICS if footprint.is_atomic else HostSharing.EVERYTHING)
    return footprint.is_certain and not is_shared


def _sharing_of(command: Command) -> HostSharing:
    if command.code:
        return command.code.host_sharing
    return HostSharing.EVERYTHING if command.role == "kernel" else HostSharing.NOTHING


def _fetches(command: Command, buffer: Object) -> bool:
    """Whether the command brings a buffer's host memory up to date."""
    behind = Region(buffer.host_pointer, buffer.host_pointer + (buffer.size or 0))
    targets = (use for use in command.uses if use.writes and not isinstance(use.space, Object))
    written = (each.region for use in targets for each in use.footprints())
    return command.role == "map" or (command.role == "copy" and any(map(behind.meets, written)))


def _coverage_of(space: Space, sides: list[Side]) -> Coverage | None:
    regions, writes = [side.footprint.region for side in sides], sides[0].footprint.writes
    if not isinstance(space, Object):
        return None if space and space.freed else coverage_of(regions, writes, space)
    base, size = space.host_pointer, space.size or 0
    behind = (structs.replace(each, end=min(each.end, size)).moved(base) for each in regions)
    return coverage_of(behind, writes) if base else None
