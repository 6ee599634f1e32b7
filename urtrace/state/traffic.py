"""Turns memory effects into what their command reaches, and notices memory that goes too soon."""

from collections.abc import Callable
from itertools import chain

from urtrace.effects import images, kinds
from urtrace.effects.kinds import Access, BufferAccess, Effect, Free, ImageAccess, Unmap
from urtrace.state.allocations import Allocations
from urtrace.state.commands import BoxReach, Reach, Role, Space, Touch
from urtrace.state.facts import (
    HostChange,
    HostChanged,
    InUse,
    Loss,
    MappedReach,
    MappingChanged,
    Stray,
    VirtualReach,
)
from urtrace.state.mappings import Mappings
from urtrace.state.objects import Objects
from urtrace.state.regions import Region
from urtrace.state.submissions import Submissions, whole
from urtrace.state.things import Allocation, Object
from urtrace.trace.call import Call
from urtrace.trace.records import Changed
from urtrace.unchecked import Unchecked


class Traffic:
    def __init__(
        self,
        announce: Callable[[Effect], None],
        objects: Objects,
        allocations: Allocations,
        mappings: Mappings,
        submissions: Submissions,
    ) -> None:
        self._announce = announce
        self._objects, self._allocations, self._mappings = objects, allocations, mappings
        self._submissions = submissions
        self._timeline, self._footprints = submissions.timeline, submissions.footprints

    def access(self, access: Access, call: Call) -> None:
        pointer, span = access.pointer, access.span()
        space = self._allocations.meant_by(pointer)
        if (
            not space
            or space.freed
            or pointer + span.stop > space.end
            or space.context is not self._objects.context_of(access.owner)
        ):
            self._announce(Stray(access))
            if not space:
                self._allocations.note_unknown(pointer)
        if (access.reads or access.writes) and pointer and span:
            reach = BoxReach(space, access.parameter, access.writes, None, access, pointer)
            self._submissions.reaches.append(reach)

    def access_buffer(self, access: BufferAccess, call: Call) -> None:
        buffer, flags = self._objects.live.get(access.buffer), access.map_flags
        is_mapped = flags is not None and "WRITE_INVALIDATE_REGION" not in flags
        if buffer and (access.reads or access.writes or is_mapped) and not access.is_empty:
            root, base = buffer.place
            reach = BoxReach(root, access.parameter, access.writes, None, access, base)
            self._submissions.reaches.append(reach)

    def access_image(self, access: ImageAccess, call: Call) -> None:
        image = self._objects.live.get(access.image)
        if not image or not image.image:
            return
        if image.image.mip_levels:
            self._submissions.unchecked[Unchecked.COMMANDS_NOT_FOLLOWED] += 1
        pixels = images.pixel_box(access, image.image)
        if not pixels.is_empty and not image.image.mip_levels:
            reach = BoxReach(image, access.parameter, access.writes, None, pixels, 0)
            self._submissions.reaches.append(reach)
        if access.host:
            host_side = images.host_access(access, image.image)
            self._announce(host_side)
            self.access(host_side, call)

    def allocate(self, allocate: kinds.Allocate, call: Call) -> None:
        self._allocations.allocate(allocate, call)
        if allocate.enqueued and (allocation := self._allocations.live_at(allocate.pointer)):
            self._submissions.allocated(allocation, call)

    def free(self, free: Free, call: Call) -> None:
        allocation = self._allocations.live_at(free.pointer)
        if allocation and allocation.start == free.pointer and free.enqueued:
            self._submissions.reaches.append(whole(allocation))
        elif allocation and allocation.start == free.pointer:
            users = self._footprints.users.get(allocation, 0) & self._timeline.pending
            if users:
                self._lose(Loss.FREE, allocation, users)
        self._allocations.free(free, call)

    def release(self, release: kinds.Release, call: Call) -> None:
        pool = self._objects.live.get(release.use.handle)
        if pool and pool.noun == "usm_pool" and pool.references == 1:
            for space, users in list(self._footprints.users.items()):
                if isinstance(space, Allocation) and space.pool is pool:
                    self._lose(Loss.POOL, space, users)
        self._objects.release(release, call)

    def submit(self, submit: kinds.Submit, call: Call) -> None:
        for reach in self._submissions.reaches:
            space = reach.space
            if isinstance(space, Allocation):
                if space.kind == "virtual" and not submit.recording:
                    self._announce(VirtualReach(reach, space))
            elif space in self._mappings.by_space and not submit.recording:
                near = (self._mappings.within(space, touch.region) for touch in reach.touches())
                for mapping in dict.fromkeys(chain.from_iterable(near)):
                    self._announce(MappedReach(submit.role, reach, mapping))
        self._submissions.submit(submit, call)

    def withdraw(self, withdraw: kinds.ChangeVirtual, call: Call) -> None:
        if withdraw.action == "unmap" and (space := self._allocations.live_at(withdraw.pointer)):
            region = Region(withdraw.pointer, withdraw.pointer + withdraw.size)
            users = self._footprints.users_of(space, region, self._timeline.pending)
            self._lose(Loss.UNMAP, space, users)

    def unmap(self, unmap: Unmap, call: Call) -> None:
        """It writes back what the host may have changed, and takes the host's view away."""
        buffer = self._objects.live.get(unmap.buffer)
        mappings = self._mappings.of(buffer).get(unmap.pointer) if buffer else None
        if buffer and mappings and (mapping := mappings[-1]).size:
            root, reaches = mapping.root, self._submissions.reaches
            if all(each.is_written for each in mappings):
                touch = Touch(mapping.region_in_root, writes=True)
                reaches.append(Reach(root, "the mapping", True, [touch]))
            # Memory that the program lent the buffer stays the program's.
            if len(mappings) == 1 and not (root and root.host_pointer):
                touch = Touch(Region(mapping.start, mapping.end), writes=True)
                reaches.append(Reach(None, "the mapping", True, [touch]))
        self._mappings.unmap(unmap, call)

    def host_changed(self, changed: Changed, call: Call) -> None:
        identity, how = (changed.thread, changed.entered), HostChange(changed.how)
        mapping, commands = (
            self._mappings.made_by(*identity),
            self._submissions.pending_from(*identity),
        )
        if how is HostChange.UNWATCHED:
            if mapping or commands:
                self._submissions.unchecked[Unchecked.COPIES_NOT_WATCHED] += 1
            return
        is_rewritten = how is HostChange.REWRITTEN
        if mapping and is_rewritten:
            self._announce(MappingChanged(mapping))
        for command in commands:
            on_host = [reach for reach in command.reaches if not isinstance(reach.space, Object)]
            sources = [reach for reach in on_host if not reach.writes]
            if how is HostChange.RETURNED:
                sources = [reach for reach in on_host if not reach.space]
            others = self._timeline.pending ^ command.bit
            for reach in sources[:1]:
                if is_rewritten and (
                    command.source_may_change or any(self._footprints.conflicts(reach, others))
                ):
                    continue
                is_exposed = self._submissions.queues.is_exposed(command)
                unseen = is_rewritten and self._submissions.is_ordered_with_unseen_writes(command)
                self._announce(HostChanged(command, reach, how, is_exposed, unseen))

    def _lose(self, loss: Loss, space: Space, users: int) -> None:
        commands = [
            command
            for command in self._timeline.members(users)
            if command.role not in (Role.ALLOCATION, Role.FREE)
            and any(reach.space is space and reach.is_real() for reach in command.reaches)
        ]
        if commands and isinstance(space, Allocation):
            is_exposed = self._submissions.queues.is_exposed
            latest = max(commands, key=lambda command: (not is_exposed(command), command.number))
            self._announce(InUse(loss, space, latest, is_exposed(latest)))
