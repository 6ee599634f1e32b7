"""Two buffers share host memory, and bytes that are written through one are used through both.

With `CL_MEM_USE_HOST_PTR` a CPU device works in the host's memory, so both see every write. A GPU
gives each buffer a copy of its own. The rule reports a command that uses such bytes through both,
and a kernel that reads through one what was written through the other. Buffers that are only read
may share memory.

Bad:

    cl_mem in = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, size, array, NULL);
    cl_mem out = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, size, array, NULL);

Good:

    cl_mem in = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, size, array, NULL);
    cl_mem out = in;
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Severity
from urtrace.rule import Rule
from urtrace.state.facts import Aliased
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.kernels import origin_of
from ..wording.races import a_command, sites_of

rule = Rule("aliased-buffers", Severity.WARNING, __doc__)


@rule.on(Aliased)
def check(fact: Aliased, state: State, call: Call) -> Iterator[Problem]:
    if state.stacks.is_sycl(call.stack):  # SYCL copies between such buffers by itself
        return
    (command, use, _), (other, its, _) = fact.side, fact.other
    is_one = other is command
    yield Problem(
        f"{a_command(command)} uses {use.space} and {its.space}, which share host memory"
        if is_one
        else f"{a_command(command)} reads {use.space}, whose memory was written as {its.space}",
        "Use one buffer for both, or sub-buffers of one.",
        [
            *([] if is_one else sites_of(other, "that wrote it")),
            *origin_of(use.space),
            *origin_of(its.space),
        ],
    )
