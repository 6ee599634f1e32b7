"""Something wrote past the end of a USM allocation, into the padding that --redzone added.

Most overruns are inside kernels, where no call shows them. The padding is read back when the
allocation is freed, and at exit. The finding points at the kernel most likely to have written it,
and lists the other candidates. Reads, writes before the start, and writes that skip over the
padding are not seen.

Bad:

    int *data = sycl::malloc_device<int>(n, queue);
    queue.parallel_for(n + 1, [=](auto i) { data[i] = 0; });

Good:

    int *data = sycl::malloc_device<int>(n, queue);
    queue.parallel_for(n, [=](auto i) { data[i] = 0; });
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Related, Severity
from urtrace.geometry.regions import Region
from urtrace.rule import Rule
from urtrace.state.model import MemoryUse, Writer
from urtrace.state.state import State
from urtrace.terminal.text import counted
from urtrace.trace.call import Call
from urtrace.trace.records import Overrun

from ..wording.history import allocated
from ..wording.kernels import kernel_name

rule = Rule("redzone-overwritten", Severity.ERROR, __doc__)


@rule.on(Overrun)
def check(overrun: Overrun, state: State, call: Call) -> Iterator[Problem]:
    allocations, address = state.allocations, overrun.address
    if not (allocation := allocations.live_at(address) or allocations.freed_at(address)):
        return
    damage = Region(allocation.end + overrun.start, allocation.end + overrun.end)
    writers = sorted(
        (allocation.writers or {}).values(),
        key=lambda writer: (not _is_seen_to_write(writer.use, damage), -writer.call.number),
    )
    suspects = [Related(_label(writer), writer.call) for writer in writers]
    culprit = f"; {_label(writers[0])}" if writers else ", and no kernel was seen to write it"
    yield Problem(
        f"{allocation} was written past its {counted(allocation.size, 'byte')}, at offsets "
        f"{allocation.size + overrun.start}..{allocation.size + overrun.end}{culprit}",
        "Check the kernel's range and its indexes, and any host code that writes this memory.",
        [allocated(allocation), *suspects[1:]],
        location=writers[0].call if writers else allocation.created,
    )


def _is_seen_to_write(use: MemoryUse, damage: Region) -> bool:
    return any(
        footprint.writes and footprint.region.meets(damage) for footprint in use.footprints()
    )


def _label(writer: Writer) -> str:
    return f"the kernel{kernel_name(writer.kernel) or f' {writer.kernel}'} could have done it"
