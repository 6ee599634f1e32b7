"""A process's calls, with what differs between two equal runs taken out."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import NamedTuple

from msgspec import Struct

from urtrace.api.model import Kind
from urtrace.arguments import Arguments, Members, Value, Word, things_in
from urtrace.checker import Checker
from urtrace.effects.purposes import Purpose, purpose_of
from urtrace.finding import Severity
from urtrace.reading.commands import Commands
from urtrace.reports.call_lines import Entry, call_text
from urtrace.reports.places import Places
from urtrace.state.things import Allocation, Object
from urtrace.text import printable
from urtrace.trace.call import Call

_WAIT_LIST = ("numEventsInWaitList", "phEventWaitList", "numEvents")
_PASSING = (Purpose.POLL, Purpose.QUERY, Purpose.FLUSH, Purpose.CLOCK)
# Answers about these do not depend on the moment, but for those that are unsteady.
_STEADY = ("ur_adapter_handle_t", "ur_platform_handle_t", "ur_device_handle_t")
_UNSTEADY = ("REFERENCE_COUNT", "FREE", "CURRENT", "FAN_SPEED", "POWER")
_LIKE_ADDRESS = range(1 << 22, 1 << 57)
_SCALAR_BYTES = 8


class Thing(NamedTuple):
    name: str
    origin: int  # the call that made it


class Step(Struct, gc=False, eq=False):
    number: int
    thread: int
    stack: int
    function: str
    text: str
    key: int  # equal for calls that differ at most in which objects they name
    things: tuple[Thing, ...] = ()
    events: tuple[Thing, ...] = ()  # that it waits for


@dataclass(eq=False)
class Run:
    """Steps have an order. Waits, housekeeping and queries come when timing has them come."""

    program: str
    places: Places
    pid: int
    rank: int | None = None
    started: int = 0
    threads: dict[int, list[Step]] = field(default_factory=lambda: defaultdict(list))
    waits: list[Step] = field(default_factory=list)
    seen_complete: dict[int, int] = field(default_factory=dict)  # when, by the command's call
    housekeeping: Counter[str] = field(default_factory=Counter)
    queries: dict[Hashable, dict[Hashable, Step]] = field(default_factory=dict)  # and answers

    def steps(self) -> list[Step]:
        return [step for thread in self.threads.values() for step in thread]


class Runs:
    """A viewer that makes a run of each process."""

    def __init__(self, keys: dict[Hashable, int]) -> None:
        """Traces that are to be compared share their `keys`."""
        self.each: list[Run] = []
        self._keys = keys

    def attach(self, checker: Checker) -> None:
        program = PurePath(printable(checker.process.program)).name
        run = Run(program, Places(checker.state.stacks), checker.process.pid)
        self.each.append(run)
        checker.listener = _Recorder(run, checker, self._keys)

    def flush(self) -> None:
        pass


class _Recorder:
    def __init__(self, run: Run, checker: Checker, keys: dict[Hashable, int]) -> None:
        self._run = run
        self._checker = checker
        self._keys = keys
        self._arguments = Arguments(checker.state)
        self._inputs: dict[int, Members] = {}
        self._asked: set[Hashable] = set()
        self._commands = Commands(checker)
        self._commands.on_complete = lambda work: self._see_complete(work.call)

    def entered(self, call: Call) -> None:
        if call.number == 1:
            self._run.started, self._run.rank = call.time, self._checker.rank
        if purpose_of(call.function.name) not in _PASSING:
            self._inputs[call.number] = self._arguments.given(call)

    def found(self, call: Call, rule: str, severity: Severity, message: str) -> None:
        """Findings are compared once suppressions have had their say."""

    def left(self, call: Call) -> None:
        run, purpose = self._run, purpose_of(call.function.name)
        self._commands.left(call)
        if purpose in _PASSING and not call.is_open:
            if purpose in (Purpose.QUERY, Purpose.CLOCK) or call.result:
                self._query(call)
            return
        inputs = self._inputs.pop(call.number, None) or self._arguments.given(call)
        if purpose is Purpose.HOUSEKEEPING and call.result == 0:
            kinds = [_kind(thing) for thing in things_in(inputs)]
            run.housekeeping[f"{call.function.name}({''.join(kinds[-1:])})"] += 1
        elif purpose is Purpose.WAIT and call.result == 0:
            self._wait(self._step(call, inputs))
        else:
            run.threads[call.thread].append(self._step(call, inputs))

    def _see_complete(self, origin: int) -> None:
        self._run.seen_complete.setdefault(origin, self._checker.calls)

    def _wait(self, wait: Step) -> None:
        """Runtimes wait for what a poll has just found complete, which changes nothing."""
        for event in wait.events:  # an imported one has no command
            self._see_complete(event.origin)
        seen = self._run.seen_complete
        wait.events = tuple(event for event in wait.events if seen[event.origin] >= wait.number)
        if wait.events:
            self._run.waits.append(wait)

    def _query(self, call: Call) -> None:
        types, given = (
            self._checker.state.api.types,
            zip(call.function.params, call.values, strict=True),
        )
        is_steady = (
            purpose_of(call.function.name) is Purpose.QUERY
            and call.function.params[0].type in _STEADY
        )
        raw = [v for p, v in given if types[p.type].kind is Kind.ENUM or (is_steady and p.typed_by)]
        if (seen := (call.function.name, call.result, repr(raw))) in self._asked:
            return  # most are repeats, and need no decoding
        self._asked.add(seen)
        inputs = self._arguments.given(call)
        words = [v.text for v in inputs.values() if isinstance(v, Word) and v.role == "constant"]
        if words == ["EMPTY"]:  # a poll of a queue
            return
        is_steady &= not any(part in word for word in words for part in _UNSTEADY)
        answer = _shape(self._arguments.returned(call), is_exact=True) if is_steady else None
        answers = self._run.queries.setdefault((call.function.name, *words), {})
        answers.setdefault((call.result, answer), self._step(call, inputs))

    def _step(self, call: Call, inputs: Members) -> Step:
        outputs = self._arguments.returned(call)
        api, name = self._checker.state.api, call.function.name
        result = None if call.result is None else api.result_name(call.result)
        text = call_text(Entry(call, self._run.pid, None, inputs, outputs, result))
        events = [_thing(event) for key in _WAIT_LIST for event in things_in(inputs.get(key))]
        rest = {key: value for key, value in inputs.items() if key not in _WAIT_LIST}
        made = tuple(_kind(thing) for thing in things_in(outputs))
        key = self._keys.setdefault((name, _shape(rest), made, result), len(self._keys))
        things = tuple(map(_thing, things_in(rest)))
        return Step(call.number, call.thread, call.stack, name, text, key, things, tuple(events))


def _thing(thing: Object | Allocation) -> Thing:
    return Thing(str(thing), thing.created.number)


def _kind(thing: Object | Allocation) -> str:
    return thing.description if isinstance(thing, Allocation) else thing.noun


def _shape(value: Value, is_exact: bool = False) -> Hashable:
    """The value, without addresses and without the numbers of objects."""
    if isinstance(value, dict):
        return tuple(
            (name, _shape(member, is_exact or name in ("pPattern", "pIL")))
            for name, member in value.items()
            if "Native" not in name or type(member) is not int
        )
    if isinstance(value, list):
        return tuple(_shape(element, is_exact) for element in value)
    if isinstance(value, bytes):
        return hash(value) if is_exact else _kernel_argument(value)
    if not isinstance(value, Word):
        return repr(value)  # so that NaN equals itself
    if isinstance(value.thing, Object):
        return value.thing.noun, value.thing.label
    if value.thing:
        return "usm", value.text.removeprefix(str(value.thing))
    return value.role if value.role in ("address", "failure") else value.text


def _kernel_argument(data: bytes) -> Hashable:
    """A struct has pointers and stale padding, so only its size can be compared."""
    is_pointer = len(data) == 8 and int.from_bytes(data, "little") in _LIKE_ADDRESS
    return len(data) if is_pointer or len(data) > _SCALAR_BYTES else data
