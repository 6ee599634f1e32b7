"""The plain tracer: prints calls in the shapes that UR's own tracer gives them."""

import re
from typing import BinaryIO, NamedTuple

import msgspec

from urtrace.api.overlay import overlay
from urtrace.check.arguments import Arguments
from urtrace.check.checker import Checker, Listener
from urtrace.check.values import Members, written
from urtrace.reports.places import Places
from urtrace.run.process import Viewer
from urtrace.terminal.github_commands import escaped, guarded
from urtrace.terminal.text import printable
from urtrace.terminal.units import duration
from urtrace.trace.call import Call


class PlainStyle(NamedTuple):
    functions: re.Pattern[str]
    profiling: bool
    time_unit: str
    json: bool
    no_args: bool
    print_begin: bool


class PlainTracer(Viewer):
    def __init__(self, stream: BinaryIO, style: PlainStyle, is_shown: bool) -> None:
        """`is_shown` is false for a file, which GitHub's runner does not read."""
        self._is_shown = is_shown
        self._failure: OSError | None = None
        self._stream = stream
        self._style = style
        self._parts: list[str] = []
        self._events = 0

    def attach(self, checker: Checker, places: Places) -> None:
        checker.listener = _ProcessLines(self, checker, self._style)

    def add_line(self, line: str) -> None:
        self._parts.append(f"{line}\n")

    def add_event(self, event: dict[str, object]) -> None:
        lead = ",\n" if self._events else '{"traceEvents": [\n'
        self._parts.append(lead + escaped(msgspec.json.encode(event).decode()))
        self._events += 1

    def flush(self) -> None:
        text, self._parts = "".join(self._parts), []
        try:
            self._stream.write((guarded(text) if self._is_shown else text).encode())
            self._stream.flush()
        except OSError as error:  # the program must run on
            self._failure = error

    def close(self) -> None:
        """Raises the error of any write that failed."""
        if self._style.json:
            self.add_line("\n]}" if self._events else '{"traceEvents": []}')
        self.flush()
        if self._failure:
            raise self._failure


class _ProcessLines(Listener):
    def __init__(self, tracer: PlainTracer, checker: Checker, style: PlainStyle) -> None:
        self._tracer = tracer
        self._style = style
        self._pid = checker.process.pid
        self._api = api = checker.state.api
        self._wanted = {each.name for each in api.functions if style.functions.fullmatch(each.name)}
        self._arguments = Arguments(checker.state)
        self._inputs: dict[int, Members] = {}

    def entered(self, call: Call) -> None:
        if call.function.name not in self._wanted:
            return
        inputs = self._inputs[call.number] = self._arguments.given(call)
        if self._style.print_begin and not self._style.json:
            name = call.function.name
            self._tracer.add_line(f"begin({call.number}) - {name}{self._text(inputs)};")

    def left(self, call: Call) -> None:
        if call.number not in self._inputs:
            return
        style, name = self._style, call.function.name
        arguments = self._text(self._inputs.pop(call.number) | self._arguments.returned(call))
        result = self._result(call)
        if style.json:
            times = {"ts": call.time / 1000, "dur": (call.duration or 0) / 1000}
            origin = {"cat": "UR", "ph": "X", "pid": self._pid, "tid": call.thread}
            details = {"arguments": arguments, "result": result}
            self._tracer.add_event({**origin, **times, "name": name, "args": details})
            return
        lead = f"end({call.number}) - " if style.print_begin else ""
        is_timed = style.profiling and not call.is_open
        took = f" ({duration(call.duration or 0, style.time_unit)})" if is_timed else ""
        self._tracer.add_line(f"{lead}{name}{arguments} -> {result};{took}")

    def _text(self, members: Members) -> str:
        return "(...)" if self._style.no_args else f"({written(members)})"

    def _result(self, call: Call) -> str:
        if not (name := call.result_name(self._api)):
            return "did not return" if call.is_open else "threw an exception"
        return overlay(call.api).results.prefix + printable(name)
