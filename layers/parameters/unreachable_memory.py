"""A kernel uses a pointer to memory that its device, or a typical GPU, cannot reach.

Plain host memory works on the CPU device, and faults on most GPUs. So it is a warning on every
device, unless the program has asked for `usm_system_allocations` and was told yes. Under `--gpu` it
is an error, unless that GPU can reach such memory. Inside kernels it is also found behind a
pointer that the kernel loads from memory. There, OpenCL's
`CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM` decides, if the kernel has it set. Another device's
memory, without peer access enabled, is a warning if the program has queried peer access, and
otherwise a note.

Bad:

    std::vector<int> data(n);
    queue.parallel_for(n, [p = data.data()](auto i) { p[i] = 0; });

Good:

    int *p = sycl::malloc_shared<int>(n, queue);
    queue.parallel_for(n, [p](auto i) { p[i] = 0; });
"""

from collections.abc import Iterator
from dataclasses import replace

from urtrace.device.gpu import Gpu
from urtrace.finding import Problem, Severity
from urtrace.kernels.probes import FaultKind
from urtrace.rule import Rule
from urtrace.state.facts import ForeignPointer
from urtrace.state.kernel.facts import KernelFault
from urtrace.state.memory.kernel_uses import NEAR, KernelUse
from urtrace.state.model import Allocation, Object
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.apis import phrase, usm
from ..wording.gpus import advice
from ..wording.history import allocated
from ..wording.kernels import in_kernel, item_uses, kernel_problem, named

rule = Rule("unreachable-memory", Severity.WARNING, __doc__)


@rule.on(ForeignPointer)
def check_peer(fact: ForeignPointer, state: State, call: Call) -> Iterator[Problem]:
    device, memory = fact.device, fact.use.space
    if not isinstance(memory, Allocation) or not (owner := memory.device):
        return
    is_enabled = (device.handle, owner.handle) in state.properties.peers
    # Only sub-devices have reference counts, and they share their parent's memory.
    if device.is_counted or owner.is_counted or is_enabled:
        return
    support = device.answer("peer access", owner)
    # Native code may have enabled what is supported.
    is_told = bool(support) and not (any(support) and state.may_hold_unseen_memory(fact.context))
    if is_told or "gpu" in device.answer("device type"):
        verdict = "cannot" if is_told else "may not be able to"
        what = f"{memory}, which is on {owner}, and {device} {verdict} reach that"
        cure = "Enable peer access, or copy the data over."
        yield from _unreachable(fact, what, is_told, cure, call, memory)


@rule.on(ForeignPointer)
def check_host(fact: ForeignPointer, state: State, call: Call) -> Iterator[Problem]:
    use, allocations = fact.use, state.allocations
    if use.space or not _is_plain(fact.pointer, fact.device, fact.context, state):
        return
    is_placed = any(each.is_certain for each in use.footprints())
    if not is_placed and allocations.live_within(fact.pointer - NEAR, fact.pointer + NEAR):
        return
    # A kernel whose code urtrace cannot read may never use the pointer.
    is_likely = fact.is_read or bool(fact.device.answer("system memory access"))
    if is_likely or "gpu" in fact.device.answer("device type"):
        what, cure, severity = _of_host(state, call)
        for problem in _unreachable(fact, what, is_likely, cure, call):
            yield replace(problem, severity=severity) if fact.is_read else problem


@rule.on(KernelFault)
def check_inside(fault: KernelFault, state: State, call: Call) -> Iterator[Problem]:
    access, queue = fault.seen.access, fault.command.queue
    if fault.seen.kind is not FaultKind.FOREIGN or not queue or not queue.device:
        return
    uses = [use for use in fault.command.uses if type(use) is KernelUse]
    is_allowed = declared.flags.get("system") if (declared := fault.command.declared) else None
    may_be_a_buffer = declared and declared.pointers.get("buffer pointers")
    if is_allowed or may_be_a_buffer or any(use.is_reported for use in uses):
        return
    freed = fault.memory.freed if isinstance(fault.memory, Allocation) else None
    if freed and freed.number > fault.command.call.number:  # it was live at the launch
        return
    # The kernel's own setting does not apply to its arguments.
    is_denied = is_allowed is False and all(use.space for use in uses)
    if _is_plain(access.address, None if is_denied else queue.device, queue.context, state):
        other = f"{fault.memory} after its free, or else " if fault.memory else ""
        what, cure, severity = _of_host(state, fault.command.call)
        problem = kernel_problem(fault, f"{item_uses(fault)}, which is {other}{what}", cure)
        yield replace(problem, severity=severity)


def _of_host(state: State, call: Call) -> tuple[str, str, Severity | None]:
    """What plain host memory is called, the cure, and the severity if it is not the rule's own."""
    cure = f"Allocate it as {usm(call)}, or copy it to the device."
    if not state.played.gpu:
        return "plain host memory, and most GPUs cannot reach that", cure, None
    query = phrase(call, "query_system_memory", "device.has(aspect::usm_system_allocations)")
    help = advice(cure, query, lambda each: not _reaches_host(each))
    return f"plain host memory, and {state.played.name} cannot reach that", help, Severity.ERROR


def _reaches_host(gpu: Gpu) -> bool:
    return bool(gpu.usm.get("system")) or "fine_system" in gpu.svm


def _is_plain(address: int, device: Object | None, context: Object | None, state: State) -> bool:
    """Whether it is host memory that the program has not been told its kernels may use."""
    allocations, gpu = state.allocations, state.played.gpu
    if device and gpu and _reaches_host(gpu):
        return False
    if (device and any(device.answer("system memory access"))) or allocations.registered.at(
        address
    ):
        return False
    is_unseen = state.may_hold_unseen_memory(context) or allocations.has_revealed
    return not is_unseen and not allocations.live_at(address)


def _unreachable(
    fact: ForeignPointer, what: str, is_likely: bool, cure: str, call: Call, *memory: Allocation
) -> Iterator[Problem]:
    if footprints := fact.use.footprints():
        yield Problem(
            f"{named(fact.use.name(), f'kernel {fact.use.parameter}')} points to {what}",
            cure,
            [allocated(each) for each in memory],
            severity=None if is_likely else Severity.NOTE,
            location=in_kernel(call, fact.code, fact.use.lines_of(footprints[0])),
            subject=fact.use.parameter,
        )
