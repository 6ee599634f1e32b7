"""Launching: starts a command under the shim.

The checker is slow to import, so that is done while the command starts up. Its log can wait.
"""

import contextlib
import os
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from urtrace.api.registry import INJECTED_APIS
from urtrace.api.support import LIBRARY, Offer, RunTarget
from urtrace.config.forced_failure import forced_failures
from urtrace.config.settings import Config
from urtrace.files.paths import temporary_folder
from urtrace.run.command import UserCommand, find_program, hold_signals, original_environment
from urtrace.run.ctest import ctest_above
from urtrace.run.debugger import passing_faults
from urtrace.run.spool import Spool, new_spool
from urtrace.run.untraced import UntracedSearch
from urtrace.shim.cache import model_in, shim_for_this_run
from urtrace.shim.sources import apis_in, find_sources, runtime_folders
from urtrace.terminal.errors import InputError


class Injection(NamedTuple):
    variables: dict[str, str]  # which load the shim into the command, and a driver if it has none
    offers: list[Offer]


class StartedCommand(NamedTuple):
    target: RunTarget
    injection: Injection
    program: UserCommand
    spool: Spool
    search: UntracedSearch
    fails_tests: bool  # of CTest, by their exit statuses


def injection_for(target: RunTarget, config: Config) -> Injection:
    """The shim is built if need be."""
    forwarding = {api.name: own for api in INJECTED_APIS if (own := api.forwarding(target))}
    required = next(iter(forwarding), None)  # adapters need their own API
    sources = find_sources(target, required)
    shim = shim_for_this_run(sources)
    served = apis_in(shim, sources, required)
    for each in forced_failures(config.fail):
        if mistake := each.mistake(model_in(shim.parent)):
            raise InputError(f"cannot fail {each.text}: {mistake}")
    variables: dict[str, str] = {}
    runtimes = runtime_folders(sources)
    offers = [api.offer(target, runtimes, bool(config.gpu), shim.parent) for api in INJECTED_APIS]
    for offer in offers:
        variables |= offer.variables
    for api in (api for api in INJECTED_APIS if api.name in served):
        path = shim
        if api.separator in str(shim):  # the loader would split the path there, so use a link
            (path := temporary_folder() / LIBRARY).symlink_to(shim)
        variables |= {api.variable: api.value_with(path), **forwarding.get(api.name, {})}
        variables |= api.selecting_played if config.gpu else {}
    return Injection(variables, offers)


@contextlib.contextmanager
def start_command(
    target: RunTarget, config: Config, environment: Mapping[str, str] | None = None
) -> Iterator[StartedCommand]:
    """This takes over the process's signals, so call it once.

    The command gets `environment`, or else this process's.
    """
    words = target.command
    find_program(words[0])
    injection = injection_for(target, config)
    mask = hold_signals()
    with new_spool() as spool:
        search = UntracedSearch(os.getpid(), injection.variables)
        fails_tests = not ctest_above()  # else that CTest judges this process's status
        under_gdb = passing_faults(words) if config.break_on_error else None
        environment = {**(environment or original_environment()), **injection.variables}
        environment |= spool.publish(config.shim_settings(bool(under_gdb), fails_tests))
        program = UserCommand(under_gdb or words, environment, mask)
        yield StartedCommand(target, injection, program, spool, search, fails_tests)
