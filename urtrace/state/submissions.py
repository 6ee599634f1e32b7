"""Each new command: what it reaches, where it stands, and which pending ones it collides with."""

from collections.abc import Callable, Sequence
from itertools import islice

from msgspec import structs

from urtrace.effects.kinds import Accept, Effect, Replay, Submit
from urtrace.state.commands import Command, Reach, Recording, Role, Step, Touch
from urtrace.state.facts import Race, Side, StaleMemory, Submitted
from urtrace.state.footprints import Footprints
from urtrace.state.objects import Objects
from urtrace.state.queues import Queues, command_of
from urtrace.state.recordings import Recordings
from urtrace.state.regions import Region
from urtrace.state.things import Allocation, Object
from urtrace.state.timeline import Timeline
from urtrace.trace.call import Call
from urtrace.unchecked import Counts, Unchecked

_MAX_CONFLICTS = 16  # looked at for one reach, so that a racy program is not quadratic
_WRITE_UNSEEN = {Role.NATIVE, Role.IMAGE_COPY}
_WAIT_FOR_ALL = {Role.MARKER, Role.BARRIER}


class Submissions:
    def __init__(
        self, announce: Callable[[Effect], None], objects: Objects, unchecked: Counts
    ) -> None:
        self._announce = announce
        self._objects = objects
        self.unchecked = unchecked
        self.timeline = Timeline(unchecked)
        self.footprints = Footprints(self.timeline, unchecked)
        self.queues = Queues(objects, self.timeline)
        self.recordings = Recordings(objects)
        self._unseen_writers: dict[None, int] = self.timeline.new_table()
        self._ordered_with_unseen: dict[None, int] = self.timeline.new_table()
        # By their call's thread and time. None holds all that have been indexed.
        self._by_entry: dict[tuple[int, int] | None, int] = self.timeline.new_table()
        self._open: dict[Call, Command | Step] = {}
        # What the current call's other effects have said of its command.
        self.reaches: list[Reach] = []
        self.kernel: Object | None = None
        self.writes_unseen = False
        self._replayed: Recording | None = None

    def is_ordered_with_unseen_writes(self, command: Command) -> bool:
        """Whether anything may be written, in good order, while it is pending."""
        return bool(self._ordered_with_unseen.get(None, 0) & command.bit)

    def replay(self, replay: Replay, call: Call) -> None:
        self._replayed = self.recordings.of(replay.recording)

    def submit(self, submit: Submit, call: Call) -> None:
        live, role = self._objects.live, submit.role
        queue = live.get(submit.queue) if submit.queue else None
        writes_unseen = self.writes_unseen or role in _WRITE_UNSEEN
        command = Command(
            role, call, self.reaches, queue, self.kernel, writes_unseen, submit.is_blocking
        )
        replayed = self._replayed
        self.reaches, self.kernel, self.writes_unseen, self._replayed = [], None, False, None

        events, after = [], []
        for value in submit.events:
            if event := live.get(("event", value)):
                events.append(event)
                command.writes_unseen |= event.is_imported  # as a host task behind it may
                if earlier := command_of(event):
                    after.append(earlier)
        if role in _WRITE_UNSEEN:
            self.unchecked[Unchecked.COMMANDS_NOT_FOLLOWED] += 1
        if step := self.recordings.keep(submit, command, events):
            self._open[call] = step
            return
        if replayed:
            after = self._launch(replayed, command, after)
        self._start(command, after, role in _WAIT_FOR_ALL and not submit.events)
        self._open[call] = command

    def accept(self, accept: Accept, call: Call) -> None:
        command = self._open.pop(call)
        if isinstance(command, Step):
            return self.recordings.accept(accept, command)
        if accept.event and (event := self._objects.live.get(accept.event)):
            event.signal, command.event = command, event.number
            if event.is_native:
                self.queues.expose(command.past)
        if command.is_blocking:
            self.timeline.complete(command.past)
        return None

    def withdraw(self, submit: Submit, call: Call) -> None:
        """The call failed. Its place in the order stays, which can only hide a race."""
        command = self._open.pop(call)
        if isinstance(command, Step):
            command = command.command
        command.reaches = ()
        for earlier in self.timeline.members(command.past if command.role == Role.REPLAY else 0):
            if earlier.launch is call:
                earlier.reaches = ()

    def command_of(self, call: Call) -> Command | None:
        """The command that this call is submitting."""
        return command if isinstance(command := self._open.get(call), Command) else None

    def awaited_by(self, call: Call) -> list[Command]:
        command = self.command_of(call)
        before = command.past ^ command.bit if command and command.is_blocking else 0
        commands = self.timeline.members(before | self.queues.awaited_by(call))
        return sorted(commands, key=lambda command: command.number)

    def pending_from(self, thread: int, time: int) -> list[Command]:
        """Commands are indexed only once somebody asks, which in most programs is never."""
        known = self._by_entry
        for command in self.timeline.members(~known.get(None, 0)):
            # A recorded copy takes its source as it is at each launch.
            entry = (call := command.launch or command.call).thread, call.time
            known[entry] = known.get(entry, 0) | command.bit
        known[None] = self.timeline.pending
        return list(self.timeline.members(known.get((thread, time), 0)))

    def allocated(self, allocation: Allocation, call: Call) -> None:
        """Stream-ordered memory is valid only behind its allocation."""
        if (command := self.command_of(call)) and command.bit:
            command.reaches = [whole(allocation)]
            self.footprints.add(command.reaches[0], command)

    def _start(self, command: Command, after: Sequence[Command], waits_for_all: bool) -> None:
        self.queues.place(command, after, waits_for_all)
        self._announce(Submitted(command, after, waits_for_all))
        footprints, others = self.footprints, self.timeline.pending ^ command.bit
        unordered = others & ~command.past
        if command.writes_unseen or self._unseen_writers:
            self._note_unseen_writes(command)
        is_undecided = False
        for reach in command.reaches:
            if unordered and footprints.rivals(reach) & unordered:
                is_found = self._find_race(command, reach, unordered)
                is_undecided |= not is_found and footprints.is_in_doubt(reach, unordered)
            is_changing = not reach.writes and others & footprints.rivals(reach)
            if is_changing and command.role == Role.COPY and _is_host_source(reach):
                command.source_may_change = any(footprints.conflicts(reach, others))
            footprints.add(reach, command)
        if is_undecided:
            self.unchecked[Unchecked.RACES_UNDECIDED] += 1

    def _note_unseen_writes(self, command: Command) -> None:
        writers, ordered = self._unseen_writers, self._ordered_with_unseen
        if command.writes_unseen:
            writers[None] = writers.get(None, 0) | command.bit
            ordered[None] = ordered.get(None, 0) | command.past
        elif writers[None] & command.past & self.timeline.pending:
            ordered[None] = ordered.get(None, 0) | command.bit

    def _find_race(self, command: Command, reach: Reach, unordered: int) -> bool:
        """Whether there is one that is more than a guess."""
        conflicts = islice(self.footprints.conflicts(reach, unordered), _MAX_CONFLICTS)
        races = (
            Race(
                Side(command, reach, touch),
                Side(earlier, other, met),
                touch.conflict(met),
                self.queues.is_exposed(earlier),
            )
            for touch, earlier, other, met in conflicts
        )
        if race := max(races, key=_weight, default=None):
            self._announce(race)
        return bool(race and not race.is_guess)

    def _launch(self, recording: Recording, launch: Command, after: list[Command]) -> list[Command]:
        """Start the recorded commands, and return them for the launch's own command to follow."""
        opening = structs.replace(launch)
        self._start(opening, [*after, *filter(None, [recording.last_launch])], False)
        recording.last_launch = launch
        own_frees = {None, *(step.command.call for step in recording.steps)}
        started = [opening]
        for step in recording.steps:
            earlier = (s.launched if isinstance(s, Step) else command_of(s) for s in step.after)
            command = structs.replace(step.command, queue=launch.queue, launch=launch.call)
            for reach in command.reaches:
                space = reach.space
                is_gone = isinstance(space, Allocation) and space.freed not in own_frees
                if isinstance(space, Allocation) and is_gone and reach.is_real():
                    self._announce(StaleMemory(command, reach, space))
            if recording.is_rewired or step.is_updated:
                command.reaches, command.writes_unseen = (), True
                self.unchecked[Unchecked.COMMANDS_NOT_FOLLOWED] += 1
            elif command.role == Role.COPY and any(map(_is_host_source, command.reaches)):
                self.unchecked[Unchecked.COPIES_NOT_WATCHED] += 1
            self._start(command, [opening, *filter(None, earlier)], False)
            step.launched = command
            started.append(command)
        return started


def whole(allocation: Allocation) -> Reach:
    return Reach(allocation, "", True, [Touch(Region(allocation.start, allocation.end), True)])


def _is_host_source(reach: Reach) -> bool:
    space = reach.space
    is_host = space is None or (isinstance(space, Allocation) and space.kind == "host")
    return is_host and not reach.writes


def _weight(race: Race) -> tuple[int, ...]:
    """The surest, and of those the latest, since waiting for it is the likeliest cure."""
    earlier = race.earlier.command
    return not (race.is_doubtful or race.is_guess), not race.has_kernel, earlier.number
