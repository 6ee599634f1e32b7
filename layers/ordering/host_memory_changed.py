"""Host memory is freed or changed while a copy that uses it is not known to be complete.

A non-blocking copy reads its source, or writes its destination, at any time up to its
completion. The CPU device often does so at once, and a GPU much later. The usual causes are a
local array whose function returns, a temporary vector, and a staging buffer that is refilled too
early. A sample of the source is compared when the host next waits, so a change elsewhere in a
large source is missed. It is a note if a host task, a user event or a kernel that cannot be read is
ordered with the copy.

Bad:

    queue.memcpy(device, staging.data(), bytes);
    refill(staging);

Good:

    queue.memcpy(device, staging.data(), bytes).wait();
    refill(staging);
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Related, Severity
from urtrace.rule import Rule
from urtrace.state.facts import HostChanged
from urtrace.state.state import State
from urtrace.trace.call import Call
from urtrace.trace.records import HostChange

from ..wording.apis import wait_in_python
from ..wording.races import how_to_wait, in_doubt

rule = Rule("host-memory-changed", Severity.ERROR, __doc__)

_MAY_BE_DEVICE = (
    " A host task, or a kernel that cannot be read, may have written it, in the right order."
)
_FATES = {
    HostChange.REWRITTEN: "was overwritten or freed",
    HostChange.UNMAPPED: "was freed",
    HostChange.RETURNED: "was on the stack of a function that returned",
}


@rule.on(HostChanged)
def check(changed: HostChanged, state: State, call: Call) -> Iterator[Problem]:
    end = "destination" if changed.use.writes else "source"
    problem = Problem(
        f"the {end} of a copy {_FATES[changed.how]} before the copy was known to be complete",
        f"Leave the {end} alive and unchanged until you {how_to_wait(changed.command)}.",
        [Related("noticed by the time of this call", call)],
        location=changed.command.call,
        python_help=f"Leave the {end} alive and unchanged until you "
        f"{wait_in_python(changed.command.call)}.",
    )
    yield in_doubt(in_doubt(problem, changed.may_be_device, _MAY_BE_DEVICE), changed.is_doubtful)
