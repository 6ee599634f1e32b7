"""A kernel reads or writes outside its allocation, its buffer or its array.

On any device this is worked out from the kernel's code, its arguments and its range, and is
reported where it is certain. On a CPU device, and under `deep` on a GPU, every access is checked as
it is made, whatever its index comes from. That covers local, private and constant arrays too, and
an access that lands in another allocation, or in no memory at all.

Where oneMKL reads past its own scratch memory, as its `gemm` does to fetch ahead, it is a note.

Bad:

    queue.parallel_for(nd_range<1>(1024, 64), [=](auto it) { thousand[it.get_global_id(0)] = 1; });

Good:

    queue.parallel_for(nd_range<1>(1024, 64), [=](auto it) {
      if (it.get_global_id(0) < 1000)
        thousand[it.get_global_id(0)] = 1;
    });
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Severity
from urtrace.kernels.probes import FaultKind
from urtrace.rule import Rule
from urtrace.state.facts import LaunchOverrun
from urtrace.state.kernel.facts import KernelFault
from urtrace.state.model import Allocation
from urtrace.state.state import State
from urtrace.terminal.text import counted
from urtrace.trace.call import Call

from ..wording.kernels import (
    item_uses,
    kernel_name,
    kernel_problem,
    named,
    offset_of,
    origin_of,
    placed_in_kernel,
)

rule = Rule("kernel-out-of-bounds", Severity.ERROR, __doc__, refusal="ERROR_INVALID_SIZE")


@rule.on(LaunchOverrun)
def check_launch(fact: LaunchOverrun, state: State, call: Call) -> Iterator[Problem]:
    (low, high, access), memory = fact.bounds, fact.memory
    if isinstance(memory, Allocation) and not state.is_intact(memory):
        return
    name = "" if access.lines else kernel_name(fact.command.kernel)
    is_past = high - fact.size >= -low
    place = f"up to offset {high:,}" if is_past else f"from offset {low:,}"
    problem = Problem(
        f"the kernel{name} {'writes' if access.writes else 'reads'} {place} of "
        f"{named(fact.use.name(), memory, fact.use.parameter)}, "
        f"{_miss(low, high, fact.size, is_past)}",
        f"The range is {' x '.join(map(str, fact.sizes))}. Compare it with the kernel's bounds "
        "check, and see whether the memory's size counts bytes or elements.",
        origin_of(memory),
        subject=fact.use.parameter,
    )
    makers = memory, fact.command.kernel or memory
    if not access.writes and all(state.stacks.is_inside_onemkl(e.created.stack) for e in makers):
        problem.severity = Severity.NOTE
        problem.help = (
            "The kernel and the memory are oneMKL's own, so the program cannot mend this."
        )
    yield placed_in_kernel(problem, fact.command, access.lines)


@rule.on(KernelFault)
def check_access(fault: KernelFault, state: State, call: Call) -> Iterator[Problem]:
    space, access = fault.seen.space, fault.seen.access
    what = item_uses(fault)
    if fault.seen.kind is FaultKind.OUTSIDE:
        low = offset_of(fault, access)
        where = _miss(low, low + access.size, space.size, is_past=low >= 0)
        yield kernel_problem(fault, f"{what}, {where}", "Check the index, and the memory's size.")
    elif fault.seen.kind is FaultKind.WILD:
        help = "Check that the pointer was set, and that its memory is still there."
        yield kernel_problem(fault, f"{what}, where there is no memory", help)


def _miss(low: int, high: int, size: int, is_past: bool) -> str:
    if is_past:
        return f"which ends {counted(high - size, 'byte')} past its {counted(size, 'byte')}"
    return f"which is {counted(-low, 'byte')} before its start"
