"""One process's state, and which part of it each effect changes."""

from collections.abc import Callable
from typing import Any

from urtrace.api.model import Api, Kind, noun
from urtrace.effects import kinds
from urtrace.effects.kinds import Effect, Handle
from urtrace.state.allocations import Allocations
from urtrace.state.kernels import Kernels
from urtrace.state.mappings import Mappings
from urtrace.state.natives import Natives
from urtrace.state.objects import Objects
from urtrace.state.stacks import Stacks
from urtrace.state.submissions import Submissions
from urtrace.state.things import Allocation, Object
from urtrace.state.traffic import Traffic
from urtrace.trace import records
from urtrace.trace.call import Call
from urtrace.unchecked import Counts, Unchecked

Change = Callable[[Any, Call], None]


class State:
    def __init__(
        self, api: Api, process: records.Process, announce: Callable[[Effect], None]
    ) -> None:
        self.api = api
        self.unchecked = Counts()
        self.is_forked = process.forked  # it holds whatever its parent did
        self._tokens = {noun(name) for name, type in api.types.items() if type.kind is Kind.TOKEN}
        self.stacks = Stacks(self.unchecked)
        self.is_exiting = False
        self.owned: set[int] = set()  # what the program's variables led to as the exit began
        self.natives = Natives()
        self.peers: set[tuple[Handle, Handle]] = set()  # devices that may use the second's memory
        self.faulted: Call | None = None  # the latest call in which a rule found an error
        self.objects = objects = Objects(announce, self._could_be_unseen)
        self.allocations = allocations = Allocations(objects, self.unchecked, process.has_red_zones)
        self.mappings = mappings = Mappings(objects)
        self.submissions = submissions = Submissions(announce, objects, self.unchecked)
        self.kernels = kernels = Kernels(
            announce, objects, allocations, submissions, process.has_red_zones
        )
        traffic = Traffic(announce, objects, allocations, mappings, submissions)
        queues, recordings, programs = submissions.queues, submissions.recordings, kernels.programs
        self.changes: dict[type, Change] = {
            kinds.Retain: objects.retain,
            kinds.Release: traffic.release,
            kinds.Create: objects.create,
            kinds.FailedOutput: objects.fail,
            kinds.StartRuntime: objects.start_runtime,
            kinds.StopRuntime: objects.stop_runtime,
            kinds.Pin: objects.pin,
            kinds.Import: self._share,
            kinds.Export: self._share,
            kinds.Size: self._set_size,
            kinds.ImageShape: self._set_shape,
            kinds.ImageAccess: traffic.access_image,
            kinds.Access: traffic.access,
            kinds.BufferAccess: traffic.access_buffer,
            kinds.Allocate: traffic.allocate,
            kinds.Free: traffic.free,
            kinds.ChangeVirtual: traffic.withdraw,
            kinds.Reveal: allocations.reveal,
            kinds.Register: allocations.register,
            kinds.Unregister: allocations.unregister,
            kinds.Unmodelled: self._count_unmodelled,
            kinds.Map: mappings.map,
            kinds.Unmap: traffic.unmap,
            kinds.MapVirtual: mappings.map_virtual,
            kinds.ProtectVirtual: mappings.protect_virtual,
            kinds.Answer: self._remember,
            kinds.Peer: self._set_peer,
            kinds.UnmapVirtual: mappings.unmap_virtual,
            kinds.Compile: programs.compile,
            kinds.Specialize: programs.specialize,
            kinds.Build: programs.build,
            kinds.Link: programs.link,
            kinds.NameKernel: programs.name_kernel,
            kinds.SetArgument: kernels.set_argument,
            kinds.Launch: kernels.launch,
            kinds.PassPointer: kernels.pass_pointer,
            kinds.NewQueue: queues.create,
            kinds.Submit: traffic.submit,
            kinds.Accept: submissions.accept,
            kinds.Replay: submissions.replay,
            kinds.Await: queues.begin_wait,
            kinds.Awaited: queues.end_wait,
            kinds.Poll: queues.poll,
            kinds.Subscribe: queues.subscribe,
            kinds.NewRecording: recordings.create,
            kinds.Finalize: recordings.finalize,
            kinds.BeginCapture: recordings.begin_capture,
            kinds.EndCapture: recordings.end_capture,
            kinds.Instantiate: recordings.instantiate,
            kinds.UpdateCommand: recordings.update,
            records.Stack: self.stacks.add,
            records.Module: self.stacks.add_module,
            records.Ending: self.stacks.end,
            records.Unmapped: allocations.note_unmapped,
            records.Held: allocations.hold,
            records.Evicted: allocations.evict,
            records.Code: programs.receive,
            records.Notified: queues.notify,
            records.Changed: traffic.host_changed,
            records.CalledBack: objects.unpin,
            records.Skipped: self._count_skipped,
            records.Exiting: self._begin_exit,
            records.Owned: self._mark_owned,
        }
        self.undoings: dict[type[Effect], Change] = {
            kinds.Retain: objects.undo_retain,
            kinds.Release: objects.undo_release,
            kinds.StopRuntime: objects.undo_stop_runtime,
            kinds.Pin: objects.unpin,
            kinds.Free: allocations.undo_free,
            kinds.Unmap: mappings.undo_unmap,
            kinds.Submit: submissions.withdraw,
            kinds.Await: queues.abandon_wait,
            kinds.Finalize: recordings.undo_finalize,
            kinds.SetArgument: kernels.undo_set_argument,
        }

    def may_hold_unseen_memory(self, context: Object | None) -> bool:
        return self.is_forked or bool(context and context.has_native_work)

    def may_be_in_scope(self, created: Call) -> bool:
        """Whether a C++ object may own what this call made, and `exit` skipped its destructor."""
        return self.stacks.exit_skips_destructors() and self.stacks.is_sycl(created.stack)

    def is_intact(self, allocation: Allocation) -> bool:
        """False once it is freed, or may have gone with its context."""
        context = allocation.context
        return not allocation.freed and (not context or self.objects.is_live(context))

    def _could_be_unseen(self, handle: Handle, was_known: bool) -> bool:
        """Whether a handle that names no live object may be good all the same."""
        name, value = handle
        if name in self._tokens:  # an image's memory may be given as a USM pointer
            return not was_known or self.allocations.live_at(value) is not None
        return self.is_forked and not was_known

    def _share(self, effect: kinds.Import | kinds.Export, call: Call) -> None:
        if not (thing := self.objects.live.get(effect.handle)):
            return
        if not thing.is_native and thing.context:
            self.unchecked[Unchecked.NATIVE_OBJECTS] += 1
        if thing.noun in ("context", "queue") and thing.context:
            thing.context.has_native_work = True
        self.objects.share(effect, call)
        self.submissions.queues.share(effect)
        self.natives.share(thing, effect)
        thing.arguments = None if isinstance(effect, kinds.Import) else thing.arguments

    def _count_unmodelled(self, unmodelled: kinds.Unmodelled, call: Call) -> None:
        self.unchecked[Unchecked.CALLS_NOT_MODELLED] += 1

    def _count_skipped(self, skipped: records.Skipped, call: Call) -> None:
        self.unchecked[Unchecked(skipped.kind.decode())] += 1

    def _begin_exit(self, exiting: records.Exiting, call: Call) -> None:
        self.is_exiting = True

    def _mark_owned(self, owned: records.Owned, call: Call) -> None:
        self.owned.add(owned.address)

    def _remember(self, answer: kinds.Answer, call: Call) -> None:
        if thing := self.objects.live.get(answer.handle):
            thing = (thing.adapter or thing) if answer.query == "BACKEND" else thing
            thing.answers = thing.answers or {}
            thing.answers[answer.query, self.objects.find(answer.about)] = answer.decoded

    def _set_peer(self, peer: kinds.Peer, call: Call) -> None:
        (self.peers.add if peer.is_enabled else self.peers.discard)((peer.device, peer.peer))

    def _set_size(self, size: kinds.Size, call: Call) -> None:
        thing, parent = self.objects.live[size.handle], self.objects.find(size.part_of)
        thing.size, thing.flags = size.size, size.flags
        thing.host_pointer = size.host_pointer if "USE_HOST_POINTER" in size.flags else 0
        thing.part_of = (parent.place[0], parent.place[1] + size.offset) if parent else None

    def _set_shape(self, shape: kinds.ImageShape, call: Call) -> None:
        self.objects.live[shape.handle].image = shape
