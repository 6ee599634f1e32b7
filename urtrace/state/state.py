"""One process's state, and which part of it each effect changes."""

from collections.abc import Callable
from typing import Any

from urtrace.api.model import Api, Kind, noun
from urtrace.effects import images, kinds
from urtrace.effects.kinds import Effect, Handle
from urtrace.state.allocations import Allocations
from urtrace.state.kernels import Kernels
from urtrace.state.mappings import Mappings
from urtrace.state.objects import Objects
from urtrace.state.stacks import Stacks
from urtrace.state.things import Allocation
from urtrace.trace.call import Call

Change = Callable[[Any, Call], None]


class State:
    def __init__(self, api: Api, is_forked: bool, announce: Callable[[Effect], None]) -> None:
        self.api = api
        self.is_forked = is_forked  # it holds whatever its parent did
        self.has_native_work = False  # memory may come and go behind the API's back
        self._announce = announce
        self._tokens = {noun(name) for name, type in api.types.items() if type.kind is Kind.TOKEN}
        self.stacks = Stacks()
        self.objects = objects = Objects(announce, self._could_be_unseen)
        self.allocations = allocations = Allocations(objects)
        self.mappings = mappings = Mappings(objects)
        self.kernels = kernels = Kernels(announce, objects, allocations)
        self.changes: dict[type[Effect], Change] = {
            kinds.Uses: objects.use,
            kinds.Retain: objects.retain,
            kinds.Release: objects.release,
            kinds.Create: objects.create,
            kinds.FailedOutput: objects.fail,
            kinds.StartRuntime: objects.start_runtime,
            kinds.StopRuntime: objects.stop_runtime,
            kinds.Pin: objects.pin,
            kinds.Import: self._share,
            kinds.Export: self._share,
            kinds.Size: self._set_size,
            kinds.ImageShape: self._set_shape,
            kinds.ImageAccess: self._access_image,
            kinds.Allocate: allocations.allocate,
            kinds.Free: allocations.free,
            kinds.Reveal: allocations.reveal,
            kinds.Map: mappings.map,
            kinds.Unmap: mappings.unmap,
            kinds.MapVirtual: mappings.map_virtual,
            kinds.UnmapVirtual: mappings.unmap_virtual,
            kinds.NameKernel: kernels.name,
            kinds.SetArgument: kernels.set_argument,
            kinds.Launch: kernels.launch,
            kinds.PassPointer: kernels.pass_pointer,
        }
        self.undoings: dict[type[Effect], Change] = {
            kinds.Retain: objects.undo_retain,
            kinds.Release: objects.undo_release,
            kinds.StopRuntime: objects.undo_stop_runtime,
            kinds.Free: allocations.undo_free,
            kinds.Unmap: mappings.undo_unmap,
        }

    @property
    def may_hold_unseen_memory(self) -> bool:
        return self.has_native_work or self.is_forked

    def may_be_in_scope(self, created: Call) -> bool:
        """Whether a C++ object may own what this call made, and `exit` skipped its destructor."""
        return self.stacks.exit_skips_destructors() and any(
            name.startswith("libsycl") for name in self.stacks.libraries(created.stack)
        )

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
        self.objects.share(effect, call)
        self.has_native_work |= effect.handle[0] in ("context", "queue")
        if isinstance(effect, kinds.Import) and effect.handle[0] == "kernel":
            self.kernels.forget_arguments(effect.handle[1])

    def _set_size(self, size: kinds.Size, call: Call) -> None:
        thing, parent = self.objects.live[size.handle], self.objects.find(size.part_of)
        thing.size = size.size
        thing.part_of = (parent, size.offset) if parent else None

    def _set_shape(self, shape: kinds.ImageShape, call: Call) -> None:
        self.objects.live[shape.handle].image = shape

    def _access_image(self, access: kinds.ImageAccess, call: Call) -> None:
        image = self.objects.live.get(access.image)
        if access.host and image and image.image:
            self._announce(images.host_access(access, image.image))
