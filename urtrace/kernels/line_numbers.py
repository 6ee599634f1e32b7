"""Line numbers: how an instrumented kernel names its source lines and its variables."""

from urtrace.kernels.ir import Lines
from urtrace.kernels.probes import MAX_LINES


class LineNumbers:
    def __init__(self) -> None:
        self._numbers: dict[Lines | str, int] = {(): 0}

    def of(self, lines: Lines | str) -> int:
        """The number for these lines, or this name. Once the numbers run out it is 0: unknown."""
        if lines and len(self._numbers) < MAX_LINES:
            self._numbers.setdefault(lines, len(self._numbers))
        return self._numbers.get(lines, 0)

    def in_order(self) -> list[Lines | str]:
        return list(self._numbers)
