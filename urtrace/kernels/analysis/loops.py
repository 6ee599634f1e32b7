"""Loops: what one pass hands to the next, in phis and in private memory.

A loop's body is followed for any pass at once, with a term in place of each value that changes.
Which values change, and where a changing pointer may lead, is known only at the end of the body. So
the body is followed again until nothing more is found.
"""

from msgspec import Struct

from urtrace.kernels.analysis import values
from urtrace.kernels.analysis.terms import Loop, Node
from urtrace.kernels.analysis.values import Cells, Pointer, Slot, Value, Variable, as_pointer, term

Holder = int | Variable  # a phi's id, or a variable
Held = dict[Holder, Cells]
_Place = tuple[Holder, int]


class Carried(Struct):
    # The size of each cell that changes, and the bases that it may point to.
    _changing: dict[_Place, tuple[int, dict[Slot | Variable, None]]] = {}
    _counters: dict[_Place, Node] = {}
    _pointers: dict[tuple[_Place, Slot | Variable], tuple[Node | None, Node]] = {}

    def begin(self, loop: Loop, first: Held) -> Held:
        """The values at the start of an arbitrary pass, given those at the start of the first."""
        self._counters, self._pointers = {}, {}
        for holder, cells in first.items():
            if type(holder) is int:
                for at, (size, _) in cells.items():
                    self._changing.setdefault((holder, at), (size, {}))
        begun: Held = {}
        for (holder, at), (size, _) in self._changing.items():
            if holder not in begun:
                begun[holder] = dict(_cells(first, holder))
            value = self._carry(loop, (holder, at), _value(first, holder, at, size))
            begun[holder][at] = size, value
        return first | begun

    def end(self, loop: Loop, begun: Held, ended: Held) -> bool:
        """False if the pass changed more than `begin` allowed for."""
        is_stable = True
        for holder, cells in ended.items():
            before = _cells(begun, holder)
            for at, (size, value) in cells.items() if cells is not before else ():
                if (holder, at) not in self._changing:
                    if value == _value(begun, holder, at, size):
                        continue
                    self._changing[holder, at], is_stable = (size, {}), False
                is_stable &= not self._widen((holder, at), value)
        for place, counter in self._counters.items():
            loop.hand_on(counter, term(_value(ended, *place, self._changing[place][0])))
        for (place, base), (is_here, offset) in self._pointers.items():
            following = as_pointer(_value(ended, *place, self._changing[place][0])).place_in(base)
            loop.hand_on(offset, following[1])
            if is_here:
                loop.hand_on(is_here, following[0])
        return is_stable

    def _carry(self, loop: Loop, place: _Place, first: Value) -> Value:
        self._widen(place, first)
        size, bases = self._changing[place]
        if not bases:
            if type(first) is Pointer:
                return first
            self._counters[place] = loop.carry(term(first), 8 * size)
            return self._counters[place]
        for base in bases:
            is_here, offset = as_pointer(first).place_in(base)
            moves = None if is_here == 1 and len(bases) == 1 else loop.carry(is_here, 8)
            self._pointers[place, base] = moves, loop.carry(offset, 64)
        places = ((base, *self._pointers[place, base]) for base in bases)
        return values.pointer_to({base: (is_here or 1, offset) for base, is_here, offset in places})

    def _widen(self, place: _Place, value: Value) -> bool:
        """Whether the value leads to a base that was not known."""
        bases = self._changing[place][1]
        count = len(bases)
        for base, _, _ in as_pointer(value) if bases or type(value) is Pointer else ():
            if type(base) is not Variable or not base.has_ended:
                bases[base] = None
        return len(bases) > count


def _cells(held: Held, holder: Holder) -> Cells:
    return held.get(holder) or (holder.cells if isinstance(holder, Variable) else None) or {}


def _value(held: Held, holder: Holder, at: int, size: int) -> Value:
    width, value = _cells(held, holder).get(at, (0, None))
    return value if width == size else None
