"""The runtimes, programs and commands that end-to-end tests work with."""

import contextlib
import json
import os
import platform
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from urtrace.rule import built_in_rules

ROOT = Path(__file__).parents[1]
CONSTRAINTS = ROOT / "tools" / "constraints.txt"
PROGRAMS = ROOT / "tests" / "programs"
RUNTIMES = ROOT / "build" / "runtimes"  # filled by tools/install-runtimes
LEVEL_ZERO = RUNTIMES / "level-zero"
APP = PROGRAMS / "jobs" / "app.c"
URTRACE = Path(sys.executable).with_name("urtrace")
NEWEST = "2026.2.1"
RELEASES = ["2025.0.5", "2025.1.1", "2025.2.2", "2025.3.3", "2026.0.0", "2026.1.2", NEWEST]
PYTHONS = ["3.10", "3.11", "3.12", "3.13", "3.14", "3.15"]
OPENCL_HEADERS = [f"opencl {release}" for release in (RELEASES[0], NEWEST)]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
C_COMPILER = ["cc", "-g", "-pthread"]
_INHERITED = ("PATH", "HOME", "URTRACE_CACHE")


def require(path):
    """Skips the test if the path is missing. In CI on x86-64, the test fails instead."""
    if path.exists():
        return path
    if os.environ.get("CI") and platform.machine() == "x86_64":
        pytest.fail(f"CI must have {path}")
    pytest.skip(f"needs {path}: see docs/development.md")


def prefix_of(release):
    prefix = Path(sys.prefix) if release == NEWEST else RUNTIMES / release
    require(prefix / "lib" / ("libsycl.so.7" if release == "2024.2.1" else "libur_loader.so.0"))
    return prefix


def cpu_device(prefix):
    """The variables that give a program this runtime and a CPU device.

    Each release uses the newest CPU driver, but the SYCL compiler's prefix has its own.
    """
    has_own = (prefix / "lib" / "libintelocl.so").exists()
    libraries = (prefix if has_own else prefix_of(NEWEST)) / "lib"
    return {
        "OCL_ICD_FILENAMES": str(libraries / "libintelocl.so"),
        "LD_LIBRARY_PATH": f"{prefix}/lib:{libraries}",
        # This keeps the system's drivers out. The compiler's loader reads its own list.
        **(
            {} if prefix.name == "dpcpp" else {"OCL_ICD_VENDORS": str(libraries / "libintelocl.so")}
        ),
    }


def opencl_driver(name):
    """The variables that give a program this driver alone, and urtrace a compiler for source."""
    libraries = (prefix_of(NEWEST) if name == "intel" else require(RUNTIMES / "pocl")) / "lib"
    driver = libraries / ("libintelocl.so" if name == "intel" else "libpocl.so")
    return {
        "OCL_ICD_FILENAMES": driver,  # for the loader of Khronos
        "OCL_ICD_VENDORS": driver,  # for ocl-icd
        "LD_LIBRARY_PATH": libraries,
        "PATH": f"{os.environ['PATH']}:{require(RUNTIMES / 'dpcpp')}/bin/compiler",
    }


def compilers_for_gpus():
    """The environment in which the SYCL compiler finds ocloc, and the CPU's driver."""
    return os.environ | {
        "PATH": f"{os.environ['PATH']}:{LEVEL_ZERO}/usr/bin",
        "LD_LIBRARY_PATH": f"{LEVEL_ZERO}/usr/lib/x86_64-linux-gnu",
        "OCL_ICD_FILENAMES": str(RUNTIMES / "dpcpp/lib/intel-ocl-cpu/libintelocl.so"),
    }


def environment(**extra):
    """A clean environment, so that the developer's own variables cannot change a test."""
    kept = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    return kept | {name: str(value) for name, value in extra.items()}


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


def line_of(source, mark):
    """The number of the first line of a file that ends with this mark, which is in a comment."""
    lines = source.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f" {mark}"))


def line_in(text, part):
    """The number of the only line of a text that holds this part."""
    (number,) = [number for number, line in enumerate(text.splitlines(), 1) if part in line]
    return number


def file_and_line(site):
    """Of the top frame of a finding, or of one of its related locations."""
    return Path(site["stack"][0]["file"]).name, site["stack"][0]["line"]


@dataclass(frozen=True)
class Case:
    """A `CASE(name)` of a test program, with the rule that its bug breaks and that bug's line."""

    source: Path
    name: str
    rule: str | None  # None for a correct program
    line: int | None

    def __str__(self):
        return f"{self.source.parent.name}-{self.source.stem}-{self.name}"


def cases_in(pattern):
    """The cases of the programs that match a glob.

    A comment with a rule's id marks the faulty line. In a helper, it belongs to the next case.
    """
    for source in sorted(PROGRAMS.glob(pattern)):
        name, mark = None, (None, None)
        for number, line in enumerate(source.read_text().splitlines(), 1):
            if opening := re.match(r"CASE\((\w+)\)", line):
                name = opening[1]
            elif marked := re.search(r"\S // ([a-z]+(?:-[a-z]+)+|crash|hang)$", line):
                mark = marked[1], number
            elif line == "}" and name:
                yield Case(source, name, *mark)
                name, mark = None, (None, None)


def assert_caught(outcome, case):
    findings = outcome.report["findings"] if case.rule == "failed-call" else outcome.alarms
    (finding,) = [each for each in findings if each["rule"] == case.rule]
    sites = [finding, *finding["related"]] if case.rule.endswith("-leak") else [finding]
    lines = [(Path(f["file"]).name, f["line"]) for s in sites for f in s["stack"] if f["file"]]
    assert (case.source.name, case.line) in lines
    first = next(each for each in finding["stack"] if each["file"] != "<kernel source>")
    assert Path(first["file"]).parent == case.source.parent
    assert outcome.status != 0 or finding["severity"] != "error"


def assert_silent(outcome):
    assert (outcome.status, outcome.alarms) == (0, []), outcome.stderr
    assert outcome.report["calls"] > 0
    assert outcome.report["complete"]


def processes_that_name(text):
    """The ids of the processes whose command lines hold this text."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            found += [int(path.parent.name)] * (os.fsencode(text) in path.read_bytes())
    return found


def lenient_rules():
    """For scenarios that leave out the arguments they are not about, and fail calls on purpose."""
    strict = ("invalid-argument", "invalid-fill", "failed-call")
    return [rule for name, rule in built_in_rules().items() if name not in strict]


def in_shell(script, *command):
    """A command line that runs a shell script, which gets `command` as its "$@"."""
    return ["bash", "-c", script, "bash", *command]


def unprivileged(*command):
    """A command line for which file permissions apply, even if the tests run as root."""
    return ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] * (os.geteuid() == 0) + [*command]


def has_watchpoints():
    return execute(sys.executable, "-m", "urtrace.shim.watchpoints").returncode == 0
