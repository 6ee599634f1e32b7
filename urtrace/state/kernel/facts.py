"""Kernel facts: what the probes of instrumented kernels, and the poison in new memory, reveal."""

from urtrace.kernels.ir import Lines
from urtrace.state.facts import Probed
from urtrace.state.model import Allocation, Command, Object
from urtrace.trace.records import Faulted


class KernelFault(Probed):
    """A probe has found a fault. Every kind is announced alike, and a rule tests `seen.kind`."""

    command: Command
    seen: Faulted
    memory: Allocation | Object | None  # None for local memory too
    parameter: str | None = None  # the argument that leads to that memory
    name: str = ""  # of that parameter or of the variable, in the kernel's source


class UnwrittenDownload(Probed):
    """An allocation that nothing has written is copied to the host."""

    command: Command
    allocation: Allocation


class AtomicOnHost(Probed):
    """A kernel has changed host USM with an atomic."""

    command: Command
    allocation: Allocation
    lines: Lines
