"""One process's state: its parts, and which of them each effect and record changes."""

from collections.abc import Callable, Container
from typing import Any, NamedTuple

from urtrace.api.model import OPENCL, Api, Kind
from urtrace.api.overlay import handle_type
from urtrace.effects import kinds
from urtrace.effects.kinds import Handle
from urtrace.state.costs.costs import Costs
from urtrace.state.costs.kinds import Cost
from urtrace.state.crashes import Crashes
from urtrace.state.facts import Announce, StrayFree
from urtrace.state.memory.accesses import Accesses
from urtrace.state.memory.aliases import Aliases
from urtrace.state.memory.allocations import Allocations
from urtrace.state.memory.launches import Launches
from urtrace.state.memory.mappings import Mappings
from urtrace.state.memory.pieces import Pieces
from urtrace.state.memory.spaces import Allocation
from urtrace.state.objects.handles import Objects
from urtrace.state.objects.natives import Natives
from urtrace.state.objects.object import Object
from urtrace.state.objects.programs import Programs
from urtrace.state.objects.properties import Properties
from urtrace.state.order.commands import Commands
from urtrace.state.order.flushes import Flushes
from urtrace.state.order.graphs import Graphs
from urtrace.state.order.hazards import Hazards
from urtrace.state.order.leases import Leases
from urtrace.state.order.queues import Queues
from urtrace.state.order.timeline import Timeline
from urtrace.state.order.traps import Traps
from urtrace.state.order.watches import Watches
from urtrace.state.ownership import Fate, Owners
from urtrace.state.stacks import Stacks
from urtrace.state.unchecked import Counts, Unchecked
from urtrace.trace import records
from urtrace.trace.call import Call
from urtrace.trace.location import Location


class Phases(NamedTuple):
    """What `begin` returns is handed to whichever of the other two ends the effect."""

    begin: Callable[[Any, Call], Any] | None = None
    commit: Callable[[Any, Any, Call], None] | None = None
    abort: Callable[[Any, Any, Call], None] | None = None


