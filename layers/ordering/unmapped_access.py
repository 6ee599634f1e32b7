"""The host accesses memory that it must map first.

This is coarse-grained SVM that is not mapped, or a buffer through a pointer kept after its unmap. A
CPU device shares the host's memory, so the program works there. On a GPU the host reads old bytes,
and its writes are lost. It is seen only on a CPU device.

Bad:

    int *data = clSVMAlloc(context, CL_MEM_READ_WRITE, size, 0);
    data[0] = 1;

Good:

    int *data = clSVMAlloc(context, CL_MEM_READ_WRITE, size, 0);
    clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_WRITE, data, size, 0, NULL, NULL);
    data[0] = 1;
    clEnqueueSVMUnmap(queue, data, 0, NULL, NULL);
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Related, Severity
from urtrace.rule import Rule
from urtrace.state.host.facts import ForbiddenMemory, StaleView
from urtrace.state.state import State
from urtrace.trace.call import Call
from urtrace.trace.records import HostUse

from ..wording.apis import phrase
from ..wording.history import allocated
from ..wording.host import host_does, host_uses, place_in

rule = Rule("unmapped-access", Severity.ERROR, __doc__)


@rule.on(ForbiddenMemory)
def check_svm(access: ForbiddenMemory, state: State, call: Call) -> Iterator[Problem]:
    svm = access.allocation
    if svm.needs_map and not svm.freed and access.seen.use is not HostUse.FREES:
        yield Problem(
            f"{host_uses(access)}, which is coarse-grained and not mapped",
            phrase(svm.created, "map_svm", "Map it first."),
            [allocated(svm)],
            location=access.location,
        )


@rule.on(StaleView)
def check_view(access: StaleView, state: State, call: Call) -> Iterator[Problem]:
    mapping = access.mapping
    place = place_in(access, f"a mapping of {mapping.buffer}", mapping.start)
    yield Problem(
        f"{host_does(access)} {place}, after its unmap",
        "Unmap it after this line, or map the buffer again and use the new pointer.",
        [Related("mapped here", mapping.created), Related("unmapped here", access.unmap.call)],
        location=access.location,
    )
