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
from typing import Any, NoReturn

import click

from urtrace.check.verdict import Verdict
from urtrace.cli import options
from urtrace.cli.job import Job
from urtrace.run.command import original_environment
from urtrace.run.launch import run_command
from urtrace.terminal.errors import ExitStatus

# cmake/wrap-tests.cmake sets this variable, and has CTest look for this line.
_PROPERTIES = "URTRACE_TEST_PROPERTIES"
_FAILURE = "urtrace has failed this test"
# With these, any status or output may count as a pass or a skip. Only death by a signal fails.
_LENIENT = {"WILL_FAIL", "SKIP_RETURN_CODE", "SKIP_REGULAR_EXPRESSION"}
_CONFIGURATIONS = ("Release", "Debug", "MinSizeRel", "RelWithDebInfo")


@click.command(
    "run-test",
    hidden=True,
    context_settings={"allow_interspersed_args": False, "ignore_unknown_options": True},
    add_help_option=False,
)
@click.argument("words", nargs=-1, type=click.UNPROCESSED)
def command(words: tuple[str, ...]) -> None:
    """The words are the test's name, CTest's own PATH and configuration, and then `run`'s own."""
    name, path, configuration, *rest = words
    properties = set(os.environ.pop(_PROPERTIES, "").split())
    os.environ["URTRACE_TEST"] = name
    # The test keeps any PATH of its own, but its program and urtrace's tools are found in CTest's.
    test = original_environment(), configuration
    os.environ["PATH"] = path

    # CTest's patterns for the test's output must not match what urtrace prints.
    withheld, has_patterns = io.StringIO(), any("EXPRESSION" in each for each in properties)
    with contextlib.redirect_stderr(withheld if has_patterns else sys.stderr):
        verdict = _verdict_of(rest, test)
    status = verdict.own_status if verdict else ExitStatus.BAD_INPUT
    if status or (verdict and verdict.signal):
        print(withheld.getvalue(), end="", file=sys.stderr, flush=True)
    if verdict and verdict.signal:
        _die_of(verdict.program_status - 128)
    if verdict and not status:
        sys.exit(verdict.program_status)
    print(_FAILURE, file=sys.stderr, flush=True)
    if properties & _LENIENT:
        _die_of(signal.SIGABRT)
    sys.exit(status)


def _verdict_of(words: list[str], test: tuple[dict[str, str], str]) -> Verdict | None:
    """None if the test could not be run or checked, after printing why."""
    try:
        # At a SystemExit, the shim has refused the program and said why.
        with options.complaining(), contextlib.suppress(SystemExit):
            verdict: Verdict = _check.main(words, "urtrace run", standalone_mode=False, obj=test)
            return verdict
    except Exception:
        traceback.print_exc()
    return None


@click.command(context_settings={"allow_interspersed_args": False})
@options.running
@click.argument("words", nargs=-1, type=click.UNPROCESSED)
@click.pass_obj
def _check(test: tuple[dict[str, str], str], /, words: tuple[str, ...], **given: Any) -> Verdict:
    environment, configuration = test
    words = _program_for(words[0], configuration), *words[1:]
    job = Job(**given, command=words)
    job.verdict.allow_empty = given["allow_empty"] is not False
    job.begin()
    run_command(job.target, job.session, environment)
    job.conclude()
    return job.verdict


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
