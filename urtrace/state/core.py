"""The core of the state: its parts, and which of them each effect and record changes."""

from collections.abc import Callable, Container
from typing import Any, NamedTuple

from urtrace.api.model import Api, Kind
from urtrace.api.overlay import handle_type
from urtrace.effects import kinds
from urtrace.effects.kinds import Handle
from urtrace.state.crashes import Crashes
from urtrace.state.facts import Announce, LaunchOverrun
from urtrace.state.memory.accesses import Accesses
from urtrace.state.memory.aliases import Aliases
from urtrace.state.memory.allocations import Allocations
from urtrace.state.memory.arguments import KernelArguments
from urtrace.state.memory.bounds import Bounds
from urtrace.state.memory.declared import DeclaredMemory
from urtrace.state.memory.launches import Launches
from urtrace.state.memory.mappings import Mappings
from urtrace.state.memory.pieces import Pieces
from urtrace.state.model import Allocation, Object
from urtrace.state.objects.code import CodeFinder
from urtrace.state.objects.handles import Objects
from urtrace.state.objects.natives import Natives
from urtrace.state.objects.programs import Programs
from urtrace.state.objects.properties import Properties
from urtrace.state.order.commands import Commands
from urtrace.state.order.conflicts import Conflicts
from urtrace.state.order.flushes import Flushes
from urtrace.state.order.graphs import Graphs
from urtrace.state.order.hazards import Hazards
from urtrace.state.order.queues import Queues
from urtrace.state.order.scheduler import Scheduler
from urtrace.state.order.superseded import Superseded
from urtrace.state.order.timeline import Timeline
from urtrace.state.ownership import Fate, Owners
from urtrace.state.played import PlayedGpu
from urtrace.state.stacks import Stacks
from urtrace.state.subscribers import Subscribers
from urtrace.state.unchecked import Counts, Unchecked
from urtrace.trace import records
from urtrace.trace.call import Call
from urtrace.trace.location import Location


class Phases(NamedTuple):
    """The steps of an effect. What `begin` returns is passed to `commit` or to `abort`."""

    begin: Callable[[Any, Call], Any] | None = None
    commit: Callable[[Any, Any, Call], None] | None = None
    abort: Callable[[Any, Any, Call], None] | None = None


