"""Steps: a process's calls, with what differs between two equal runs taken out."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cache
from pathlib import PurePath
from typing import NamedTuple

from msgspec import Struct

from urtrace.api.model import Kind
from urtrace.api.overlay import Comparing, overlay, purpose_of
from urtrace.check.arguments import Arguments
from urtrace.check.checker import Checker
from urtrace.check.values import Members, Value, Word, objects_in
from urtrace.effects.handles import CONTEXTLESS, type_of
from urtrace.reports.call_lines import Entry, call_text
from urtrace.reports.places import Places
from urtrace.run.process import Viewer
from urtrace.state.model import Allocation, Object
from urtrace.terminal.text import printable
from urtrace.trace.call import Call
from urtrace.views.commands import CommandListener, CommandTimes

_PASSING = ("poll", "query", "flush", "clock")
_LIKE_ADDRESS = range(1 << 22, 1 << 57)
_SCALAR_BYTES = 8


class Named(NamedTuple):
    name: str
    origin: int  # the call that made it


class Step(Struct, gc=False, eq=False):
    number: int
    thread: int
    stack: int
    function: str
    text: str
    key: int  # a hash, which is equal for calls that differ at most in which objects they name
    objects: tuple[Named, ...] = ()
    events: tuple[Named, ...] = ()  # its wait list


@dataclass(eq=False)
class ProcessSteps:
    """Only the steps in `threads` are compared in order. The order of the rest is up to timing."""

    program: str
    places: Places
    pid: int
    rank: int | None = None
    started: int = 0
    threads: dict[int, list[Step]] = field(default_factory=lambda: defaultdict(list))
    waits: list[Step] = field(default_factory=list)
    seen_complete: dict[int, int] = field(default_factory=dict)  # call numbers: enqueued -> seen
    housekeeping: Counter[str] = field(default_factory=Counter)
    queries: dict[Hashable, dict[Hashable, Step]] = field(default_factory=dict)  # by answer

    def steps(self) -> list[Step]:
        return [step for thread in self.threads.values() for step in thread]


class StepCollector(Viewer):
    """Collects the steps of each process."""

    def __init__(self) -> None:
        self.each: list[ProcessSteps] = []

    def attach(self, checker: Checker, places: Places) -> None:
        program = PurePath(printable(checker.process.program)).name
        run = ProcessSteps(program, places, checker.process.pid)
        self.each.append(run)
        checker.listener = _Recorder(run, checker)


class _Recorder(CommandListener):
    def __init__(self, run: ProcessSteps, checker: Checker) -> None:
        super().__init__(checker)
        self._run = run
        self._arguments = Arguments(checker.state)
        self._inputs: dict[int, Members] = {}
        self._asked: set[Hashable] = set()

    def completed(self, work: CommandTimes) -> None:
        self._run.seen_complete.setdefault(work.call, self.checker.calls)

    def entered(self, call: Call) -> None:
        if call.number == 1:
            self._run.started, self._run.rank = call.time, self.checker.rank
        if purpose_of(call.function) not in _PASSING:
            self._inputs[call.number] = self._arguments.given(call)

    def left(self, call: Call) -> None:
        run, purpose = self._run, purpose_of(call.function)
        super().left(call)
        if purpose in _PASSING and not call.is_open:
            if purpose in ("query", "clock") or call.result:
                self._query(call)
            return
        inputs = self._inputs.pop(call.number, None) or self._arguments.given(call)
        if purpose == "housekeeping" and call.result == 0:
            kinds = [_kind(obj) for obj in objects_in(inputs)]
            run.housekeeping[f"{call.function.name}({''.join(kinds[-1:])})"] += 1
        elif purpose == "wait" and call.result == 0:
            self._wait(self._step(call, inputs))
        else:
            run.threads[call.thread].append(self._step(call, inputs))

    def _wait(self, wait: Step) -> None:
        """Keep a wait unless its events were known to be complete, as after a runtime's poll."""
        seen = self._run.seen_complete
        for event in wait.events:  # an imported one has no command
            seen.setdefault(event.origin, self.checker.calls)
        wait.events = tuple(event for event in wait.events if seen[event.origin] >= wait.number)
        if wait.events:
            self._run.waits.append(wait)

    def _query(self, call: Call) -> None:
        types, params = self.checker.state.api.types, call.function.params
        names, given = overlay(call.api).comparing, zip(params, call.values, strict=True)
        # Answers about adapters, platforms and devices are constant, except `unsteady_queries`.
        is_steady = type_of(self.checker.state.api, params[0]).noun in CONTEXTLESS
        is_steady &= purpose_of(call.function) == "query"
        raw = [v for p, v in given if types[p.type].kind is Kind.ENUM or (is_steady and p.typed_by)]
        if (seen := (call.function.name, call.result, repr(raw))) in self._asked:
            return  # most are repeats, and need no decoding
        self._asked.add(seen)
        inputs = self._arguments.given(call)
        words = [v.text for v in inputs.values() if isinstance(v, Word) and v.role == "constant"]
        if any(re.fullmatch(names.polling_queries, word) for word in words):
            return
        is_steady &= not any(re.fullmatch(names.unsteady_queries, word) for word in words)
        answer = _shape(self._arguments.returned(call), names, is_exact=True) if is_steady else None
        answers = self._run.queries.setdefault((call.function.name, *words), {})
        answers.setdefault((call.result, answer), self._step(call, inputs))

    def _step(self, call: Call, inputs: Members) -> Step:
        outputs = self._arguments.returned(call)
        api, name = self.checker.state.api, call.function.name
        result = call.result_name(api)
        text = call_text(Entry(call, self._run.pid, None, inputs, outputs, result))
        names = overlay(call.api).comparing
        waits = [key for key in inputs if _fits(names.wait_lists, key)]
        events = [_named(event) for key in waits for event in objects_in(inputs[key])]
        rest = {key: value for key, value in inputs.items() if key not in waits}
        made = tuple(_kind(obj) for obj in objects_in(outputs))
        key = hash((name, _shape(rest, names), made, result))
        objects = tuple(map(_named, objects_in(rest)))
        return Step(call.number, call.thread, call.stack, name, text, key, objects, tuple(events))


@cache
def _fits(pattern: str, member: str) -> bool:
    return bool(re.fullmatch(pattern, member))


def _named(obj: Object | Allocation) -> Named:
    return Named(str(obj), obj.created.number)


def _kind(obj: Object | Allocation) -> str:
    return obj.description if isinstance(obj, Allocation) else obj.noun


def _shape(value: Value, names: Comparing, is_exact: bool = False) -> Hashable:
    """The value, without addresses and without the numbers of objects."""
    if isinstance(value, dict):
        return tuple(
            (name, _shape(member, names, is_exact or _fits(names.exact_bytes, name)))
            for name, member in value.items()
            if type(member) is not int or not _fits(names.native_values, name)
        )
    if isinstance(value, list):
        return tuple(_shape(element, names, is_exact) for element in value)
    if isinstance(value, bytes):
        return hash(value) if is_exact else _kernel_argument(value)
    if not isinstance(value, Word):
        return repr(value)  # so that NaN equals itself
    if isinstance(value.obj, Object):
        return value.obj.noun, value.obj.label
    if value.obj:
        return "usm", value.text.removeprefix(str(value.obj))
    return value.role if value.role in ("address", "failure") else value.text


def _kernel_argument(data: bytes) -> Hashable:
    """A struct has pointers and stale padding, so only its size can be compared."""
    is_pointer = len(data) == 8 and int.from_bytes(data, "little") in _LIKE_ADDRESS
    return len(data) if is_pointer or len(data) > _SCALAR_BYTES else data
