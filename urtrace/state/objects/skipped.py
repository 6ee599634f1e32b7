"""Skipped objects: those that the skipped passes of a loop have made, which findings may name.

Each is like the object that an interpreted pass made at the same place, with a later number and
later calls.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count

from msgspec import structs

from urtrace.api.overlay import HandleType
from urtrace.effects.kinds import Handle
from urtrace.state.model import CountChanges, Object
from urtrace.state.objects.handles import MAX_DEAD, Objects
from urtrace.trace.call import Call


class SkippedObjects:
    def __init__(self, ended: Sequence[Object], last: Sequence[Object]) -> None:
        """These are the objects of the last two passes that were interpreted, in order."""
        self._ended, self._last = ended, last
        self._calls = last[0].created.number - ended[0].created.number if last else 0  # in a pass
        self._slots: dict[HandleType, list[int]] = defaultdict(list)
        for slot, each in enumerate(last):
            self._slots[each.handle[0]].append(slot)
        # For each handle, the place of its latest object among all of its type from `last` on.
        self._places: dict[HandleType, dict[int, int]] = {type: {} for type in self._slots}
        self.passes = -1
        self.add_pass([each.handle[1] for each in last])

    def add_pass(self, handles: Sequence[int]) -> None:
        self.passes += 1
        for type, slots in self._slots.items():
            places, first = self._places[type], self.passes * len(slots)
            places.update(zip(map(handles.__getitem__, slots), count(first)))
            # So many have ended for certain, and the state remembers none that is older.
            if len(places) > 4 * (kept := MAX_DEAD + 3 * len(slots)):
                oldest = sorted(places.values())[-kept]
                self._places[type] = {key: at for key, at in places.items() if at >= oldest}

    def add_to(self, objects: Objects) -> None:
        renamed: dict[Object, Handle] = {}
        ended: list[Object] = []
        for type, slots in self._slots.items():
            dead = []
            for value, place in self._places[type].items():
                passes, slot = place // len(slots), slots[place % len(slots)]
                if passes == self.passes and objects.is_live(self._last[slot]):
                    renamed[self._moved(self._last[slot], passes)] = type, value
                elif released := self._ended[slot].released:
                    dead.append((released.number + passes * self._calls, passes, slot, value))
            for _, passes, slot, value in sorted(dead)[-MAX_DEAD:]:
                copy = structs.replace(self._ended[slot], handle=(type, value))
                ended.append(self._moved(copy, passes + 1))
        objects.rename(renamed)
        for each in ended:
            objects.bury(each)

    def _moved(self, obj: Object, passes: int) -> Object:
        """Change it to be from so many passes later."""

        def later(call: Call) -> Call:
            return structs.replace(call, number=call.number + passes * self._calls)

        obj.number += passes * len(self._slots[obj.handle[0]])
        obj.created, obj.released = later(obj.created), obj.released and later(obj.released)
        obj.history = obj.history and {
            key: CountChanges(later(each.first), each.change, each.times)
            for key, each in obj.history.items()
        }
        return obj
