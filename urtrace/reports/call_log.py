"""The call log: a line for each call, written when the call returns."""

from urtrace.arguments import Arguments
from urtrace.checker import Checker
from urtrace.finding import Severity
from urtrace.reports.terminal import Terminal
from urtrace.state.state import State
from urtrace.text import printable
from urtrace.trace.call import Call


class LogViewer:
    """The call logs of a run's processes, on one terminal."""

    def __init__(self, terminal: Terminal) -> None:
        self._terminal = terminal
        self._processes = 0

    def attach(self, checker: Checker) -> None:
        self._processes += 1
        label = f"[{checker.process.pid}] " if self._processes > 1 else ""
        checker.listener = CallLog(self._terminal, checker.state, label)

    def flush(self) -> None:
        self._terminal.flush()


class CallLog:
    def __init__(self, terminal: Terminal, state: State, process_label: str = "") -> None:
        self._terminal = terminal
        self._paint = terminal.paint
        self._api = state.api
        self._arguments = Arguments(state, terminal.paint)
        self._process_label = process_label
        # By call number. Inputs are named on entry, since by the return they may name others.
        self._inputs: dict[int, str] = {}
        self._marks: dict[int, list[str]] = {}

    def entered(self, call: Call) -> None:
        self._inputs[call.number] = self._arguments.inputs(call)

    def found(self, call: Call, rule: str, severity: Severity, message: str) -> None:
        mark = f"{'^':>6} {self._paint(severity, f'{severity}[{rule}]')}: {printable(message)}"
        self._marks.setdefault(call.number, []).append(mark)

    def left(self, call: Call) -> None:
        paint = self._paint
        origin = paint("aside", f"{self._process_label}{call.number:>6} t{call.thread}")
        name = paint("function" if call.result == 0 else "failure", printable(call.function.name))
        self._terminal.add(
            f"{origin} {name}({self._inputs.pop(call.number)}) {self._outcome(call)}"
        )
        for mark in self._marks.pop(call.number, ()):
            self._terminal.add(mark)

    def _outcome(self, call: Call) -> str:
        paint = self._paint
        if call.duration is None:
            return paint("failure", "did not return")
        duration = paint("aside", _duration(call.duration))
        if call.result is None:
            return f"{paint('failure', 'threw an exception')} {duration}"
        result = printable(self._api.result_name(call.result))
        if call.result:
            return f"-> {paint('failure', result)} {duration}"
        outputs = self._arguments.outputs(call)
        return f"-> {paint('success', result)}{f' ({outputs})' if outputs else ''} {duration}"


def _duration(nanoseconds: int) -> str:
    for unit, size in (("s", 1e9), ("ms", 1e6), ("us", 1e3)):
        if nanoseconds >= size:
            return f"{nanoseconds / size:.1f}{unit}"
    return f"{nanoseconds}ns"
