"""Memory is freed or unmapped while a command that uses it is not known to be complete.

UR says that a free waits for such commands. SYCL does not, and neither do the Level Zero and
native CPU adapters, where the next allocation gets memory that the device is still using. The
rule also covers a pool's last release, unmaps, and an enqueued free that is not ordered after
every use.

Bad:

    queue.memcpy(host, data, bytes);
    sycl::free(data, queue);

Good:

    queue.memcpy(host, data, bytes).wait();
    sycl::free(data, queue);
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Severity
from urtrace.rule import Rule
from urtrace.state.facts import InUse, Loss, Race
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.apis import wait_in_python
from ..wording.history import allocated
from ..wording.races import a_command, how_to_wait, in_doubt, race_problem, sites_of

rule = Rule("free-while-in-use", Severity.WARNING, __doc__)

_LOSSES = {Loss.FREE: "is freed", Loss.POOL: "loses its pool", Loss.UNMAP: "is unmapped"}


@rule.on(InUse)
def check_at_once(use: InUse, state: State, call: Call) -> Iterator[Problem]:
    problem = Problem(
        f"{use.allocation} {_LOSSES[use.loss]} while {a_command(use.command)} that uses it "
        "may still be running",
        f"First {how_to_wait(use.command)}.",
        [*sites_of(use.command, "that uses it"), allocated(use.allocation)],
        severity=Severity.NOTE if use.is_guess else None,
        python_help=f"Keep the array alive until the {use.command.role} is complete, "
        f"or first {wait_in_python(use.command.call)}.",
    )
    yield in_doubt(problem, use.is_doubtful)


@rule.on(Race)
def check_enqueued(race: Race, state: State, call: Call) -> Iterator[Problem]:
    if race.takes_memory:
        yield race_problem(race)
