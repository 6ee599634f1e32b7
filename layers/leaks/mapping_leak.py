"""A buffer or a virtual range is mapped and never unmapped.

The host's writes may never reach the device, and the mapping keeps its memory.

Bad:

    urEnqueueMemBufferMap(queue, buffer, true, UR_MAP_FLAG_WRITE, 0, size, 0, NULL, NULL, &mapped);
    urMemRelease(buffer);

Good:

    urEnqueueMemBufferMap(queue, buffer, true, UR_MAP_FLAG_WRITE, 0, size, 0, NULL, NULL, &mapped);
    urEnqueueMemUnmap(queue, buffer, mapped, 0, NULL, NULL);
    urMemRelease(buffer);
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Related, Severity
from urtrace.rule import Rule
from urtrace.state.facts import Exited
from urtrace.state.model import Allocation
from urtrace.state.state import State
from urtrace.terminal.text import counted
from urtrace.trace.call import Call

from ..wording.history import graded

rule = Rule("mapping-leak", Severity.ERROR, __doc__)


@rule.on(Exited)
def check(fact: Exited, state: State, call: Call) -> Iterator[Problem]:
    if state.is_forked:
        return
    for mapping in state.mappings.remaining():
        if isinstance(buffer := mapping.buffer, Allocation):  # mapped SVM is left to usm-leak
            continue
        size = f" of {counted(mapping.size, 'byte')}" * bool(mapping.size)
        leak = Problem(
            f"a mapping{size} of {buffer or 'virtual memory'} is never unmapped",
            "Unmap it before the memory is released.",
            [Related(f"{buffer} was released here", buffer.released)]
            if buffer and buffer.released
            else [],
            location=mapping.created,
            bytes=mapping.size,
        )
        yield graded(leak, state, bool(buffer and buffer.is_native))
