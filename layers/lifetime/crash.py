"""The process crashed.

The finding gives the signal, the address, and the allocation at or near that address. A crash on
the device's threads is placed at the command whose memory is nearest, and lists the others that may
have been running. It is a note if the program's own signal handler dealt with the signal.

Bad:

    int *data = nullptr;
    queue.single_task([=] { *data = 1; });

Good:

    int *data = sycl::malloc_device<int>(1, queue);
    queue.single_task([=] { *data = 1; });
"""

import signal
from collections.abc import Iterator, Sequence

from urtrace.finding import Problem, Related, Severity
from urtrace.rule import Rule
from urtrace.state.facts import Crashed
from urtrace.state.model import Allocation, Command, MemoryUse
from urtrace.state.state import State
from urtrace.terminal.text import counted
from urtrace.trace.call import Call
from urtrace.trace.records import Actor

from ..wording.apis import usm
from ..wording.history import life_of_memory
from ..wording.kernels import kernel_name

rule = Rule("crash", Severity.WARNING, __doc__)

_SHOWN, _NEAR, _NULL_PAGE, _NO_ADDRESS = 6, 1 << 30, 1 << 16, 0x80
_FAULTS = (signal.SIGSEGV, signal.SIGBUS)


@rule.on(Crashed)
def check(crash: Crashed, state: State, call: Call) -> Iterator[Problem]:
    seen = crash.seen
    has_address = seen.number in _FAULTS and 0 < seen.code != _NO_ADDRESS
    near = state.allocations.nearest(seen.address, _NEAR) if has_address else None
    running = crash.running if seen.actor is Actor.DEVICE and not crash.within else ()
    if near:
        running = sorted(running, key=lambda each: all(use.space is not near for use in each[1]))
    place = f" at {seen.address:#x}{_place(seen.address, near, call)}" * has_address
    where = " on the device" * bool(running) or (f" in {crash.within.name}" if crash.within else "")
    yield Problem(
        f"the process died{where} of {signal.Signals(seen.number).name}{place}",
        _cure(crash, bool(running)),
        [
            *(Related(_description(*each), each[0].call) for each in running[:_SHOWN]),
            *(life_of_memory(near) if near else []),
        ],
        severity=Severity.NOTE if seen.is_handled else None,
        location=running[0][0].call if running else crash.location,
        details=[f"and {len(running) - _SHOWN:,} more commands"] * (len(running) > _SHOWN),
    )


def _place(address: int, near: Allocation | None, call: Call) -> str:
    if address < _NULL_PAGE:
        return ", which is a null pointer or near one"
    if not near:
        return f", which is near no {usm(call)}"
    name = f"{near} ({near.description}{', freed' * bool(near.freed)})"
    if address < near.start:
        return f", {counted(near.start - address, 'byte')} before {name}"
    if address >= near.end:
        return f", {counted(address - near.end, 'byte')} past the end of {name}"
    return f", at offset {address - near.start:,} of {name}"


def _description(command: Command, uses: Sequence[MemoryUse]) -> str:
    sizes = " x ".join(f"{size:,}" for size in reversed(command.sizes))
    given = dict.fromkeys(f"{use.parameter} is {_memory(use, command.call)}" for use in uses)
    name = kernel_name(command.kernel)
    what = f"the {command.role}{name}{f', over {sizes} work-items,' * bool(sizes)}"
    return f"{what} may have been running" + f" ({'; '.join(given)})" * bool(given)


def _memory(use: MemoryUse, call: Call) -> str:
    space = use.space
    if not space:
        return f"no {usm(call)}"
    return f"{space}, of {counted(space.size, 'byte')}" if space.size is not None else str(space)


def _cure(crash: Crashed, is_on_device: bool) -> str:
    first = "Fix any error above first. "
    if is_on_device:
        return f"{first}Check the range against these sizes; --profile deep names a kernel's line."
    if crash.seen.number == signal.SIGABRT:
        return (
            f"{first}Then read what the program printed last. If the C library complained about "
            "a free, --profile deep finds USM that goes to free or delete."
        )
    return f"{first}Then check the pointers and indexes of this line."
