"""Command buffers and captured graphs: commands that are kept now, and run when launched."""

from dataclasses import dataclass, field

from msgspec import structs

from urtrace.effects import kinds
from urtrace.effects.kinds import Accept, Handle, Submit
from urtrace.state.commands import Command, Recording, Role, Step
from urtrace.state.objects import Objects
from urtrace.state.things import Object
from urtrace.trace.call import Call


@dataclass
class _Capture:
    """One queue's part in a graph."""

    recording: Recording
    barrier: list[Step] = field(default_factory=list)
    loose: list[Step] = field(default_factory=list)  # which nothing is yet known to follow


class Recordings:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._captures: dict[Object, _Capture] = {}

    def of(self, handle: Handle | None) -> Recording | None:
        thing = self._objects.live.get(handle) if handle else None
        return thing.recording if thing else None

    def keep(self, submit: Submit, command: Command, events: list[Object]) -> Step | None:
        """The step that holds the command, unless it is to run now."""
        if not submit.recording and not self._captures:
            return None
        after: list[Step | Object] = list(events)
        if submit.recording:
            recording = self.of(submit.recording) or Recording()
            points = recording.sync_points
            after += [points[number] for number in submit.sync_points if number in points]
            after += recording.steps[-1:] if recording.is_in_order else []
            recording.steps.append(Step(command, after, recording))
            return recording.steps[-1]
        if not (queue := command.queue):
            return None
        steps = [event.signal for event in events if isinstance(event.signal, Step)]
        for step in steps:  # a queue that waits for a captured event joins the capture
            if any(each.recording is step.recording for each in self._captures.values()):
                self._captures.setdefault(queue, _Capture(step.recording))
        if not (capture := self._captures.get(queue)):
            return None
        step = Step(command, [*after, *steps, *capture.barrier], capture.recording)
        if not queue.is_out_of_order or (
            command.role in (Role.MARKER, Role.BARRIER) and not events
        ):
            step.after += capture.loose
            capture.loose = []
        if command.role == Role.BARRIER:
            capture.barrier = [step]
        capture.loose.append(step)
        capture.recording.steps.append(step)
        return step

    def accept(self, accept: Accept, step: Step) -> None:
        if accept.sync_point is not None:
            step.recording.sync_points[accept.sync_point] = step
        for handle in (accept.event, accept.command):
            if handle in self._objects.live:
                self._objects.live[handle].signal = step

    def create(self, new: kinds.NewRecording, call: Call) -> None:
        self._objects.live[new.recording].recording = Recording(new.is_in_order)

    def finalize(self, finalize: kinds.Finalize, call: Call) -> None:
        if recording := self.of(finalize.recording):
            recording.finalized = recording.finalized or call

    def undo_finalize(self, finalize: kinds.Finalize, call: Call) -> None:
        if (recording := self.of(finalize.recording)) and recording.finalized is call:
            recording.finalized = None

    def begin_capture(self, begin: kinds.BeginCapture, call: Call) -> None:
        if queue := self._objects.live.get(begin.queue):
            self._captures[queue] = _Capture(self.of(begin.recording) or Recording())

    def end_capture(self, end: kinds.EndCapture, call: Call) -> None:
        queue = self._objects.live.get(end.queue)
        if queue in self._captures:
            recording = self._objects.live[end.recording].recording = self._captures[
                queue
            ].recording
            self._captures = {
                q: c for q, c in self._captures.items() if c.recording is not recording
            }

    def instantiate(self, instantiate: kinds.Instantiate, call: Call) -> None:
        graph = self.of(instantiate.recording) or Recording()
        executable = structs.replace(graph, steps=list(graph.steps), finalized=call)
        self._objects.live[instantiate.executable].recording = executable

    def update(self, update: kinds.UpdateCommand, call: Call) -> None:
        handle = self._objects.live.get(update.command)
        if handle and isinstance(step := handle.signal, Step):
            step.recording.is_rewired |= update.rewires
            if not update.rewires:
                step.command.reaches, step.is_updated = (), True
