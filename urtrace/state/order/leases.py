"""Leases: under the deep profile, the memory that is the device's until the program learns more.

A command's lease begins when it has really ended, and lasts as long as it is pending. What it has
written behind a buffer stays leased to that buffer, until the program asks for those bytes.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from msgspec import structs

from urtrace.kernels.analysis.memory import HostSharing
from urtrace.state.facts import Side
from urtrace.state.memory.regions import Region
from urtrace.state.memory.spaces import Allocation, Mapping, Space
from urtrace.state.objects.object import Object
from urtrace.state.order.command import Command
from urtrace.state.order.orders import Cover, OrderKind, ShimOrder, cover_of
from urtrace.state.order.watchpoints import Watchpoints
from urtrace.state.unchecked import Unchecked
from urtrace.trace.call import Call
from urtrace.trace.records import Synchronized

if TYPE_CHECKING:
    from urtrace.state.state import State

_MAX_WRITERS = 8  # that are kept for one buffer


@dataclass(eq=False)
class Lease:
    bit: int = 0  # of its command
    event: Object | None = None
    pages: dict[Space, list[ShimOrder]] = field(default_factory=dict)
    covers: int = 0  # each of which may want watchpoints
    written: list[Side] = field(default_factory=list)  # behind a buffer
    is_counted: bool = False
    unmap: Command | None = None  # whose mapping's memory it keeps closed


class Leases:
    def __init__(self, state: "State", are_on: bool) -> None:
        self._state, self._timeline, self.are_on = state, state.timeline, are_on
        self.leased = 0  # the commands that have one
        self.of_buffers: dict[Object, dict[Hashable, Lease]] = {}
        self._of_commands: dict[Command, Lease] = {}
        self._on_queues = Counter[Object | None]()
        self._latest: dict[int, tuple[Command, Object | None]] = {}  # by thread
        self._watchpoints = Watchpoints[tuple[Lease, int]]()
        self._orders: list[ShimOrder] = []
        if are_on:
            state.timeline.on_retire.append(self._retire)

    def take_orders(self) -> list[ShimOrder]:
        """All since the last time. Native code may learn unseen that a command is complete."""
        for command in list(self._timeline.members(self.leased & self._timeline.native)):
            self.waive(command)
        moves, short = self._watchpoints.share_out()
        for lease, _ in short:
            self._count_partial(lease)
        orders, self._orders = [*self._orders, *moves], []
        return orders

    def commit(self, command: Command, event: Object | None) -> None:
        self._latest[command.call.thread] = command, event
        if command.role == "kernel" and _sharing_of(command) is HostSharing.EVERYTHING:
            for earlier in list(self._timeline.members(self.leased & command.ancestors)):
                self._retire(earlier, is_complete=False)
        for use in command.uses:
            if isinstance(buffer := use.space, Object) and _fetches(command, buffer):
                self.end_buffer(buffer)

    def settle(self, settled: Synchronized, call: Call) -> None:
        if settled.thread not in self._latest:
            return
        command, event = self._latest.pop(settled.thread)
        lease = self._of_commands[command] = Lease(command.bit, event)
        self.leased |= command.bit
        self._on_queues[command.queue] += 1
        if command.role == "kernel" and _sharing_of(command) is HostSharing.EVERYTHING:
            self._retire(command, is_complete=False)
        elif not command.bit or command.bit & self._timeline.native or command.is_reported:
            self.waive(command)
        else:
            self._cover(command, lease)

    def waive(self, command: Command) -> None:
        if lease := self._of_commands.pop(command, None):
            self.leased ^= lease.bit
            self._end(lease)
            self._call_complete(lease.event)
            self._on_queues[command.queue] -= 1
            if not self._on_queues[command.queue]:
                del self._on_queues[command.queue]
                self._call_complete(command.queue)

    def free(self, allocation: Allocation) -> None:
        users = self._state.hazards.conflicts.users().get(allocation, 0) if self.leased else 0
        for command in self._timeline.members(users & self.leased):
            self._take_back(self._of_commands[command].pages.pop(allocation, ()))

    def end_buffer(self, buffer: Object) -> None:
        """The program has its host memory back."""
        for lease in self.of_buffers.pop(buffer, {}).values():
            self._end(lease)

    def _retire(self, command: Command, is_complete: bool) -> None:
        if not is_complete and command in self._of_commands:
            self._state.unchecked[Unchecked.COMMANDS_NOT_PROTECTED] += 1
        self.waive(command)

    def _cover(self, command: Command, lease: Lease) -> None:
        sides: dict[tuple[Space, bool], list[Side]] = defaultdict(list)
        for use in command.uses:
            for side in (Side(command, use, each) for each in (*use.footprints(), *use.doubts())):
                if is_leased(side):
                    sides[use.space, side.footprint.writes].append(side)
                elif not side.footprint.is_certain:
                    self._count_partial(lease)
        for (space, writes), found in sides.items():
            self._extend(lease, space, found)
            if writes and isinstance(space, Object):
                self._lease_to_buffer(space, found)
            elif not space and isinstance(command.takes, Mapping):
                self._close_view(command, command.takes, found)

    def _extend(self, lease: Lease, space: Space, sides: list[Side]) -> None:
        if not (cover := _cover_of(space, sides)):
            return
        lease.pages.setdefault(space, []).extend(cover.pages)
        self._orders += cover.pages
        if isinstance(space, Allocation) and space.kind == "device":
            # All of it is closed to the program. Only a library such as oneMKL may touch the rest.
            is_whole = not self._state.stacks.has_device_library or (
                cover.is_whole and not cover.words
            )
        else:
            self._watchpoints.add((lease, lease.covers), cover.words)
            lease.covers, is_whole = lease.covers + 1, cover.is_whole
        if not is_whole:
            self._count_partial(lease)

    def _lease_to_buffer(self, buffer: Object, written: list[Side]) -> None:
        is_mapped = buffer in self._state.mappings.by_space
        if not buffer.host_pointer or buffer.is_native or is_mapped or not buffer.references:
            return
        leases = self.of_buffers.setdefault(buffer, {})
        key = tuple(structs.astuple(side.footprint.region) for side in written)
        if key not in leases:
            if len(leases) == _MAX_WRITERS:
                self._end(leases.pop(next(iter(leases))))
                self._state.unchecked[Unchecked.COMMANDS_PARTLY_PROTECTED] += 1
            leases[key] = Lease(is_counted=True)
            self._extend(leases[key], buffer, written)
        leases[key].written = written

    def _close_view(self, unmap: Command, mapping: Mapping, view: list[Side]) -> None:
        """On the devices whose commands are settled, the view is the buffer's own memory."""
        root = mapping.root
        if not (mapping.is_closed and isinstance(root, Object) and root.references):
            return
        if not root.is_native and root not in self._state.mappings.by_space:
            self.end_buffer(root)
            lease = Lease(is_counted=True, unmap=unmap)
            self.of_buffers[root] = {None: lease}
            self._extend(lease, None, view)

    def _end(self, lease: Lease) -> None:
        for pages in lease.pages.values():
            self._take_back(pages)
        for number in range(lease.covers):
            self._watchpoints.remove((lease, number))

    def _call_complete(self, obj: Object | None) -> None:
        """A later object may have its address by now."""
        if obj and self._state.objects.live.get(obj.handle, obj) is obj:
            self._orders.append(ShimOrder(OrderKind.COMPLETE_HANDLE, obj.handle[1], 0))

    def _take_back(self, pages: Iterable[ShimOrder]) -> None:
        self._orders += (each._replace(value=-1) for each in pages)

    def _count_partial(self, lease: Lease) -> None:
        self._state.unchecked[Unchecked.COMMANDS_PARTLY_PROTECTED] += not lease.is_counted
        lease.is_counted = True


