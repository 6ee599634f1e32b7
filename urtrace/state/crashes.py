"""Crashes: the signal that may have ended the process, and what was running then."""

from urtrace.state.facts import Crashed
from urtrace.state.order.part import Part
from urtrace.trace.call import Call
from urtrace.trace.location import HostLine
from urtrace.trace.records import Signalled

_MAX_RUNNING = 256


class Crashes(Part):
    _last: Crashed | None = None

    @property
    def is_dying(self) -> bool:
        return bool(self._last and not self._last.seen.is_handled)

    def note(self, seen: Signalled, call: Call) -> None:
        last = self._last
        if self.is_dying:
            return  # other threads may crash too, while the first is dying
        if last and seen.code <= 0 < last.seen.code and last.location.number == call.number:
            last.seen.is_handled = seen.is_handled  # the program's handler has raised it again
            return
        ended = self._subscribers.known_to_have_ended()
        oldest = self._timeline.oldest_first(~ended)[:_MAX_RUNNING]
        running = [(each, each.uses) for each in oldest if each.uses or each.kernel]
        self._last = Crashed(HostLine(call.number, seen.thread, seen.stack, "crash"), seen, running)

    def fatal(self, last_call: Call) -> Crashed | None:
        """The crash that killed the process. One that later calls followed was survived."""
        crash = self._last
        is_survived = crash and crash.seen.is_handled and crash.location.number != last_call.number
        return None if is_survived else crash
