"""A command or a sub-buffer reaches outside a buffer.

OpenCL refuses most such calls. Other adapters go ahead, and read or corrupt the memory next to the
buffer. The rule covers reads, writes, copies, fills and maps, their rectangular and command-buffer
forms, and physical memory that is mapped into a virtual range.

Bad:

    urMemBufferCreate(context, flags, 4096, NULL, &buffer);
    urEnqueueMemBufferRead(queue, buffer, true, 64, 4096, host, 0, NULL, NULL);

Good:

    urMemBufferCreate(context, flags, 4096, NULL, &buffer);
    urEnqueueMemBufferRead(queue, buffer, true, 64, 4096 - 64, host, 0, NULL, NULL);
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Severity
from urtrace.rule import Rule
from urtrace.state.facts import BufferOverrun
from urtrace.state.state import State
from urtrace.terminal.text import counted
from urtrace.trace.call import Call

from ..wording.history import created, extent_of

rule = Rule(
    "buffer-out-of-bounds",
    Severity.ERROR,
    __doc__,
    refusal="ERROR_INVALID_SIZE",
    shows_arguments=True,
)


@rule.on(BufferOverrun)
def check(overrun: BufferOverrun, state: State, call: Call) -> Iterator[Problem]:
    access, buffer, span = overrun.access, overrun.buffer, overrun.access.span()
    size = counted(overrun.size, "byte")
    if 1 << 63 <= span.start < 1 << 64:
        fault = f"at offset {span.start - (1 << 64)} starts before the {size}"
    else:
        excess = counted(span.stop - overrun.size, "byte")
        fault = f"at offset {span.start} ends {excess} past the {size}"
    yield Problem(
        f"{extent_of(access)} {fault} of {buffer} ({access.parameter})",
        "Check the size, the offset and any pitch, and whether they count bytes or elements.",
        [created(buffer)],
        subject=access.parameter,
    )