def is_leased(side: Side) -> bool:
    """Only bytes that a command is certain to use, and not to share with the host."""
    footprint = side.footprint
    is_shared = footprint.is_atomic and _sharing_of(side.command) is not HostSharing.NOTHING
    return footprint.is_certain and not is_shared


def _sharing_of(command: Command) -> HostSharing:
    return command.code.host_sharing if command.code else HostSharing.EVERYTHING


def _fetches(command: Command, buffer: Object) -> bool:
    """Whether it brings the host memory behind a buffer up to date."""
    behind = Region(buffer.host_pointer, buffer.host_pointer + (buffer.size or 0))
    targets = (use for use in command.uses if use.writes and not isinstance(use.space, Object))
    return command.role == "map" or (
        command.role == "copy"
        and any(each.region.meets(behind) for use in targets for each in use.footprints())
    )


def _cover_of(space: Space, sides: list[Side]) -> Cover | None:
    regions, writes = [side.footprint.region for side in sides], sides[0].footprint.writes
    if isinstance(space, Allocation):
        return None if space.freed else cover_of(regions, writes, space)
    if space is None:
        return cover_of(regions, writes)
    return cover_of(_behind(space, regions), writes) if space.host_pointer else None


def _behind(buffer: Object, regions: list[Region]) -> Iterator[Region]:
    base, size = buffer.host_pointer, buffer.size or 0
    for each in regions:
        yield structs.replace(each, start=base + each.start, end=base + min(each.end, size))
