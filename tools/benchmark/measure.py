"""The benchmarks of docs/performance.md. Runs are interleaved, and their medians are compared."""

import contextlib
import importlib.util
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import click

from urtrace.api.ur.discover import find_runtime

HERE, PREFIX = Path(__file__).absolute().parent, Path(sys.prefix)
URTRACE = str(PREFIX / "bin" / "urtrace")
RUN = [URTRACE, "run", "--"]
CALLS = [URTRACE, "run", "--profile", "calls", "--"]
DEEP = [URTRACE, "run", "--profile", "deep", "--"]
VALIDATION = [
    "env",
    "UR_ENABLE_LAYERS=UR_LAYER_FULL_VALIDATION",
    "UR_LOG_VALIDATION=level:warning;output:stderr",
]
TRACING = ["env", "UR_ENABLE_LAYERS=UR_LAYER_TRACING", "UR_LOG_TRACING=level:info;output:file,text"]
DPNP_TESTS = [
    "test_absolute.py",
    "test_binary_ufuncs.py::TestAdd",
    "test_binary_ufuncs.py::TestDivide",
    "test_amin_amax.py::test_amax_amin",
    "test_sort.py::TestSort::test_basic",
    "test_sort.py::TestSearchSorted",
    "test_sort.py::TestPartition",
]
DPCTL_TESTS = "not test_context_multi_device and not test_submit_async and not test_cython_api"
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
LOOP, STEPS = [sys.executable, str(HERE / "dpnp_loop.py")], 20_000
# Values, launches between two waits, and launches.
PYOPENCL_LOOPS = [(1 << 10, 1, 200_000), (1 << 10, 100, 200_000), (1 << 20, 100, 20_000)]
OCLGRIND_ITEMS = 200_000  # it is so slow that it launches only this many work-items
LAUNCHES, SLOW_LAUNCHES = 200, 3  # of a large kernel: the second under deep and the sanitizers
MEGABYTE = 1e6
TESTS, RANKS, SCREEN = 500, 8, 50  # for CTest; for MPI; in lines
COMPILER = HERE.parents[1] / "build" / "runtimes" / "dpcpp"
# It has a compiler for OpenCL C.
WITH_PYOPENCL = ["env", f"PATH={os.environ['PATH']}:{COMPILER}/bin/compiler", "PYOPENCL_CTX=0"]
SANITIZERS = ("address", "memory", "thread")
PROFILES, PEER = ("default", "calls"), "the validation layer"

Command = list[str]
Benchmark = Callable[[int], Iterator[str]]
BENCHMARKS: dict[str, Benchmark] = {}


class Timing(NamedTuple):
    wall: float  # from launch to verdict
    loop: float  # as the program measured it


def benchmark(function: Benchmark) -> Benchmark:
    BENCHMARKS[function.__name__] = function
    return function


def timed(command: Command) -> Timing:
    start = time.perf_counter()
    with Path("stderr").open("w") as errors:
        run = subprocess.run(command, stdout=subprocess.PIPE, stderr=errors, text=True, check=False)
    wall = time.perf_counter() - start
    if run.returncode:
        sys.exit(f"{command} gave {run.returncode}:\n{Path('stderr').read_text()[-2000:]}")
    return Timing(wall, float(run.stdout) if re.fullmatch(r"[\d.]+\n", run.stdout) else 0)


def compare(rounds: int, *commands: Command) -> list[Timing]:
    results = [[timed(command) for command in commands] for _ in range(rounds)]
    return [
        Timing(*map(statistics.median, zip(*runs, strict=True)))
        for runs in zip(*results, strict=True)
    ]


def peak_megabytes(command: Command) -> float:
    """Of the checker alone, which is the process that the command starts."""
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = int(found[1]) if (found := re.search(r"VmHWM:\s*(\d+)", status)) else peak
            time.sleep(0.02)
    return peak * 1024 / MEGABYTE


def dpnp_suite() -> Command:
    package = importlib.util.find_spec("dpnp")
    assert package
    tests = Path(str(package.origin)).with_name("tests")
    return [*PYTEST, *(f"{tests}/{name}" for name in DPNP_TESTS)]


