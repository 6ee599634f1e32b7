"""Two threads set an argument of one kernel, and both launch it with the later value.

A kernel object holds one value for each argument, so setting them and launching is not safe for
several threads at once. The rule fires only in a run where the threads really did interleave, and
not where they merely could have.

Bad:

    // In each thread:
    clSetKernelArg(shared, 0, sizeof mine, &mine);
    clEnqueueNDRangeKernel(queue, shared, 1, NULL, &n, NULL, 0, NULL, NULL);

Good:

    cl_kernel own = clCloneKernel(shared, NULL);
    clSetKernelArg(own, 0, sizeof mine, &mine);
    clEnqueueNDRangeKernel(queue, own, 1, NULL, &n, NULL, 0, NULL, NULL);
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Related, Severity
from urtrace.rule import Rule
from urtrace.state.facts import Interleaved
from urtrace.state.state import State
from urtrace.trace.call import Call

rule = Rule("interleaved-arguments", Severity.WARNING, __doc__)


@rule.on(Interleaved)
def check(fact: Interleaved, state: State, call: Call) -> Iterator[Problem]:
    own, other = f"thread {fact.lost.thread}", f"thread {fact.kept.thread}"
    yield Problem(
        f"{own} launches {fact.kernel} with the argument {fact.index} that {other} has set",
        "Give each thread a kernel of its own, or hold a lock from the arguments to the launch.",
        [Related(f"{own} set it here", fact.lost), Related(f"{other} replaced it here", fact.kept)],
        location=fact.launch,
    )
