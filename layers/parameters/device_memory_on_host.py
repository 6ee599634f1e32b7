"""The host reads or writes device USM.

That works on the CPU device, whose memory is the host's, and crashes on a GPU. Libraries that do
the device's work on the host, such as oneMKL, may touch it. It is seen only on a CPU device.

Bad:

    int *data = sycl::malloc_device<int>(n, queue);
    data[0] = 1;

Good:

    int *data = sycl::malloc_shared<int>(n, queue);
    data[0] = 1;
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Severity
from urtrace.rule import Rule
from urtrace.state.host.facts import ForbiddenMemory
from urtrace.state.state import State
from urtrace.trace.call import Call
from urtrace.trace.records import HostUse

from ..wording.apis import phrase
from ..wording.history import allocated
from ..wording.host import host_uses

rule = Rule("device-memory-on-host", Severity.ERROR, __doc__)

_CURE = "Copy the bytes with queue.memcpy, or use malloc_shared."


@rule.on(ForbiddenMemory)
def check(access: ForbiddenMemory, state: State, call: Call) -> Iterator[Problem]:
    allocation, is_free = access.allocation, access.seen.use is HostUse.FREES
    if allocation.kind == "device" and not allocation.freed and not is_free:
        yield Problem(
            f"{host_uses(access)}, which is device memory",
            f"This crashes on a GPU. {phrase(allocation.created, 'access_device_memory', _CURE)}",
            [allocated(allocation)],
            location=access.location,
        )