@benchmark
def retain(rounds: int) -> Iterator[str]:
    calls = 2_000_000
    program = ["./calls", "retain", str(calls)]
    recording = [URTRACE, "run", "--profile", "trace", "--trace", "trace", "--", *program]
    fresh = ["sh", "-c", 'rm -rf trace text; exec "$@"', "sh"]
    plain, *others = compare(rounds, program, [*fresh, *TRACING, *program], [*fresh, *recording])
    peer, ours = ((each.loop - plain.loop) / calls * 1e9 for each in others)
    yield f"a call gains {ours:.0f} ns; the tracing layer adds {peer:.0f} ns: 1/{peer / ours:.0f}"


@benchmark
def copies(rounds: int) -> Iterator[str]:
    count = 200_000
    program = ["./calls", "copies", str(count)]
    timings = compare(rounds, program, VALIDATION + program, RUN + program, CALLS + program)
    plain, peer, ours, calls = (each.wall / count * 1e6 for each in timings)
    yield (
        f"{ours:.1f} us a copy; calls {calls:.1f}; plain {plain:.1f}; "
        f"the validation layer {peer:.1f}: {peer / ours:.1f}x and {peer / calls:.1f}x as fast"
    )


def ratios(rounds: int, program: Command, contenders: dict[str, Command]) -> str:
    plain, *walls = (each.wall for each in compare(rounds, program, *contenders.values()))
    each = (f"{name} {wall / plain:.2f}x" for name, wall in zip(contenders, walls, strict=True))
    return "; ".join([f"plain {plain:.1f} s", *each])


def profiles(program: Command, *flags: str) -> dict[str, Command]:
    return {name: [URTRACE, "run", "--profile", name, *flags, "--", *program] for name in PROFILES}


def slowdown(rounds: int, program: Command, *flags: str) -> str:
    return ratios(rounds, program, profiles(program, *flags) | {PEER: VALIDATION + program})


def slowdown_of_pyopencl(rounds: int, program: Command) -> str:
    """The validation layer is no peer there."""
    ours = {name: WITH_PYOPENCL + command for name, command in profiles(program).items()}
    return ratios(rounds, WITH_PYOPENCL + program, ours)


@benchmark
def kernels(rounds: int) -> Iterator[str]:
    yield slowdown(rounds, ["./calls", "kernels", "200000"])


@benchmark
def loop(rounds: int) -> Iterator[str]:
    yield slowdown(rounds, [*LOOP, str(STEPS)])


