"""A line copies a mebibyte or more between a device and the same pageable memory, again and again.

A GPU cannot reach memory from `malloc` or `new`, so its driver stages each such copy through
memory of its own, and the call may wait for that. The CPU device has no such step: there the
finding shows where a GPU would gain, but the time in it was measured on the CPU.

Bad:

    std::vector<float> frame(n);
    while (read_into(frame.data()))
      queue.memcpy(device, frame.data(), bytes).wait();

Good:

    float *frame = sycl::malloc_host<float>(n, queue);
    while (read_into(frame))
      queue.memcpy(device, frame, bytes).wait();
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Severity
from urtrace.rule import Rule
from urtrace.state.costs.kinds import PageableCopies
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.advice import advice
from ..wording.apis import phrase

rule = Rule("pageable-copy", Severity.NOTE, __doc__)


@rule.on(PageableCopies)
def check(cost: PageableCopies, state: State, call: Call) -> Iterator[Problem]:
    types = cost.device.answer("device type") if cost.device else ()
    caveat = " Only a GPU gains from that, and this device is not a GPU." * ("other" in types)
    pin = phrase(
        cost.first,
        "pin",
        "Allocate the host's side with malloc_host, or register it with prepare_for_device_copy.",
    )
    yield from advice(
        cost,
        "large copies of the same pageable memory, again and again",
        pin + caveat,
        python_help="Keep the data on the device, or the host's side in pinned memory"
        + phrase(cost.first, "python_pin", ' (usm_type="host")')
        + f".{caveat}",
    )
