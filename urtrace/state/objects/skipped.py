"""Skipped objects: those that the skipped passes of a loop have made, which findings may name.

Each is like the object that an interpreted pass made at the same place, with a later number and
later calls.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec import structs

from urtrace.effects.kinds import Handle
from urtrace.state.model import CountChanges, Object
from urtrace.state.objects.handles import MAX_DEAD, Objects
from urtrace.trace.call import Call


def add_skipped(
    objects: Objects,
    made: tuple[Sequence[Object], Sequence[Object]],
    passes: int,
    latest: Mapping[Handle, int],
) -> None:
    """`made` has the objects of the last two passes that were interpreted. Those of the first have
    ended. `latest` has each handle's last place among the objects of the second pass and later."""
    ended, last = made
    steps = [
        (new.number - old.number, new.created.number - old.created.number)
        for old, new in zip(ended, last, strict=True)
    ]
    renamed: dict[Object, Handle] = {}
    dead: dict[str, list[tuple[int, int, int, Handle]]] = defaultdict(list)
    for handle, place in latest.items():
        later, slot = divmod(place, len(last))
        if later == passes and objects.is_live(last[slot]):  # it stands for the last skipped one
            renamed[_moved(last[slot], passes, *steps[slot])] = handle
        elif released := ended[slot].released:
            dead[handle[0]].append((released.number + later * steps[slot][1], later, slot, handle))
    objects.rename(renamed)
    for of_one_type in dead.values():
        for _, later, slot, handle in sorted(of_one_type)[-MAX_DEAD:]:
            copy = structs.replace(ended[slot], handle=handle)
            objects.bury(_moved(copy, later + 1, *steps[slot]))


def _moved(obj: Object, passes: int, objects: int, calls: int) -> Object:
    """Change it to be from a later pass. Each pass has so many calls and objects of its type."""

    def later(call: Call) -> Call:
        return structs.replace(call, number=call.number + passes * calls)

    obj.number += passes * objects
    obj.created, obj.released = later(obj.created), obj.released and later(obj.released)
    obj.history = obj.history and {
        key: CountChanges(later(each.first), each.change, each.times)
        for key, each in obj.history.items()
    }
    return obj
