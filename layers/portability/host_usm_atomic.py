"""A kernel changes host USM with an atomic, and the played GPU has no atomics on host memory.

On such a GPU, updates are lost or the kernel faults. It is seen only with `--gpu`.

Bad:

    int *hits = sycl::malloc_host<int>(1, queue);
    queue.parallel_for(n, [=](auto) { Atomic(*hits) += 1; });

Good:

    int *hits = sycl::malloc_device<int>(1, queue);
    queue.parallel_for(n, [=](auto) { Atomic(*hits) += 1; });
"""

from collections.abc import Iterator

from urtrace.device.gpu import Gpu
from urtrace.finding import Problem, Severity
from urtrace.rule import Rule
from urtrace.state.kernel.facts import AtomicOnHost
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.apis import phrase
from ..wording.gpus import advice
from ..wording.kernels import launch_of, origin_of, placed_in_kernel

rule = Rule("host-usm-atomic", Severity.ERROR, __doc__)


@rule.on(AtomicOnHost)
def check(atomic: AtomicOnHost, state: State, call: Call) -> Iterator[Problem]:
    command, usual = atomic.command, "device.has(aspect::usm_atomic_host_allocations)"
    if (gpu := state.played.gpu) and _lacks_them(gpu):
        problem = Problem(
            f"an atomic changes {atomic.allocation}, which is host memory, but "
            f"{state.played.name} has no atomics there",
            advice(
                "Keep the value in device memory, and copy it back afterwards.",
                phrase(command.call, "query_host_atomics", usual),
                _lacks_them,
            ),
            [*launch_of(command), *origin_of(atomic.allocation)],
        )
        yield placed_in_kernel(problem, command, atomic.lines)


def _lacks_them(gpu: Gpu) -> bool:
    return "atomics" not in gpu.usm.get("host", ())
