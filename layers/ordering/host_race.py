"""The host touches memory that a command uses, before the program knows that it is complete.

The host reads bytes that the command writes, or writes bytes that it reads or writes. It usually
passes on a CPU, where the command ends quickly. The memory may be shared or host USM, the plain
memory of a copy, or the host memory that a buffer was made with, which the buffer owns even after a
wait. A library that computes on the host, as oneMKL does for the CPU device, counts as the host. It
is seen only on a CPU device.

Bad:

    queue.parallel_for(n, [=](auto i) { shared[i] = 1; });
    use(shared[0]);

Good:

    queue.parallel_for(n, [=](auto i) { shared[i] = 1; }).wait();
    use(shared[0]);
"""

from collections.abc import Iterator

from urtrace.api.overlay import overlay
from urtrace.finding import Problem, Severity
from urtrace.rule import Rule
from urtrace.state.host.facts import HostRace
from urtrace.state.model import Allocation
from urtrace.state.state import State
from urtrace.trace.call import Call
from urtrace.trace.records import Actor, HostUse

from ..wording.apis import phrase, wait_in_python
from ..wording.host import host_does, place_in
from ..wording.kernels import origin_of
from ..wording.races import a_command, sites_of

rule = Rule("host-race", Severity.ERROR, __doc__)


@rule.on(HostRace)
def check(race: HostRace, state: State, call: Call) -> Iterator[Problem]:
    command, use, footprint = race.earlier
    may_write = overlay(command.call.api).traits.allows_writes_behind_buffers
    if may_write and not race.is_pending and race.seen.use is not HostUse.READS:
        return
    verb = "writes" if footprint.writes else "reads"
    until = "before the program knows that it is complete"
    user = a_command(command) if use.space else "the copy"
    yield Problem(
        f"{host_does(race)} {_place(race)}, which {user} "
        + (f"{verb}, {until}" if race.is_pending else "has written, while the buffer still has it"),
        _cure(race, state),
        [
            *sites_of(command, f"that {verb} it", use.lines_of(footprint), is_fault=True),
            *origin_of(use.space),
        ],
        location=race.location,
        subject=command.call.name,
        python_help=f"A wait is missing. Before this line, {wait_in_python(command.call)}."
        * race.is_pending,
    )


def _place(race: HostRace) -> str:
    _, use, footprint = race.earlier
    if isinstance(use.space, Allocation):
        return place_in(race, use.space, use.space.start)
    if use.space:
        return place_in(race, f"the memory behind {use.space}", use.space.host_pointer)
    side = "destination" if footprint.writes else "source"
    return place_in(race, f"a copy's {side}", footprint.region.start)


def _cure(race: HostRace, state: State) -> str:
    command, use, _ = race.earlier
    if use.space and not isinstance(use.space, Allocation):
        usual = "Use a host_accessor, or let the buffer be destroyed first."
        return phrase(command.call, "access_buffer", usual)
    event = command.event_name or f"the {command.role}'s event"
    if race.seen.actor is Actor.LIBRARY:
        return f"Pass {event} to the library's call as a dependency, or wait for it first."
    if state.stacks.is_on_worker(race.seen.stack):
        return f"This line is in a host task. Give that task's handler depends_on({event})."
    wait = phrase(command.call, "wait", "wait() on {event}, or on {queue}")
    wait = wait.format(event=event, queue=command.queue)
    return f"A wait is missing. Call {wait}, before this line."
