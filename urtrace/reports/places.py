"""Places: where in the program each call was made."""

from collections.abc import Iterable

from urtrace.check import symbols
from urtrace.state.stacks import Stacks
from urtrace.trace.location import Frame


class Places(dict[int, tuple[Frame, ...]]):
    """The program's own frames, by the number of a stack."""

    def __init__(self, stacks: Stacks) -> None:
        self._stacks = stacks
        self._known: symbols.KnownFrames = {}

    def look_up(self, numbers: Iterable[int]) -> None:
        """Ask for many at once, since each time starts a symbolizer for each library."""
        if new := {number for number in numbers if number not in self}:
            found = symbols.resolve(new, self._stacks, self._known)
            for number in new:
                frames = symbols.own_frames(found.get(number, ()))
                self[number] = tuple(f for f in frames if f.line or f.function) or frames
