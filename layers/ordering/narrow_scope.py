"""Two work-items race, since the scope of an atomic or a fence does not include the other one.

It needs a CPU device. A CPU makes each atomic and fence visible to all. A GPU may keep one of
work-group scope in the cache of its own core. OpenCL's `mem_fence` has the work-group's scope, and
the atomics of OpenCL 1.x have the device's.

Bad:

    sycl::atomic_ref<int, relaxed, sycl::memory_scope::work_group>(*total) += part;

Good:

    sycl::atomic_ref<int, relaxed, sycl::memory_scope::device>(*total) += part;
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Severity
from urtrace.kernels.probes import FaultKind
from urtrace.rule import Rule
from urtrace.state.kernel.facts import KernelFault
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.kernels import SCOPES, race_problem

rule = Rule("narrow-scope", Severity.ERROR, __doc__)


@rule.on(KernelFault)
def check(fault: KernelFault, state: State, call: Call) -> Iterator[Problem]:
    if fault.seen.kind is not FaultKind.NARROW_SCOPE:
        return
    needed, *scopes = fault.seen.details  # that of a plain access is 0
    apart = "work-group" if SCOPES.get(needed) == "device" else "sub-group"
    if all(scopes):
        what, why = "both atomics", f"an atomic's scope is the {SCOPES.get(max(scopes))}"
    else:
        what, why = "the release and the acquire", "no release and acquire reach that far"
    yield race_problem(
        fault,
        f" from another {apart}, but {why}",
        f"Give {what} the {SCOPES.get(needed)}'s scope.",
    )
