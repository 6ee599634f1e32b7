"""A copy is larger than the plain host memory that is its source or its destination.

A download then corrupts the heap, and the program dies somewhere else. The rule applies only to a
pointer to the start of a block from glibc's `malloc` or `new`. glibc rounds a block up by as many
as 23 bytes, or a large one to whole pages, and an overrun into that slack is not seen.

Bad:

    std::vector<int> host(n);
    queue.copy(device, host.data(), n * sizeof(int));

Good:

    std::vector<int> host(n);
    queue.copy(device, host.data(), n);
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Severity
from urtrace.rule import Rule
from urtrace.state.facts import HostOverrun
from urtrace.state.state import State
from urtrace.terminal.text import counted
from urtrace.trace.call import Call

rule = Rule("host-out-of-bounds", Severity.ERROR, __doc__)


@rule.on(HostOverrun)
def check(overrun: HostOverrun, state: State, call: Call) -> Iterator[Problem]:
    use, region = overrun.use, overrun.region
    yield Problem(
        f"a copy {'writes' if use.writes else 'reads'} {counted(region.end - region.start, 'byte')}"
        f" at {use.parameter}, a block of the heap that has at most {overrun.room:,}",
        "Check the size of the host's memory, and whether the copy counts bytes or elements.",
        location=overrun.command.call,
        subject=use.parameter,
    )
