"""Native objects: which handles native code shares, and who owns what they wrap.

If that code calls OpenCL through the shim, a UR object is linked to the OpenCL object it wraps.
"""

from msgspec import Struct

from urtrace.api.registry import APIS
from urtrace.effects.kinds import Export, Import
from urtrace.state.model import Object
from urtrace.state.objects.handles import Objects
from urtrace.state.stacks import Stacks
from urtrace.state.unchecked import Counts, Unchecked
from urtrace.trace.call import Call
from urtrace.trace.records import Layered, UnknownFunction

_MAX_OWNERS = 1 << 14
_JOINED = ("context", "queue", "event", "mem", "program", "kernel", "sampler")


class Natives(Struct):
    _objects: Objects
    _stacks: Stacks
    _unchecked: Counts
    _is_forked: bool
    _owners: dict[tuple[str, int], Object] = {}
    _layered: dict[int, int] = {}  # by context: the call that it was made in
    unknown_functions: set[bytes] = set()
    has_unseen_commands: bool = False
    has_unseen_arguments: bool = False  # an unknown function may set any kernel's arguments

    def owner_of(self, type: str, native: int) -> Object | None:
        owner = self._owners.get((type, native))
        return owner if owner and owner.references else None

    def may_hold_unseen_memory(self, context: Object | None) -> bool:
        is_native = context and context.has_native_work
        return self._is_forked or bool(is_native or self.unknown_functions)

    def has_unseen_work(self, obj: Object | None) -> bool:
        """Whether code that the shim cannot see may use the memory of this queue's device."""
        is_native = not obj or obj.has_unseen_users or self.may_hold_unseen_memory(obj.context)
        return is_native or self._stacks.has_device_library

    def note_layered(self, layered: Layered, call: Call) -> None:
        self._layered[layered.context] = call.number

    def note_unknown(self, function: UnknownFunction, call: Call) -> None:
        self.unknown_functions.add(function.name)
        self._unchecked[Unchecked.FUNCTIONS_NOT_KNOWN] = len(self.unknown_functions)
        guesses = {api.guess_effect(function.name) for api in APIS.values()}
        self.has_unseen_commands |= "Submit" in guesses
        self.has_unseen_arguments |= "SetArgument" in guesses

    def share(self, obj: Object, effect: Import | Export, call: Call) -> None:
        if obj.noun in ("context", "queue") and obj.context:
            obj.context.has_native_work = True
        was_unseen, obj.is_native = obj.has_unseen_users, True
        # Where the handle is the native object itself, native code shares its count.
        obj.is_counted &= effect.native != effect.handle[1]
        if isinstance(effect, Import):
            obj.is_imported, obj.arguments = True, None
        obj.has_unseen_users |= not self._join(obj, effect, call)
        if obj.has_unseen_users and not was_unseen and obj.context:
            self._unchecked[Unchecked.NATIVE_OBJECTS] += 1
        owner = self.owner_of(obj.handle[0], effect.native)
        if effect.is_owned if isinstance(effect, Import) else not obj.is_imported:
            self._owners[obj.handle[0], effect.native] = obj
        elif owner and owner is not obj and isinstance(effect, Import):
            obj.native_owner = owner
        if len(self._owners) > _MAX_OWNERS:
            del self._owners[next(iter(self._owners))]

    def _join(self, obj: Object, effect: Import | Export, call: Call) -> bool:
        context, types = obj.context, self._objects.types_of(APIS[obj.handle[0].api].backend)
        if not context or obj.noun not in _JOINED or not types:
            return False
        handle, is_import = (types[obj.noun], effect.native), isinstance(effect, Import)
        is_layered = self._layered.get(context.handle[1], 0) >= context.created.number
        if not (handle in self._objects.live if is_import else is_layered):
            return False
        native = self._objects.counterpart(obj, handle, call)
        native.is_native, native.flushed = True, None
        if native.noun == "context":
            native.has_native_work = True
        _take_over(*((obj, native) if is_import else (native, obj)))
        return not (obj.has_unseen_users or native.has_unseen_users)


def _take_over(new: Object, old: Object) -> None:
    new.order, new.device, new.signal = old.order, new.device or old.device, old.signal
    new.has_unseen_users = old.has_unseen_users
    if old.noun == "mem" and old.place[0] is not new:
        new.size, new.image, new.part_of = old.size, old.image, old.place
    if old.noun == "kernel":
        old.arguments = {} if old.arguments is None else old.arguments
        new.label, new.arguments = old.label, old.arguments
    new.program = old.program
