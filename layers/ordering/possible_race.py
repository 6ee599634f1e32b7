"""A kernel and an unordered command seem to touch the same bytes, and one of them writes.

The kernel's code says whether it reads or writes through each pointer, and the launch's arguments
and specialization constants say where. Two readers, two atomic updates, and kernels on separate
slices of one allocation are not reported. Where the address depends on data, the finding is at most
a note, unless the other command covers the whole allocation. Code that cannot be analysed, such as
inline assembly or machine code, is assumed to read some part of each allocation that it is given.

Where both accesses are certain, the finding is a `data-race`, and a suppression of either rule
hides both.

Bad:

    queue.parallel_for(n, [=](auto i) { data[index[i]] = 1; });
    queue.memcpy(host, data, bytes).wait();

Good:

    sycl::event done = queue.parallel_for(n, [=](auto i) { data[index[i]] = 1; });
    queue.memcpy(host, data, bytes, done).wait();
"""

from collections.abc import Iterator

from urtrace.finding import Causality, Problem, Severity
from urtrace.rule import Rule
from urtrace.state.facts import Race
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.races import race_problem

rule = Rule("possible-race", Severity.WARNING, __doc__, causality=Causality.ORDER_OF_COMMANDS)


@rule.on(Race)
def check(race: Race, state: State, call: Call) -> Iterator[Problem]:
    if not race.is_certain and not race.takes_memory:
        yield race_problem(race)
