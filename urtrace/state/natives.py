"""Who owns each native object that a handle wraps."""

from urtrace.effects.kinds import Export, Import
from urtrace.state.things import Object

_MAX_OWNERS = 1 << 14


class Natives:
    def __init__(self) -> None:
        self._owners: dict[tuple[str, int], Object] = {}

    def owner_of(self, noun: str, native: int) -> Object | None:
        owner = self._owners.get((noun, native))
        return owner if owner and owner.references else None

    def share(self, thing: Object, effect: Import | Export) -> None:
        owner = self.owner_of(thing.noun, effect.native)
        if effect.is_owned if isinstance(effect, Import) else not thing.is_imported:
            self._owners[thing.noun, effect.native] = thing
        elif owner and owner is not thing and isinstance(effect, Import):
            thing.native_owner = owner
        if len(self._owners) > _MAX_OWNERS:
            del self._owners[next(iter(self._owners))]
