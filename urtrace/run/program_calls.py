"""Program calls: the few calls that the checker follows even in a run that only records.

A trace needs to know what each source means, and a later run what each saved binary was built
from. Decoding every record for that would slow the run, so the bytes are searched first.
"""

import re

import msgspec

from urtrace.api.model import Api, Function
from urtrace.api.overlay import handle_type, meaning_of
from urtrace.trace.batch import Batch
from urtrace.trace.records import Built, Code, Compiling, Enter, Exit, Origin, Record, Request

_ABOUT_PROGRAMS = Built, Code, Compiling, Origin, Request
# Releases are left out, since SYCL may retain and release a program at each launch.
_CHANGES = "NewProgram", "Specialize", "Build", "Link"
_THREAD = rb"(?:[\x00-\x7f]|\xcd..|\xce....)"  # as put_unsigned in the shim's msgpack.h writes it


class ProgramCalls:
    def __init__(self, api: Api) -> None:
        self._functions = {at for at, each in enumerate(api.functions) if _is_followed(api, each)}
        numbers = (bytes([n]) if n < 0x80 else b"\xcd" + n.to_bytes(2) for n in self._functions)
        call = _start_of(Enter) + _THREAD + b"(?:%b)" % b"|".join(map(re.escape, numbers))
        self._sign = re.compile(call + b"|" + _start_of(Request), re.S)
        # For each thread in such a call: whether it, and each call inside it, is followed.
        self._open: dict[int, list[bool]] = {}

    def among(self, batch: Batch) -> Batch:
        """The records of these calls, and the requests."""
        if not self._open and not self._sign.search(batch.data):
            return Batch(0, b"")
        taken = [each for part in batch.parts() for each in part.decode() if self._takes(each)]
        return Batch(len(taken), b"".join(map(msgspec.msgpack.encode, taken)))

    def _takes(self, record: Record) -> bool:
        if type(record) is Enter:
            is_followed = record.function in self._functions
            if is_followed or record.thread in self._open:
                self._open.setdefault(record.thread, []).append(is_followed)
            return is_followed
        if type(record) is Exit and (calls := self._open.get(record.thread)):
            if len(calls) == 1:
                del self._open[record.thread]
            return calls.pop()
        return isinstance(record, _ABOUT_PROGRAMS)


def _is_followed(api: Api, function: Function) -> bool:
    nouns = (handle_type(each.type, api.types[each.type]).noun for each in function.params)
    return "program" in nouns and bool(meaning_of(function).part(*_CHANGES))


def _start_of(kind: type[Enter | Request]) -> bytes:
    """A record is an array that begins with its tag."""
    tag = kind.__struct_config__.tag
    assert isinstance(tag, int)
    return re.escape(bytes([0x90 + 1 + len(kind.__struct_fields__), tag]))