class State:
    def __init__(
        self, api: Api, process: records.Process, announce: Announce, wanted: Container[type]
    ) -> None:
        """`wanted` holds the kinds of fact that anybody is to be told of."""
        self.api, self._announce = api, announce
        self.unchecked = unchecked = Counts()
        self.is_forked = process.forked  # it holds whatever its parent did
        self._tokens = {handle_type(n, t) for n, t in api.types.items() if t.kind is Kind.TOKEN}
        self.stacks = Stacks(unchecked)
        self.owners = Owners(self.stacks)
        self.objects = objects = Objects(api, announce, self._could_be_unseen)
        self.natives = natives = Natives(objects, unchecked)
        self.properties = properties = Properties(objects)
        self.allocations = allocations = Allocations(objects, unchecked, process.has_red_zones)
        pieces = Pieces(announce, allocations, unchecked)
        self.mappings = Mappings(objects, allocations)
        self.aliases = Aliases(announce, unchecked)
        self.accesses = Accesses(announce, objects, allocations, unchecked)
        in_kernels = process.deep_checks & records.DeepCheck.IN_KERNELS
        programs = Programs(objects, self.stacks)
        self.launches = launches = Launches(
            announce, objects, programs, natives, properties, allocations, unchecked, in_kernels
        )
        self.timeline = Timeline(unchecked)
        self.flushes = Flushes(announce)
        self.queues = queues = Queues(objects, self.timeline, self.flushes)
        self.graphs = graphs = Graphs(objects)
        self.hazards = Hazards(announce, self.timeline, self.mappings, self.stacks, unchecked)
        self.watches = watches = Watches(self, announce, in_kernels)
        self.leases = leases = Leases(self, bool(process.deep_checks & records.DeepCheck.HOST))
        self.crashes = Crashes(self.timeline, leases)
        self.traps = traps = Traps(self, announce)
        objects.on_last_release = {"usm_pool": self.hazards.end_pool, "mem": self._end_buffer}
        self._destructors: dict[int, Object] = {}  # the buffers that have one, by their address
        commands = Commands(self, announce, wanted)
        self.phases: dict[type, Phases] = {
            kinds.Retain: Phases(objects.retain, abort=objects.abort_retain),
            kinds.Release: Phases(objects.release, abort=objects.abort_release),
            kinds.StopRuntime: Phases(objects.stop_runtime, abort=objects.abort_stop),
            kinds.Free: Phases(self.free, self._end_free, allocations.abort_free),
            kinds.FreePiece: Phases(pieces.free),
            kinds.Access: Phases(lambda access, call: self.accesses.resolve([access])),
            kinds.NewBuffer: Phases(self._access, self._describe_buffer),
            kinds.ChangeVirtual: Phases(
                self._begin_virtual, self._end_virtual, allocations.abort_free
            ),
            kinds.SetArgument: Phases(launches.arguments.set, abort=launches.arguments.abort),
            kinds.UpdateLaunches: Phases(launches.update, graphs.update),
            kinds.Finalize: Phases(commit=graphs.finalize),
            kinds.Submit: Phases(commands.begin, commands.commit, commands.abort),
            kinds.Wait: Phases(queues.begin_wait, queues.end_wait),
            kinds.Flush: Phases(queues.flush),
            kinds.CompleteUserEvent: Phases(commands.open_gate),
            kinds.SetCallback: Phases(queues.set_callback, abort=queues.abort_callback),
        }
        # For results and records, which take hold at once.
        self.changes: dict[type, Callable[[Any, Call], None]] = {
            kinds.Create: objects.create,
            kinds.StartRuntime: objects.start_runtime,
            kinds.Import: self._share,
            kinds.Export: self._share,
            kinds.Answer: properties.remember,
            kinds.Peer: properties.set_peer,
            kinds.NewContext: properties.describe_context,
            kinds.NewImage: self._describe_image,
            kinds.Allocate: allocations.allocate,
            kinds.CutPiece: pieces.cut,
            kinds.Reveal: allocations.reveal,
            kinds.Register: allocations.register,
            kinds.Unregister: allocations.unregister,
            kinds.NewProgram: programs.create,
            kinds.Specialize: programs.specialize,
            kinds.Build: programs.build,
            kinds.Link: programs.link,
            kinds.NewKernel: programs.create_kernel,
            kinds.NewKernels: programs.create_kernels,
            kinds.CloneKernel: programs.clone_kernel,
            kinds.SetDestructor: self._set_destructor,
            kinds.NewUserEvent: commands.close_gate,
            kinds.NewQueue: queues.create,
            kinds.Poll: queues.poll,
            kinds.NewGraph: graphs.create,
            kinds.BeginCapture: graphs.begin_capture,
            kinds.EndCapture: graphs.end_capture,
            kinds.Instantiate: graphs.instantiate,
            kinds.Rewire: graphs.rewire,
            records.Stack: self.stacks.add,
            records.Module: self.stacks.add_module,
            records.Ending: self.stacks.end,
            records.Unmapped: allocations.note_unmapped,
            records.Quarantined: allocations.hold,
            records.Evicted: allocations.evict,
            records.Code: programs.receive,
            records.Constants: programs.receive_constants,
            records.Compiling: programs.receive_build,
            records.KernelNamed: programs.receive_name,
            records.Destroyed: self._destroy,
            records.Layered: natives.note_layered,
            records.UnknownFunction: natives.note_unknown,
            records.Notified: queues.notify,
            records.CalledBack: queues.end_callback,
            records.Changed: self._note_change,
            records.Outgrown: traps.outgrow,
            records.Synchronized: leases.settle,
            records.Trapped: traps.judge,
            records.Signalled: self.crashes.note,
            records.Faulted: watches.fault,
            records.Touched: watches.settle,
            records.Unwritten: watches.download,
            records.Skipped: lambda each, call: unchecked.update([Unchecked(each.kind.decode())]),
            records.Owned: self.owners.note,
        }
        # For the results of queries, most of which tell nothing new.
        self.is_known: dict[type, Callable[[Any], bool]] = {
            kinds.Answer: properties.is_known,
            kinds.Poll: queues.is_known,
        }
        self.costs = Costs(self) if any(each in wanted for each in Cost.__subclasses__()) else None

    def may_hold_unseen_memory(self, context: Object | None) -> bool:
        is_native = context and context.has_native_work
        return self.is_forked or bool(is_native or self.natives.unknown_functions)

    def may_be_in_scope(self, created: Location) -> bool:
        """Whether a C++ object may own what this call made, and `exit` skipped its destructor."""
        return self.stacks.exit_skips_destructors() and self.stacks.is_sycl(created.stack)

    def count_undecided_leaks(self) -> None:
        """Call it when the process has exited."""
        fates = [self.owners.of_memory(each.start) for each in self.allocations.unfreed()]
        fates += map(self.owners.of_object, self.objects.still_referenced())
        self.unchecked[Unchecked.LEAKS_UNDECIDED] += fates.count(Fate.UNDECIDED)

    def is_intact(self, allocation: Allocation) -> bool:
        """False once it is freed, or may have gone with its context."""
        context = allocation.context
        return not allocation.freed and (not context or self.objects.is_live(context))

    def free(self, free: kinds.Free, call: Call, is_enqueued: bool = False) -> Allocation | None:
        allocation = self.allocations.starting_at(free.pointer)
        if not allocation or allocation.context is not self.objects.context_of(free.owner):
            self._announce(StrayFree(free))
        if allocation:
            if self.timeline.pending and not (is_enqueued or free.waits):
                self.hazards.free(allocation)
            if self.leases.are_on:
                self.leases.free(allocation)
            if allocation.needs_map:
                self.mappings.drop(allocation)
            self.allocations.free(allocation, call, is_enqueued)
        return allocation

    def _could_be_unseen(self, handle: Handle, was_known: bool) -> bool:
        """Whether a handle that names no live object may be good all the same."""
        if handle[0] in self._tokens:  # an image's memory may be given as a USM pointer
            return not was_known or self.allocations.live_at(handle[1]) is not None
        is_made_elsewhere = self.stacks.has_adapter or bool(self.natives.unknown_functions)
        return (self.is_forked or (is_made_elsewhere and handle[0].api == OPENCL)) and not was_known

    def _end_free(self, free: kinds.Free, freed: Allocation | None, call: Call) -> None:
        if free.waits and freed:
            self.hazards.complete_users(freed)

    def _describe_buffer(self, new: kinds.NewBuffer, begun: None, call: Call) -> None:
        if buffer := self.objects.live.get(new.handle):
            self.properties.describe_buffer(buffer, new)
            self.launches.programs.describe_buffer(buffer, call)
            if buffer.host_pointer:
                self.aliases.add(buffer)

    def _end_buffer(self, buffer: Object) -> None:
        if self.leases.are_on:
            self.leases.end_buffer(buffer)
        if buffer.host_pointer:
            self.aliases.remove(buffer)

    def _set_destructor(self, given: kinds.SetDestructor, call: Call) -> None:
        if buffer := self.objects.live.get(given.buffer):
            self._destructors[given.buffer[1]] = buffer

    def _destroy(self, destroyed: records.Destroyed, call: Call) -> None:
        if buffer := self._destructors.pop(destroyed.buffer, None):
            self.hazards.complete_users(buffer)

    def _note_change(self, changed: records.Changed, call: Call) -> None:
        for command in self.hazards.host_changed(changed):
            self.leases.waive(command)  # its memory may be something else by now

    def _access(self, effect: kinds.Accessing, call: Call) -> None:
        self.accesses.resolve(effect.accesses)

    def _begin_virtual(self, change: kinds.ChangeVirtual, call: Call) -> Allocation | None:
        self._access(change, call)
        if change.change == "unmap" and (space := self.allocations.live_at(change.pointer)):
            self.hazards.unmap_virtual(change, space)
        return self.free(change.free, call) if change.free else None

    def _end_virtual(self, change: kinds.ChangeVirtual, freed: object, call: Call) -> None:
        self.mappings.change_virtual(change, call)

    def _share(self, effect: kinds.Import | kinds.Export, call: Call) -> None:
        if obj := self.objects.live.get(effect.handle):
            if isinstance(effect, kinds.Import):
                self.launches.programs.take_native(effect, obj, call)
            self.natives.share(obj, effect, call)
            if obj.has_unseen_users:
                self.queues.share(obj)
            self.leases.end_buffer(obj)

    def _describe_image(self, image: kinds.NewImage, call: Call) -> None:
        self.properties.describe_image(self.objects.live[image.handle], image)
        if image.imported:
            self._share(image.imported, call)
