"""A command uses bytes of a buffer that are mapped, and either it or the host may write them.

Until the unmap, the host's view and the device's may be separate copies, so one side's writes are
lost or unseen. A second map counts as a command. The rule also covers a kernel that uses
coarse-grained SVM while it is mapped.

Bad:

    urEnqueueMemBufferMap(queue, buffer, true, UR_MAP_FLAG_WRITE, 0, size, ..., &view);
    urEnqueueMemBufferCopy(queue, buffer, other, 0, 0, size, ...);

Good:

    urEnqueueMemBufferMap(queue, buffer, true, UR_MAP_FLAG_WRITE, 0, size, ..., &view);
    urEnqueueMemUnmap(queue, buffer, view, ...);
    urEnqueueMemBufferCopy(queue, buffer, other, 0, 0, size, ...);
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Related, Severity
from urtrace.rule import Rule
from urtrace.state.facts import MappedUse
from urtrace.state.model import Allocation
from urtrace.state.state import State
from urtrace.trace.call import Call

rule = Rule("used-while-mapped", Severity.WARNING, __doc__)


@rule.on(MappedUse)
def check(fact: MappedUse, state: State, call: Call) -> Iterator[Problem]:
    mapping, buffer = fact.mapping, fact.mapping.buffer
    if not buffer or not fact.use.space or fact.role == "unmap":
        return
    # Mapped SVM is host memory, and so may be one side of a copy.
    if fact.role != "kernel" if isinstance(buffer, Allocation) else buffer.is_native:
        return
    mapped = mapping.region_in_root
    for footprint in fact.use.footprints():
        is_sure = not footprint.is_guess and (
            not footprint.is_somewhere or mapped.covers(footprint.region)
        )
        if is_sure and (footprint.writes or mapping.is_written) and mapped.meets(footprint.region):
            yield Problem(
                f"a {fact.role} {'writes' if footprint.writes else 'reads'} {buffer} while it is "
                f"mapped for {'writing' if mapping.is_written else 'reading'}",
                "Unmap it first, and make this command depend on the unmap.",
                [Related("mapped here", mapping.created)],
            )
            return
