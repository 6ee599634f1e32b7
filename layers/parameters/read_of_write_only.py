"""A kernel reads a buffer that was created write-only.

A driver need not give the device that buffer's contents. An atomic update counts as a read.

Bad:

    cl_mem hits = clCreateBuffer(context, CL_MEM_WRITE_ONLY, size, NULL, NULL);
    // The kernel calls atomic_add(hits, 1).

Good:

    cl_mem hits = clCreateBuffer(context, CL_MEM_READ_WRITE, size, NULL, NULL);
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Severity
from urtrace.geometry.footprints import Certainty
from urtrace.rule import Rule
from urtrace.state.facts import BufferRead
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.history import created
from ..wording.kernels import argument

rule = Rule("read-of-write-only", Severity.WARNING, __doc__)

_SURE = (Certainty.EXACT, Certainty.LIKELY, Certainty.SOMEWHERE)


@rule.on(BufferRead)
def check(fact: BufferRead, state: State, call: Call) -> Iterator[Problem]:
    buffer, index = fact.buffer, fact.argument.index
    if any(each.certainty in _SURE for each in fact.launched.footprints(fact.accesses)):
        yield Problem(
            f"the kernel reads through {argument(fact.launched.code, index)}, {buffer}, "
            "which is write-only",
            "Create the buffer for both reading and writing.",
            [created(buffer)],
            subject=index,
        )
