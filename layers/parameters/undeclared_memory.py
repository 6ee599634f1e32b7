"""A kernel uses SVM or USM that is not among its arguments, and was never declared to it.

It needs a CPU device. A driver makes an allocation available to a kernel only if an argument points
into it, or `clSetKernelExecInfo` or `urKernelSetExecInfo` has named it or its kind. A pointer that
is loaded from memory, or that is a member of a struct, does not count. Such a kernel works on the
CPU device, and on a GPU may fault or read stale data. SYCL declares all USM by itself.

Bad:

    clSetKernelArgSVMPointer(kernel, 0, table_of_rows);

Good:

    clSetKernelArgSVMPointer(kernel, 0, table_of_rows);
    clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof rows, rows);
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Severity
from urtrace.kernels.probes import FaultKind
from urtrace.rule import Rule
from urtrace.state.kernel.facts import KernelFault
from urtrace.state.memory.declared import covers
from urtrace.state.model import Allocation
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.apis import phrase
from ..wording.kernels import item_uses, kernel_problem

rule = Rule("undeclared-memory", Severity.ERROR, __doc__)

_DECLARE = "Pass it as an argument, or declare it in the kernel's execution info."


@rule.on(KernelFault)
def check(fault: KernelFault, state: State, call: Call) -> Iterator[Problem]:
    memory, command = fault.memory, fault.command
    if fault.seen.kind is not FaultKind.FIRST_USE or not isinstance(memory, Allocation):
        return
    # Memory that is not the program's may have the address of what was freed before the launch.
    is_stale = memory.freed and memory.freed.number < command.call.number
    if not command.declared or covers(command.declared, memory) or is_stale:
        return
    if not state.stacks.is_sycl(command.call.stack):  # which has no way to declare SVM
        if memory.kind == "shared virtual":
            help = phrase(command.call, "declare_svm", _DECLARE)
        else:
            help = phrase(command.call, "declare_usm", _DECLARE).format(kind=memory.kind.upper())
        yield kernel_problem(
            fault, f"{item_uses(fault)}, which is not declared to the kernel", help
        )