@benchmark
def pyopencl(rounds: int) -> Iterator[str]:
    tools = WITH_PYOPENCL
    for values, batch, launches in PYOPENCL_LOOPS:
        program = [sys.executable, str(HERE / "pyopencl_loop.py"), str(values), str(batch)]
        share = max(1, OCLGRIND_ITEMS // values)
        whole, few = [*program, str(launches)], [*program, str(share)]
        plain, ours = compare(rounds, tools + whole, tools + RUN + whole)
        peer = "no Oclgrind"
        if shutil.which("oclgrind"):
            (each,) = compare(1, [*tools, "oclgrind", "--check-api", "--data-races", *few])
            peer = f"Oclgrind {each.loop * launches / share / plain.loop:,.0f}x"
        shape = f"{values:,} values, batches of {batch}, {plain.loop / launches * 1e6:.0f} us each"
        yield f"{shape}: {ours.wall / plain.wall:.2f}x plain; {peer}"


@benchmark
def array(rounds: int) -> Iterator[str]:
    yield slowdown_of_pyopencl(rounds, [sys.executable, str(HERE / "pyopencl_array.py"), "200000"])


@benchmark
def index(rounds: int) -> Iterator[str]:
    launches = 100_000
    program = [sys.executable, str(HERE / "pyopencl_rows.py"), str(launches)]
    timed([*WITH_PYOPENCL, *CALLS[:-1], "--report", "report.json", "--", *program])
    unchecked = json.loads(Path("report.json").read_text())["unchecked"]
    share = unchecked.get("launches_not_bounded", 0) / launches
    yield f"{slowdown_of_pyopencl(rounds, program)}; {share:.0%} of the ranges are unchecked"


@benchmark
def log(rounds: int) -> Iterator[str]:
    program = ["./calls", "copies", "100000"]
    logging = [*CALLS[:-1], "--log", "--", *program]
    yield ratios(rounds, program, {"calls": logging, "the tracing layer": TRACING + program})


@benchmark
def guard(rounds: int) -> Iterator[str]:
    yield slowdown(rounds, ["./calls", "copies", "50000"], "--guard")


@benchmark
def ranks(rounds: int) -> Iterator[str]:
    launcher = [str(PREFIX / "bin" / "mpiexec"), "-n", str(RANKS)]
    program = ["./calls", "copies", "50000"]
    job = launcher + program
    ours = {"calls": CALLS + job, "with a checker for each rank": launcher + CALLS + program}
    yield ratios(rounds, job, ours | {PEER: VALIDATION + job})


@benchmark
def ctest(rounds: int) -> Iterator[str]:
    tests = (f"add_test(t{n} ./calls copies {n % 50})\n" for n in range(TESTS))
    Path("CTestTestfile.cmake").write_text("".join(tests))
    yield slowdown(rounds, ["ctest", "-j2"])


@benchmark
def xdist(rounds: int) -> Iterator[str]:
    suite = [*dpnp_suite(), "-n", "2"]
    ours = {name: [*suite, "--urtrace", "--urtrace-profile", name] for name in PROFILES}
    yield ratios(rounds, suite, ours | {PEER: VALIDATION + suite})


@benchmark
def suite(rounds: int) -> Iterator[str]:
    yield slowdown(rounds, dpnp_suite())


@benchmark
def dpctl(rounds: int) -> Iterator[str]:
    suite = [*PYTEST, "--pyargs", "dpctl.tests", "-k", DPCTL_TESTS]
    yield slowdown(rounds, suite, "--config", str(HERE / "dpctl.yaml"))


@benchmark
def trace(rounds: int) -> Iterator[str]:
    program = [*LOOP, str(STEPS)]
    timed([URTRACE, "run", "--trace", "trace", "--", *program])
    timed(TRACING + program)
    ours = sum(file.stat().st_size for file in Path("trace").iterdir()) / MEGABYTE
    peer = Path("text").stat().st_size / MEGABYTE
    yield f"{ours:.1f} MB saved; the tracing layer's text {peer:.0f} MB: 1/{peer / ours:.0f}"
    plain, check = (each.wall for each in compare(rounds, program, [URTRACE, "check", "trace"]))
    yield f"checked in {check:.2f} s; the program takes {plain:.1f} s: {plain / check:.1f}x as fast"


@benchmark
def check(rounds: int) -> Iterator[str]:
    copies = 2_000_000
    timed([*CALLS[:-1], "--trace", "trace", "--", "./calls", "copies", str(copies)])
    (timing,) = compare(rounds, [URTRACE, "check", "trace"])
    yield f"{timing.wall / (2 * copies) * 1e6:.2f} us a call, in {2 * copies:,} of a regular loop"


@benchmark
def memory(rounds: int) -> Iterator[str]:
    once, tenfold = (peak_megabytes([*RUN, *LOOP, str(n)]) for n in (STEPS, 10 * STEPS))
    yield f"{once:.0f} MB on the loop; {tenfold:.0f} MB at ten times: {tenfold / once:.2f}x"
    yield f"{peak_megabytes(RUN + dpnp_suite()):.0f} MB on the suite"


@benchmark
def flood(rounds: int) -> Iterator[str]:
    for count in (100_000, 1_000_000):
        command = [*RUN, "./calls", "flood", str(count)]
        each, peak = timed(command).wall / count * 1e6, peak_megabytes(command)
        yield f"{count:,} commands and no wait: {each:.0f} us each, {peak:.0f} MB"


@benchmark
def reading(rounds: int) -> Iterator[str]:
    timed([URTRACE, "run", "--trace", "trace", "--", *dpnp_suite()])
    for words in ("show trace", "stats trace", "export trace -o t.pftrace", "diff trace trace"):
        (timing,) = compare(rounds, command := [URTRACE, *words.split()])
        yield f"{words}: {timing.wall:.1f} s, {peak_megabytes(command):.0f} MB"
    (timing,) = compare(rounds, ["sh", "-c", f'"$0" show trace | head -n {SCREEN}', URTRACE])
    yield f"show's first screen: {timing.wall:.1f} s"


@benchmark
def inside(rounds: int) -> Iterator[str]:
    """It needs the compiler of tools/install-runtimes."""
    compiler = ["micromamba", "run", "-p", COMPILER, "icpx", "-fsycl", "-O2", HERE / "kernels.cpp"]
    for build in ("plain", *SANITIZERS):
        flags = ["-Xarch_device", f"-fsanitize={build}"] * (build != "plain")
        subprocess.run([*compiler, *flags, f"-Wl,-rpath,{COMPILER}/lib", "-o", build], check=True)
    driver = COMPILER / "lib" / "intel-ocl-cpu" / "libintelocl.so"
    device = ["env", f"OCL_ICD_FILENAMES={driver}", f"OCL_ICD_VENDORS={driver}"]
    fast = [["./plain"], [*RUN, "./plain"]]
    slow = [[*DEEP, "./plain"], *([f"./{build}"] for build in SANITIZERS)]
    for kernel in ("stream", "product", "histogram", "gather"):
        runs = [[*device, *run, kernel, str(LAUNCHES)] for run in fast]
        runs += [[*device, *run, kernel, str(SLOW_LAUNCHES)] for run in slow]
        plain, ours, deep, *peers = (each.loop * 1e3 for each in compare(rounds, *runs))
        yield (
            f"{kernel}: plain {plain:.2f} ms; default {ours / plain:.2f}x, and "
            f"{peers[0] / ours:.0f}x as fast as ASan; deep {deep:.0f} ms, {deep / plain:.0f}x; "
            f"ASan, MSan and TSan {sum(peers):.0f} ms: {deep / sum(peers):.2f}x"
        )


@benchmark
def cold_suite(rounds: int) -> Iterator[str]:
    """A first run starts with no instrumented kernels cached, and leaves them for a later run."""
    shim = Path(subprocess.check_output([URTRACE, "shim"], text=True).strip())
    fresh = ["sh", "-c", 'rm -rf "$0"; exec "$@"', str(shim.with_name("kernels"))]
    suite = dpnp_suite()
    runs = (start + run + suite for run in (RUN, DEEP) for start in (fresh, []))
    plain, *walls = (each.wall for each in compare(rounds, suite, *runs))
    for name, first, later in (("default", *walls[:2]), ("deep", *walls[2:])):
        yield f"{name}: {later / plain:.2f}x of a plain {plain:.1f} s; cold {first / plain:.2f}x"


@benchmark
def deep_loop(rounds: int) -> Iterator[str]:
    program = [*LOOP, str(STEPS)]
    plain, deep = (each.wall for each in compare(rounds, program, DEEP + program))
    yield f"{deep / plain:.1f}x of a plain {plain:.1f} s"


@benchmark
def deep_crowd(rounds: int) -> Iterator[str]:
    count, crowds = 10_000, (0, 10_000, 100_000)
    timings = compare(rounds, *([*DEEP, "./calls", "waits", str(count), str(n)] for n in crowds))
    for crowd, timing in zip(crowds, timings, strict=True):
        each, ratio = timing.loop / count * 1e6, timing.loop / timings[0].loop
        yield f"{each:.0f} us a copy and its wait, beside {crowd:,} allocations: {ratio:.2f}x"


@benchmark
def start(rounds: int) -> Iterator[str]:
    idle, launching = ["./calls", "retain", "0"], ["./calls", "kernels", "1"]
    for name, program in (("ends at once", idle), ("launches a kernel", launching)):
        plain, ours = compare(5 * rounds, program, CALLS + program)
        yield f"adds {ours.wall - plain.wall:.3f} s to a program that {name}"
    first = timed(["env", "URTRACE_CACHE=empty", *RUN, *idle])
    yield f"a run that builds the shim takes {first.wall:.1f} s"


@click.command
@click.option("--rounds", default=5, show_default=True, help="Runs of each contender.")
@click.argument("names", nargs=-1, type=click.Choice(list(BENCHMARKS)))
def main(rounds: int, names: tuple[str, ...]) -> None:
    os.environ["OCL_ICD_FILENAMES"] = str(PREFIX / "lib" / "libintelocl.so")
    runtime = find_runtime(prefix=PREFIX)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        linkage = [runtime.loader, f"-Wl,--allow-shlib-undefined,-rpath,{runtime.loader.parent}"]
        sources = [HERE / "calls.c", f"-I{runtime.header.parent}"]
        subprocess.run(["cc", "-O2", "-g", *sources, *linkage, "-o", "calls"], check=True)
        timed([*RUN, "./calls", "retain", "0"])  # builds the shim
        for name in names or BENCHMARKS:
            for line in BENCHMARKS[name](rounds):
                print(f"{name:12}{line}", flush=True)
            shutil.rmtree("trace", ignore_errors=True)
            Path("text").unlink(missing_ok=True)


if __name__ == "__main__":
    main()
