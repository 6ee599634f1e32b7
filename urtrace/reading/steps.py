"""A process's calls, with what differs between two equal runs taken out."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import NamedTuple

from msgspec import Struct

from urtrace.arguments import Arguments, Members, Value, Word, things_in
from urtrace.checker import Checker
from urtrace.effects.roles import Role, role_of
from urtrace.finding import Severity
from urtrace.reading.commands import Commands
from urtrace.reports.call_lines import Entry, call_text
from urtrace.reports.places import Places
from urtrace.state.things import Allocation, Object
from urtrace.text import printable
from urtrace.trace.call import Call

_WAIT_LIST = ("numEventsInWaitList", "phEventWaitList", "numEvents")
_STEADY = ("adapter", "platform", "device")  # whose answers do not depend on the moment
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
        self._commands = Commands(checker)
        self._commands.on_complete = lambda work: self._see_complete(work.call)

    def entered(self, call: Call) -> None:
        if call.number == 1:
            self._run.started, self._run.rank = call.time, self._checker.rank
        self._inputs[call.number] = self._arguments.given(call)

    def found(self, call: Call, rule: str, severity: Severity, message: str) -> None:
        """Findings are compared once suppressions have had their say."""

    def left(self, call: Call) -> None:
        run, inputs = self._run, self._inputs.pop(call.number)
        self._commands.left(call)
        outputs = self._arguments.returned(call)
        role = role_of(call.function.name)
        if role in (Role.QUERY, Role.CLOCK) and not call.is_open:
            self._query(call, inputs, outputs)
        elif role is Role.OTHER or call.result != 0 or role in (Role.BUILD, Role.FINISH):
            run.threads[call.thread].append(self._step(call, inputs, outputs))
        elif role is Role.HOUSEKEEPING:
            kinds = [_kind(thing) for thing in things_in(inputs)]
            run.housekeeping[f"{call.function.name}({''.join(kinds[-1:])})"] += 1
        elif role is Role.WAIT:
            run.waits.append(self._step(call, inputs, outputs))
        is_complete = role is Role.POLL and Word("constant", "COMPLETE") in outputs.values()
        if is_complete or (role is Role.WAIT and call.result == 0):
            for event in things_in(inputs):  # an imported one has no command
                self._see_complete(event.created.number)

    def _see_complete(self, origin: int) -> None:
        self._run.seen_complete.setdefault(origin, self._checker.calls)

    def _query(self, call: Call, inputs: Members, outputs: Members) -> None:
        about = next(things_in(inputs), None)
        words = [v.text for v in inputs.values() if isinstance(v, Word) and v.role == "constant"]
        is_steady = (
            isinstance(about, Object)
            and about.noun in _STEADY
            and role_of(call.function.name) is Role.QUERY
            and not any(part in word for word in words for part in _UNSTEADY)
        )
        if words == ["EMPTY"]:  # a poll of a queue
            return
        answers = self._run.queries.setdefault((call.function.name, *words), {})
        answer = call.result, _shape(outputs, is_exact=True) if is_steady else None
        if answer not in answers:
            answers[answer] = self._step(call, inputs, outputs)

    def _step(self, call: Call, inputs: Members, outputs: Members) -> Step:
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
