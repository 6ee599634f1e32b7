"""The host touches a shared allocation while a kernel uses it, and the played GPU forbids that.

Such a GPU moves a shared allocation as a whole. So the host must leave all of it alone until it has
waited for the kernel, even the bytes that the kernel does not use. It is seen only with `--gpu`.

Bad:

    queue.parallel_for(n / 2, [=](auto i) { shared[i] = 1; });
    std::fill(shared + n / 2, shared + n, 2);

Good:

    queue.parallel_for(n / 2, [=](auto i) { shared[i] = 1; }).wait();
    std::fill(shared + n / 2, shared + n, 2);
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Severity
from urtrace.rule import Rule
from urtrace.state.host.facts import SharedWithKernel
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.apis import phrase, wait_in_python
from ..wording.gpus import advice
from ..wording.host import host_does, place_in
from ..wording.kernels import origin_of
from ..wording.races import a_command, sites_of

rule = Rule("concurrent-shared-access", Severity.ERROR, __doc__)


@rule.on(SharedWithKernel)
def check(access: SharedWithKernel, state: State, call: Call) -> Iterator[Problem]:
    command, usm = access.command, access.allocation
    usual = "device.has(aspect::usm_atomic_shared_allocations)"
    yield Problem(
        f"{host_does(access)} {place_in(access, usm, usm.start)} while {a_command(command)} has "
        f"that allocation, but {state.played.name} does not let both use one at once",
        advice(
            "Wait for the kernel first, or give the host an allocation of its own.",
            phrase(command.call, "query_concurrent_access", usual),
            lambda each: "concurrent_access" not in each.usm.get("shared", ()),
        ),
        [*sites_of(command, "that has it", ()), *origin_of(usm)],
        location=access.location,
        subject=command.call.name,
        python_help=f"A wait is missing. Before this line, {wait_in_python(command.call)}.",
    )
