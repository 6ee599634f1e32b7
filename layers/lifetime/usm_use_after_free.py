"""A command, a kernel or the host uses USM that has been freed.

The memory may belong to another allocation by now, so the command reads or corrupts that one.

Plain host memory can reuse a freed address, so the address alone proves nothing. This is an error
where no reuse is possible: urtrace has quarantined the freed block, or the pointer was set as a
kernel argument before the free. It is a warning where the address is unmapped, or the runtime
rejects it. The host's own use is seen only on a CPU device.

Bad:

    sycl::free(data, queue);
    queue.memcpy(host, data, bytes).wait();

Good:

    queue.memcpy(host, data, bytes).wait();
    sycl::free(data, queue);
"""

from collections.abc import Iterator

from urtrace.effects.kinds import Access
from urtrace.finding import Problem, Severity
from urtrace.kernels.probes import FaultKind
from urtrace.rule import Rule
from urtrace.state.facts import KernelPointer, Refused, StrayAccess
from urtrace.state.host.facts import ForbiddenMemory
from urtrace.state.kernel.facts import KernelFault
from urtrace.state.model import Allocation
from urtrace.state.state import State
from urtrace.trace.call import Call
from urtrace.trace.records import HostUse

from ..wording.history import life_of_memory
from ..wording.host import host_uses
from ..wording.kernels import item_uses, kernel_problem, named

rule = Rule("usm-use-after-free", Severity.ERROR, __doc__, refusal="ERROR_INVALID_MEM_OBJECT")

_KEEP_OWNER = "Keep the object that owns this memory alive for as long as any view of it is used."


@rule.on(StrayAccess)
def check_access(stray: StrayAccess, state: State, call: Call) -> Iterator[Problem]:
    access = stray.access
    allocation = stray.piece or state.allocations.meant_by(access.pointer)
    if allocation and allocation.freed and access.span():
        yield _problem(access.parameter, access.pointer, allocation, allocation.is_reserved)


@rule.on(KernelPointer)
def check_kernel(passed: KernelPointer, state: State, call: Call) -> Iterator[Problem]:
    if passed.allocation.freed:
        argument, name = f"kernel argument {passed.index}", passed.use.name() if passed.use else ""
        yield _problem(argument, passed.pointer, passed.allocation, passed.is_certain, name)


@rule.on(KernelFault)
def check_inside(fault: KernelFault, state: State, call: Call) -> Iterator[Problem]:
    # check_kernel has already reported a pointer that is an argument.
    if fault.seen.kind is FaultKind.FREED and not fault.parameter:
        yield kernel_problem(
            fault,
            f"{item_uses(fault)}, which has been freed",
            "The kernel loads the pointer from memory. "
            f"Free {fault.memory} only after its last use.",
        )


@rule.on(ForbiddenMemory)
def check_host(access: ForbiddenMemory, state: State, call: Call) -> Iterator[Problem]:
    allocation, seen = access.allocation, access.seen
    if allocation.freed and seen.use is not HostUse.FREES:
        yield Problem(
            f"{host_uses(access)}, which has been freed",
            f"Free {allocation} only after its last use.",
            life_of_memory(allocation),
            location=access.location,
            python_help=_KEEP_OWNER,
        )


@rule.on(Refused)
def check_refusal(refused: Refused, state: State, call: Call) -> Iterator[Problem]:
    access = refused.effect
    if not isinstance(access, Access) or access.host_side or access.other_side:
        return  # plain host memory is valid here, so the call failed for another reason
    allocation = state.allocations.freed_at(access.pointer)
    if allocation and refused.is_about_value and not state.allocations.meant_by(access.pointer):
        yield _problem(access.parameter, access.pointer, allocation, is_certain=False)


def _problem(
    parameter: str, pointer: int, allocation: Allocation, is_certain: bool, name: str = ""
) -> Problem:
    return Problem(
        f"{named(name, parameter)} is {allocation.name_of(pointer)}, which has been freed",
        f"Free {allocation} only after the last command that uses it has completed.",
        life_of_memory(allocation),
        severity=None if is_certain else Severity.WARNING,
        subject=parameter,
        python_help=_KEEP_OWNER,
    )
