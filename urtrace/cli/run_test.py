"""The `run-test` command: runs one test for the CMake module.

CTest is to judge the test as it would without urtrace, unless there is a finding or the run is
incomplete. Then the test must fail, whichever properties it has.
"""

import contextlib
import io
import os
import resource
import shutil
import signal
import sys
import traceback
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import click

from urtrace.cli import options
from urtrace.cli.ctest_job import CtestJob
from urtrace.run import messages
from urtrace.run.command import UserCommand, hold_signals, original_environment
from urtrace.run.spool import idle
from urtrace.terminal.errors import ExitStatus
from urtrace.terminal.github_commands import guarded
from urtrace.terminal.screen import Terminal

# cmake/wrap-tests.cmake sets this variable, and has CTest look for this line.
_PROPERTIES = "URTRACE_TEST_PROPERTIES"
_FAILURE = "urtrace has failed this test"
# With these, any status or output may count as a pass or a skip. Only death by a signal fails.
_LENIENT = {"WILL_FAIL", "SKIP_RETURN_CODE", "SKIP_REGULAR_EXPRESSION"}
_CONFIGURATIONS = ("Release", "Debug", "MinSizeRel", "RelWithDebInfo")


class _Test(NamedTuple):
    name: str
    build: Path
    environment: dict[str, str]
    configuration: str


class _Outcome(NamedTuple):
    own_status: int  # what it would be if the program had succeeded
    program_status: int = 0
    is_killed: bool = False


@click.command(
    "run-test",
    hidden=True,
    context_settings={"allow_interspersed_args": False, "ignore_unknown_options": True},
    add_help_option=False,
)
@click.argument("words", nargs=-1, type=click.UNPROCESSED)
def command(words: tuple[str, ...]) -> None:
    """The words are the test's name, the build folder, CTest's own PATH and configuration, and then
    `run`'s own."""
    name, build, path, configuration, *rest = words
    properties = set(os.environ.pop(_PROPERTIES, "").split())
    os.environ["URTRACE_TEST"] = name
    # The test keeps any PATH of its own, but its program and urtrace's tools are found in CTest's.
    test = _Test(name, Path(build), original_environment(), configuration)
    os.environ["PATH"] = path

    # CTest's patterns for the test's output must not match what urtrace prints.
    withheld, has_patterns = io.StringIO(), any("EXPRESSION" in each for each in properties)
    with contextlib.redirect_stderr(withheld if has_patterns else sys.stderr):
        outcome = _outcome_of(rest, test)
    if outcome.own_status or outcome.is_killed:
        print(withheld.getvalue(), end="", file=sys.stderr, flush=True)
    if outcome.is_killed:
        _die_of(outcome.program_status - 128)
    if not outcome.own_status:
        sys.exit(outcome.program_status)
    print(_FAILURE, file=sys.stderr, flush=True)
    if properties & _LENIENT:
        _die_of(signal.SIGABRT)
    sys.exit(outcome.own_status)


def _outcome_of(words: list[str], test: _Test) -> _Outcome:
    """If the test could not be run or checked, this prints why."""
    try:
        # At a SystemExit, the shim has refused the program and said why.
        with options.complaining(), contextlib.suppress(SystemExit):
            outcome: _Outcome = _check.main(words, "urtrace run", standalone_mode=False, obj=test)
            return outcome
    except Exception:
        traceback.print_exc()
    return _Outcome(ExitStatus.BAD_INPUT)


@click.command(context_settings={"allow_interspersed_args": False})
@options.running
@click.argument("words", nargs=-1, type=click.UNPROCESSED)
@click.pass_obj
def _check(test: _Test, /, words: tuple[str, ...], **given: Any) -> _Outcome:
    words = _program_for(words[0], test.configuration), *words[1:]
    if os.path.isdir(spool := os.environ.get("URTRACE_SPOOL", "")):
        return _under_outer_run(words, test, Path(spool))
    given["allow_empty"] = given["allow_empty"] is not False
    job = CtestJob(test.name, test.build, **given, command=words)
    job.run(test.environment)
    job.conclude()
    return _Outcome(job.verdict.own_status, job.verdict.program_status, bool(job.verdict.signal))


def _under_outer_run(words: tuple[str, ...], test: _Test, spool: Path) -> _Outcome:
    """Under `urtrace run -- ctest` the test is checked already, so this asks for its findings."""
    with contextlib.closing(messages.Address(spool)) as checker:
        checker.ask(messages.Join(os.getpid()), dict[str, bool])
        program = UserCommand(words, test.environment, hold_signals())
        while program.is_running():
            idle()
        findings = checker.ask(messages.GetFindings(test.name, True), list[messages.ShownFinding])
        if failures := [each.text for each in findings if each.fails]:
            checker.ask(messages.FailTest(), type(None))
            Terminal(sys.stderr).write(guarded("\n\n".join(failures) + "\n"))
    status = ExitStatus.FINDINGS if failures else ExitStatus.PASSED
    return _Outcome(status, program.status or 0, bool(program.signal))


def _program_for(word: str, configuration: str) -> str:
    """CTest looks in the test's folder, and in that of its configuration, before the PATH."""
    given = Path(word).absolute()
    folders = [configuration] if configuration else _CONFIGURATIONS
    candidates = given, *(given.parent / folder / given.name for folder in folders)
    return next(filter(None, map(shutil.which, (*map(str, candidates), word))), word)


def _die_of(number: int) -> NoReturn:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core of urtrace's would only mislead
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    signal.raise_signal(number)
    os.abort()
