"""Program calls: the few calls that the checker follows even in a run that only records.

A trace needs to know what each source means, and a later run what each saved binary was built
from. Decoding every record for that would slow the run. So the shim counts these calls and its
requests, and records are decoded only while some of those are still to be found.
"""

import msgspec

from urtrace.api.model import Api
from urtrace.shim.hooks.track import changes_program
from urtrace.trace.batch import Batch
from urtrace.trace.records import Built, Code, Compiling, Enter, Exit, Origin, Record, Request

_ABOUT_PROGRAMS = Built, Code, Compiling, Origin, Request


class ProgramCalls:
    def __init__(self, api: Api) -> None:
        self._functions = {at for at, e in enumerate(api.functions) if changes_program(api, e)}
        self._found = 0  # such calls, and requests
        # For each thread in such a call: whether it, and each call inside it, is followed.
        self._open: dict[int, list[bool]] = {}

    def among(self, batch: Batch, logged: int) -> Batch:
        """The records of these calls, and the requests. So many of both have been `logged`."""
        taken: list[Record] = []
        for part in batch.parts() if self._open or self._found < logged else ():
            if self._open or self._found < logged:
                taken += filter(self._takes, part.decode())
        return Batch(len(taken), b"".join(map(msgspec.msgpack.encode, taken)))

    def _takes(self, record: Record) -> bool:
        if type(record) is Enter:
            is_followed = record.function in self._functions
            self._found += is_followed
            if is_followed or record.thread in self._open:
                self._open.setdefault(record.thread, []).append(is_followed)
            return is_followed
        if type(record) is Exit and (calls := self._open.get(record.thread)):
            if len(calls) == 1:
                del self._open[record.thread]
            return calls.pop()
        self._found += type(record) is Request
        return isinstance(record, _ABOUT_PROGRAMS)