class Core:
    def __init__(
        self, api: Api, process: records.Process, announce: Announce, wanted: Container[type]
    ) -> None:
        """`wanted` holds the kinds of fact that some rule or viewer subscribes to."""
        self.api = api
        self.unchecked = unchecked = Counts()
        self.is_forked = process.forked  # it may use its parent's handles and memory
        self._tokens = {handle_type(n, t) for n, t in api.types.items() if t.kind is Kind.TOKEN}
        self.subscribers = subscribers = Subscribers()
        self.played = played = PlayedGpu()
        self.stacks = stacks = Stacks(unchecked, played)
        self.owners = Owners(stacks)
        self.objects = objects = Objects(api, announce, self._could_be_unseen)
        self.natives = natives = Natives(objects, stacks, unchecked, process.forked)
        self.may_hold_unseen_memory = natives.may_hold_unseen_memory
        self.properties = properties = Properties(objects)
        self.allocations = allocations = Allocations(objects, unchecked, process.has_red_zones)
        self.timeline = timeline = Timeline(unchecked)
        self._programs = programs = Programs(objects, stacks, CodeFinder(stacks))
        # The arguments of every `MemoryPart`, and then those of every `Part`.
        memory = announce, unchecked, objects, objects.live, natives, allocations
        self.mappings = mappings = Mappings(*memory)
        order = timeline, Conflicts(timeline, unchecked), Flushes(announce)
        self.shared = shared = *memory, wanted, subscribers, stacks, mappings, *order

        self._aliases, self._accesses = aliases, accesses = Aliases(*memory), Accesses(*memory)
        self.variables = accesses.variables
        arguments, pieces = KernelArguments(*memory, programs), Pieces(*memory)
        bounds = Bounds(*memory, is_wanted=LaunchOverrun in wanted)
        self.launches = Launches(*memory, programs, properties, played, arguments, bounds)
        self.declared_memory = DeclaredMemory(*memory)
        self._queues = queues = Queues(*shared)
        self.hazards = hazards = Hazards(*shared)
        self.crashes = Crashes(*shared)
        timeline.superseded = Superseded(*shared).among
        self.graphs = graphs = Graphs(*shared)
        scheduler = Scheduler(*shared, hazards)
        commands = Commands(*shared, accesses, aliases, self.launches, graphs, scheduler, hazards)
        objects.on_last_release = {"usm_pool": hazards.end_pool, "mem": self._end_buffer}
        self._destructors: dict[int, Object] = {}  # buffers with a destructor callback, by address
        self.phases: dict[type, Phases] = {
            kinds.Retain: Phases(objects.retain, abort=objects.abort_retain),
            kinds.Release: Phases(objects.release, abort=objects.abort_release),
            kinds.StopRuntime: Phases(objects.stop_runtime, abort=objects.abort_stop),
            kinds.Free: Phases(hazards.free, hazards.end_free, allocations.abort_free),
            kinds.FreePiece: Phases(pieces.free),
            kinds.Access: Phases(lambda access, call: accesses.resolve([access])),
            kinds.NewBuffer: Phases(self._access, self._describe_buffer),
            kinds.ChangeVirtual: Phases(
                self._begin_change, mappings.change, allocations.abort_free
            ),
            kinds.SetArgument: Phases(arguments.set, abort=arguments.abort),
            kinds.UpdateLaunches: Phases(self.launches.update, graphs.update),
            kinds.Finalize: Phases(commit=graphs.finalize),
            kinds.Submit: Phases(commands.begin, commands.commit, commands.abort),
            kinds.Wait: Phases(queues.begin_wait, queues.end_wait, queues.abort_wait),
            kinds.Flush: Phases(queues.flush),
            kinds.CompleteUserEvent: Phases(scheduler.complete_user_event),
            kinds.SetCallback: Phases(queues.set_callback, abort=queues.abort_callback),
        }
        # For results and records, which take effect in one step.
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
            kinds.Declare: self.declared_memory.declare,
            kinds.SetDestructor: self._set_destructor,
            kinds.NewUserEvent: scheduler.create_user_event,
            kinds.NewQueue: queues.create,
            kinds.Poll: queues.poll,
            kinds.NewGraph: graphs.create,
            kinds.BeginCapture: graphs.begin_capture,
            kinds.EndCapture: graphs.end_capture,
            kinds.Instantiate: graphs.instantiate,
            kinds.Rewire: graphs.rewire,
            records.Played: played.note,
            records.Stack: stacks.add,
            records.Module: stacks.add_module,
            records.Ending: stacks.end,
            records.Unmapped: allocations.note_unmapped,
            records.Quarantined: allocations.quarantine,
            records.Evicted: allocations.evict,
            records.Code: programs.receive,
            records.Constants: programs.receive_constants,
            records.Compiling: programs.receive_build,
            records.Origin: programs.receive_origin,
            records.KernelNamed: programs.receive_name,
            records.Destroyed: self._destroy,
            records.Layered: natives.note_layered,
            records.UnknownFunction: natives.note_unknown,
            records.Notified: queues.notify,
            records.CalledBack: queues.end_callback,
            records.Changed: hazards.host_changed,
            records.Outgrown: hazards.host_overrun,
            records.Signalled: self.crashes.note,
            records.Skipped: lambda each, call: unchecked.update([Unchecked(each.kind.decode())]),
            records.Owned: self.owners.note,
        }
        # Tests of whether a query's answer is known already, as most are.
        self.is_known: dict[type, Callable[[Any], bool]] = {
            kinds.Answer: properties.is_known,
            kinds.Poll: queues.is_known,
        }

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

    def _could_be_unseen(self, handle: Handle, was_known: bool) -> bool:
        """Whether a handle that names no live object may be valid, having been made unseen."""
        if handle[0] in self._tokens:  # an image's memory may be given as a USM pointer
            return not was_known or self.allocations.live_at(handle[1]) is not None
        is_made_elsewhere = self.stacks.has_adapter or bool(self.natives.unknown_functions)
        is_unseen = self.is_forked or (is_made_elsewhere and handle[0].traits.has_unseen_calls)
        return is_unseen and not was_known

    def _describe_buffer(self, new: kinds.NewBuffer, begun: None, call: Call) -> None:
        if buffer := self.objects.live.get(new.handle):
            self.properties.describe_buffer(buffer, new)
            self._programs.describe_buffer(buffer, call)
            if buffer.host_pointer and not buffer.is_coherent:
                self._aliases.add(buffer)

    def _end_buffer(self, buffer: Object) -> None:
        for subscriber in self.subscribers.buffer_returned:
            subscriber(buffer)
        if buffer.host_pointer:
            self._aliases.remove(buffer)

    def _set_destructor(self, given: kinds.SetDestructor, call: Call) -> None:
        if buffer := self.objects.live.get(given.buffer):
            self._destructors[given.buffer[1]], buffer.outlives_handle = buffer, True

    def _destroy(self, destroyed: records.Destroyed, call: Call) -> None:
        if buffer := self._destructors.pop(destroyed.buffer, None):
            self.hazards.complete_users(buffer)

    def _access(self, effect: kinds.Accessing, call: Call) -> None:
        self._accesses.resolve(effect.accesses)

    def _begin_change(self, change: kinds.ChangeVirtual, call: Call) -> Allocation | None:
        self._access(change, call)
        if change.change == "unmap" and (space := self.allocations.live_at(change.pointer)):
            self.hazards.unmap_virtual(change, space)
        return self.hazards.free(change.free, call) if change.free else None

    def _share(self, effect: kinds.Import | kinds.Export, call: Call) -> None:
        if obj := self.objects.live.get(effect.handle):
            if isinstance(effect, kinds.Import):
                self._programs.take_native(effect, obj, call)
            self.natives.share(obj, effect, call)
            if obj.has_unseen_users:
                self._queues.share(obj)
            for subscriber in self.subscribers.buffer_returned:
                subscriber(obj)

    def _describe_image(self, image: kinds.NewImage, call: Call) -> None:
        self.properties.describe_image(self.objects.live[image.handle], image)
        if image.imported:
            self._share(image.imported, call)
