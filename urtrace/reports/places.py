"""Places: where in the program each call was made."""

from collections.abc import Collection, Iterable

from urtrace.check import symbols
from urtrace.check.frames import own_frames
from urtrace.state.stacks import Stacks
from urtrace.trace.location import Frame


class Places(dict[int, tuple[Frame, ...]]):
    """The program's own frames, by the number of a stack."""

    def __init__(
        self, stacks: Stacks, known: symbols.KnownFrames, own_packages: Collection[str]
    ) -> None:
        self._stacks, self._known, self._own_packages = stacks, known, own_packages

    def look_up(self, numbers: Iterable[int]) -> None:
        """Ask for many at once, since each time starts a symbolizer for each library."""
        if new := {number for number in numbers if number not in self}:
            found = symbols.resolve(new, self._stacks, self._known)
            for number in new:
                frames = own_frames(found.get(number, ()), self._own_packages)
                self[number] = tuple(f for f in frames if f.line or f.function) or frames
