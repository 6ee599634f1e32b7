"""Running urtrace and other commands, and reading what came of them."""

import contextlib
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

URTRACE = Path(sys.executable).with_name("urtrace")
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
C_COMPILER = ["cc", "-g", "-pthread"]
SHIM_COMPILER = "cc -DURTRACE_CHECK_LOCKS"  # such a shim aborts if it takes locks out of order
_INHERITED = ("PATH", "HOME", "URTRACE_CACHE")


def environment(**extra):
    """A clean environment, so that the developer's own variables cannot change a test."""
    kept = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    return kept | {"CC": SHIM_COMPILER} | {name: str(value) for name, value in extra.items()}


def execute(*command, cwd=None, stdin="", **variables):
    return subprocess.run(
        [str(word) for word in command],
        env=environment(**variables),
        cwd=cwd,
        input=stdin,
        capture_output=True,
        text=True,
        errors="backslashreplace",
        timeout=600,
        check=False,
    )


def compile_c(*arguments):
    subprocess.run([*C_COMPILER, *map(str, arguments)], check=True)


def in_shell(script, *command):
    """A command line that runs a shell script, which gets `command` as its "$@"."""
    return ["bash", "-c", script, "bash", *command]


def unprivileged(*command):
    """A command line for which file permissions apply, even if the tests run as root."""
    return ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] * (os.geteuid() == 0) + [*command]


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str
    report: dict

    @property
    def rules(self):
        return [finding["rule"] for finding in self.report["findings"]]

    @property
    def alarms(self):
        """The errors and warnings."""
        return [finding for finding in self.report["findings"] if finding["severity"] != "note"]


def outcome_of(run, report):
    content = json.loads(report.read_text()) if report.exists() else {}
    return Outcome(run.returncode, run.stdout, run.stderr, content)


def processes_that_name(text):
    """The ids of the processes whose command lines hold this text."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            found += [int(path.parent.name)] * (os.fsencode(text) in path.read_bytes())
    return found


def has_watchpoints():
    return execute(sys.executable, "-m", "urtrace.shim.watchpoints").returncode == 0
