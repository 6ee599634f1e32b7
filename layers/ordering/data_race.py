"""Two unordered commands touch the same bytes, and one of them writes.

The result depends on which the device happens to run first, so the program passes on one device and
is wrong on the next. The rule goes by the order that the program guarantees, and not by the timing
of this run. It covers copies, fills and maps of USM, buffers, sub-buffers, images and plain host
memory, and a use of stream-ordered memory that is not ordered after its allocation. It covers a
kernel whose accesses are certain, from its code and arguments or, on a CPU device, from what it
really touched. Suppressing `possible-race` hides a kernel's races too.

Bad:

    queue.memcpy(device, host, bytes);
    queue.memcpy(result, device, bytes).wait();

Good:

    sycl::event upload = queue.memcpy(device, host, bytes);
    queue.memcpy(result, device, bytes, upload).wait();
"""

from collections.abc import Iterator

from urtrace.finding import Causality, Problem, Severity
from urtrace.rule import Rule
from urtrace.state.facts import Race
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.races import race_problem

rule = Rule("data-race", Severity.ERROR, __doc__, causality=Causality.ORDER_OF_COMMANDS)


@rule.on(Race)
def check(race: Race, state: State, call: Call) -> Iterator[Problem]:
    if race.is_certain and not race.takes_memory:
        yield race_problem(race)
