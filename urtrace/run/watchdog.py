"""The watchdog: stops a user's rule that never returns, since the program would wait for it."""

import signal
import threading
from types import FrameType

from urtrace.check.checker import Checker

_TIMEOUT_SECONDS = 10


class Watchdog:
    """Make it in the main thread, and have another thread call `tick` every second."""

    def __init__(self) -> None:
        self._seen: tuple[FrameType, object] | None = None
        self._seconds = 0
        self._thread = threading.get_ident()
        signal.signal(signal.SIGURG, self._look)  # which is otherwise ignored

    def tick(self) -> None:
        signal.pthread_kill(self._thread, signal.SIGURG)

    def _look(self, number: int, frame: FrameType | None) -> None:
        while frame and frame.f_code is not Checker.inspect.__code__:
            frame = frame.f_back
        rule = frame.f_locals.get("rule") if frame else None
        running = (frame, rule) if frame and rule and rule.family == "custom" else None
        self._seconds = self._seconds + 1 if running and running == self._seen else 0
        self._seen = running
        if self._seconds >= _TIMEOUT_SECONDS:
            raise TimeoutError(f"it had not returned after {_TIMEOUT_SECONDS} seconds")
