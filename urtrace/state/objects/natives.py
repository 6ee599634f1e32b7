"""Native objects: which handles native code shares, and who owns what they wrap."""

from urtrace.effects.kinds import Export, Import
from urtrace.state.objects.object import Object
from urtrace.state.unchecked import Counts, Unchecked

_MAX_OWNERS = 1 << 14


class Natives:
    def __init__(self, unchecked: Counts) -> None:
        self._unchecked = unchecked
        self._owners: dict[tuple[str, int], Object] = {}

    def owner_of(self, type: str, native: int) -> Object | None:
        owner = self._owners.get((type, native))
        return owner if owner and owner.references else None

    def share(self, obj: Object, effect: Import | Export) -> None:
        if not obj.is_native and obj.context:
            self._unchecked[Unchecked.NATIVE_OBJECTS] += 1
        if obj.noun in ("context", "queue") and obj.context:
            obj.context.has_native_work = True
        obj.is_native = True
        # Where the handle is the native object itself, native code shares its count.
        obj.is_counted &= effect.native != effect.handle[1]
        if isinstance(effect, Import):
            obj.is_imported, obj.arguments = True, None
        owner = self.owner_of(obj.handle[0], effect.native)
        if effect.is_owned if isinstance(effect, Import) else not obj.is_imported:
            self._owners[obj.handle[0], effect.native] = obj
        elif owner and owner is not obj and isinstance(effect, Import):
            obj.native_owner = owner
        if len(self._owners) > _MAX_OWNERS:
            del self._owners[next(iter(self._owners))]
