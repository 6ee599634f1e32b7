"""The `serve` program: the checker that pytest starts for itself, without `urtrace run`.

Its output is one line of JSON: the variables that inject the shim, or else an error's text.
"""

import json
import os
import signal
import sys
from typing import Any

import click

from urtrace.check.folded import identity
from urtrace.cli import options
from urtrace.cli.command_line import files_named
from urtrace.cli.job import Job
from urtrace.reports.console import verdict_lines
from urtrace.run import messages
from urtrace.run.follower import Follower
from urtrace.run.launch import injection_for
from urtrace.run.procfs import command_of
from urtrace.run.service import Service
from urtrace.run.spool import Spool, new_spool
from urtrace.run.untraced import UntracedSearch
from urtrace.state.unchecked import Unchecked
from urtrace.terminal.errors import ExitStatus, InputError, complaint_of
from urtrace.terminal.github_commands import guarded
from urtrace.terminal.streams import prepare_streams
from urtrace.terminal.text import printable, unpainted


class _RunnersService(Service):
    def __init__(self, spool: Spool, job: Job, search: UntracedSearch) -> None:
        self.follower = Follower(spool, job.session, search)
        super().__init__(self.follower)
        self.follower.spared = self.runners
        self.has_concluded = False
        self._job = job

    def answer(self, request: messages.RunnerRequest) -> object:
        if not isinstance(request, messages.Conclude):
            return super().answer(request)
        self.has_concluded = True
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # pytest sends one, during the clean-up
        # A server that a fixture started may well run until pytest exits.
        servers = {each.check.pid for each in self.follower.processes} - self.runners
        self.follower.unchecked[Unchecked.PROCESSES_LEFT_RUNNING] += len(servers)
        self.runners |= servers
        verdict = self._job.verdict
        verdict.program_status, verdict.allow_empty = request.status, not request.ran_tests
        self.follower.finish()
        rest = [finding for finding in verdict.findings if identity(finding) not in self.shown]
        text = "".join(f"{line}\n" for line in verdict_lines(verdict, rest, unpainted))
        lines = (guarded(text) + self._job.annotations()).splitlines()
        try:
            self._job.write_files()
        except InputError as error:
            return [*lines, f"urtrace: {printable(str(error))}"], ExitStatus.BAD_INPUT
        return lines, verdict.status


@click.command
@options.running
@click.argument("project", type=options.PATH)
def _serve(**given: Any) -> None:
    runner = os.getppid()
    job = Job(**given, inputs=files_named(command_of(runner)))
    job.begin()
    target = job.target._replace(command=[sys.executable])
    injection, job.session.offers = injection_for(target, job.config)
    with new_spool() as spool:
        variables = spool.publish(job.config.shim_settings())
        service = _RunnersService(spool, job, UntracedSearch(runner, injection))
        _say(injection | variables)
        while not service.has_concluded and os.getppid() == runner:
            service.step()
        if not service.has_concluded:
            service.follower.gaps.append("pytest died before its session ended")
            service.follower.finish()
            job.verdict.death = "the program died"
            job.conclude()


def _say(message: object) -> None:
    click.echo(json.dumps(message))  # which, unlike msgspec, takes paths that are not UTF-8


if __name__ == "__main__":
    prepare_streams()
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit())
    try:
        _serve.main(standalone_mode=False)
    except click.ClickException as error:
        _say(printable(error.format_message().replace("'--", "'--urtrace-")))
    except (InputError, OSError) as error:
        _say(printable(complaint_of(error)))
