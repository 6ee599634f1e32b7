"""Every function of every release, through the real loader and the shim."""

import json
import re
import sys

import pytest
from commands import compile_c, execute
from every_function import FAILURES, Client, adapter_source
from matrix import ci_takes, param
from runtimes import NEWEST, PROGRAMS, RELEASES, cpu_device, prefix_of

from urtrace.api.ur.discover import find_runtime
from urtrace.trace import saved
from urtrace.trace.batch import Batch
from urtrace.trace.records import Enter, Exit

_TABLE_SIZES = """
import ctypes, json, re, sys
loader, image, sizes = ctypes.CDLL(sys.argv[1]), open(sys.argv[1], "rb").read(), {}
for name in set(re.findall(rb"\\0(urGet[A-Za-z0-9]+ProcAddrTable)(?=\\0)", image)):
    table = (ctypes.c_void_p * 512)()
    loader[name.decode()](int(sys.argv[2]), table)
    sizes[name.decode()] = max((n + 1 for n, slot in enumerate(table) if slot), default=0)
print(json.dumps(sizes))
"""


def recorded_calls(trace):
    (file,) = saved.trace_files(trace)
    start, *chunks = saved.read_chunks(file)
    batches = [Batch(c.length, c.data) for c in chunks if isinstance(c, saved.Records)]
    records = [r for batch in batches for r in batch.decode() if isinstance(r, Enter | Exit)]
    for enter, exit in zip(records[::2], records[1::2], strict=True):
        yield start.api.functions[enter.function], enter, exit


@pytest.fixture
def with_test_adapter(header_of, urtrace, tmp_path):
    """Builds a client, and runs it on an adapter that jumps to its `receiver`: plain and traced."""

    def run(release, source, *options):
        runtime, libraries = find_runtime(prefix=prefix_of(release)), cpu_device(prefix_of(release))
        version, adapter = header_of(release).version, tmp_path / "adapter.so"
        sizes = execute(sys.executable, "-c", _TABLE_SIZES, runtime.loader, version, **libraries)
        (tmp_path / "adapter.c").write_text(adapter_source(json.loads(sizes.stdout)))
        (tmp_path / "client.c").write_text(source)
        compile_c("-shared", "-fPIC", tmp_path / "adapter.c", "-o", adapter)
        flags = ["-w", "-fpermissive", "-rdynamic", "-Wl,--allow-shlib-undefined"]
        flags += [f"-I{runtime.header.parent}", f"-I{PROGRAMS / 'mocked'}", runtime.loader]
        compile_c(tmp_path / "client.c", *flags, "-o", tmp_path / "client")
        plain = execute(tmp_path / "client", UR_ADAPTERS_FORCE_LOAD=adapter, **libraries)
        assert plain.returncode == 0
        return plain, urtrace("run", "--adapter", adapter, *options, "--", "./client", **libraries)

    return run


@pytest.mark.parametrize(
    ("release", "profile"),
    [
        param(release, profile, in_ci=profile == "calls" or release == NEWEST)
        for release in RELEASES
        for profile in (
            "calls",
            "trace",
        )  # this adapter would take the shim's queries for the test's
    ],
)
def test_calls_arrive_unchanged_and_are_recorded(
    release, profile, api_of, header_of, with_test_adapter, tmp_path
):
    api = api_of(release)
    client = Client(api, header_of(release).declarations.functions)
    options = ["--trace", "trace", "--profile", profile, "--log"]
    plain, traced = with_test_adapter(release, client.source, *options)

    lines = [line.split() for line in traced.stdout.splitlines()]
    assert traced.stdout == plain.stdout
    assert [verdict for _, _, verdict in lines] == ["ok"] * 2 * len(api.functions)
    assert len({slot for _, slot, _ in lines}) == len(api.functions)
    assert traced.report["gaps"] == []

    calls = list(recorded_calls(tmp_path / "trace"))
    assert [function.name for function, _, _ in calls] == [name for name, _, _ in lines]
    numbers = [FAILURES + n + 1 for n in range(len(api.functions))]
    assert [exit.result for _, _, exit in calls] == [0] * len(numbers) + numbers
    for function, enter, exit in calls[: len(numbers)]:
        arguments = zip(function.params, enter.arguments, strict=True)
        outputs = zip(function.outputs, exit.outputs, strict=True)
        assert {p.name: v for p, v in arguments if not p.output} == client.inputs[function.name]
        assert {p.name: v for p, v in outputs} == client.outputs[function.name]
        assert f" {function.name}(" in traced.stderr


@pytest.mark.parametrize("options", [[], ["--log"], ["--profile", "trace"]], ids=" ".join)
@pytest.mark.parametrize("release", ci_takes([RELEASES[0], NEWEST], NEWEST))
def test_wild_arguments_crash_nothing(release, options, api_of, with_test_adapter):
    names = [function.name for function in api_of(release).functions]
    # The loader itself writes through a link's output.
    calls = "".join(f"CALL({name});" for name in names if not name.startswith("urProgramLink"))
    source = f'#define EVERY_CALL {calls}\n#include "wild.c"'
    plain, traced = with_test_adapter(release, source, *options)
    assert traced.stdout == plain.stdout
    assert (traced.report["calls"], traced.report["gaps"]) == (int(plain.stdout), [])


def test_an_adapters_own_error_is_shown_and_left_for_the_program(with_test_adapter):
    plain, traced = with_test_adapter(NEWEST, '#include "own_error.c"')
    assert traced.stdout == plain.stdout == "-1057 no such part\n"
    said = r'urPlatformGet failed with ADAPTER_SPECIFIC: CL_\w+ \(-1057\), "no such part"'
    assert re.search(said, traced.report["findings"][-1]["message"])


@pytest.mark.parametrize("release", RELEASES)
def test_adapter_is_reloaded_whenever_the_loader_would(with_test_adapter, release):
    plain, traced = with_test_adapter(release, '#include "again.c"')
    assert traced.stdout == plain.stdout
    assert release != NEWEST or plain.stdout == "3\n"
