"""Call lines: one call of the log, as text or as JSON."""

from functools import lru_cache
from typing import NamedTuple

import msgspec

from urtrace.check.values import Members, as_data, written
from urtrace.finding import Severity
from urtrace.reports.frame_lines import frame_text
from urtrace.terminal.github_commands import escaped
from urtrace.terminal.screen import Terminal
from urtrace.terminal.text import Paint, printable, unpainted
from urtrace.terminal.units import duration
from urtrace.trace.call import Call
from urtrace.trace.location import Frame

_INDENT, _FRAMES = 12, 6


class Mark(NamedTuple):
    """A finding, as it is shown under a call of the log."""

    rule: str
    severity: Severity
    message: str
    is_related: bool = False  # the call explains the finding, and is not at fault


class Entry(msgspec.Struct, gc=False):
    call: Call
    pid: int
    test: str | None
    inputs: Members
    outputs: Members = {}
    result: str | None = None
    marks: list[Mark] = []
    stack: tuple[Frame, ...] | None = None
    follows_gap: bool = False


class TextLines:
    def __init__(self, terminal: Terminal) -> None:
        self.first_pid: int | None = None  # the process whose lines carry no label
        self._terminal = terminal
        self._tests: dict[int, str | None] = {}

    def add(self, entry: Entry) -> None:
        add, paint, call = self._terminal.add, self._terminal.paint, entry.call
        if entry.follows_gap:
            add(paint("muted", f"{'...':>6}"))
        if entry.test != self._tests.get(entry.pid):
            self._tests[entry.pid] = entry.test
            add(paint("emphasis", f"-- {printable(entry.test or 'outside any test')}"))
        process = "" if entry.pid == self.first_pid else f"[{entry.pid}] "
        origin = paint("muted", f"{process}{str(call.number).rjust(6)} t{call.thread}")
        took = "" if call.duration is None else f" {paint('muted', duration(call.duration))}"
        add(f"{origin} {call_text(entry, paint)}{took}", _INDENT)
        for frame in entry.stack[:_FRAMES] if entry.stack else ():
            add(f"{'':{_INDENT}}at {frame_text(frame, paint)}")
        for mark in entry.marks:
            title = f"{mark.severity}[{mark.rule}]"
            title = f"for {title}" if mark.is_related else paint(mark.severity, title)
            add(f"{'^':>6} {title}: {printable(mark.message)}", _INDENT)


def add_json_line(terminal: Terminal, entry: Entry) -> None:
    call = entry.call
    line = {
        "pid": entry.pid,
        "call": call.number,
        "thread": call.thread,
        "test": entry.test,
        "time_ns": call.time,
        "duration_ns": call.duration,
        "function": call.function.name,
        "inputs": as_data(entry.inputs),
        "result": entry.result,
        "forced": call.is_forced,
        "outputs": as_data(entry.outputs),
        "findings": [
            {"rule": mark.rule, "severity": mark.severity, "message": mark.message}
            for mark in entry.marks
            if not mark.is_related
        ],
    }
    if entry.stack is not None:
        line["stack"] = [frame.as_data() for frame in entry.stack]
    terminal.add_whole(escaped(msgspec.json.encode(line).decode()))


def call_text(entry: Entry, paint: Paint = unpainted) -> str:
    call = entry.call
    name, outcome = _name_and_result(call.function.name, entry.result, call.result == 0, paint)
    if entry.result is None:
        outcome = paint("failure", "did not return" if call.is_open else "threw an exception")
    elif call.is_forced:
        outcome += paint("warning", " [forced]")
    outputs = f" ({written(entry.outputs, paint)})" if entry.outputs else ""
    return f"{name}({written(entry.inputs, paint)}) {outcome}{outputs}"


@lru_cache(maxsize=4096)
def _name_and_result(name: str, result: str | None, is_done: bool, paint: Paint) -> tuple[str, str]:
    roles = ("function", "success") if is_done else ("failure", "failure")
    return paint(roles[0], printable(name)), f"-> {paint(roles[1], printable(result or ''))}"
