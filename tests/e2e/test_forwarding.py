"""Every function of every release, through the real loader and the shim."""

import json
import sys

import pytest
from every_function import Client, adapter_source
from world import RELEASES, compile_c, cpu_device, execute, prefix_of

from urtrace.shim.discover import find_runtime
from urtrace.trace import saved
from urtrace.trace.records import Batch, Enter, Exit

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


@pytest.mark.parametrize("profile", ["default", "trace"])
@pytest.mark.parametrize("release", RELEASES)
def test_calls_arrive_unchanged_and_are_recorded(
    release, profile, api_of, header_of, urtrace, tmp_path
):
    runtime, header, api = (
        find_runtime(prefix=prefix_of(release)),
        header_of(release),
        api_of(release),
    )
    libraries = cpu_device(prefix_of(release))
    client, adapter = Client(api, header.declarations.functions), tmp_path / "adapter.so"
    sizes = execute(sys.executable, "-c", _TABLE_SIZES, runtime.loader, header.version, **libraries)
    (tmp_path / "adapter.c").write_text(adapter_source(json.loads(sizes.stdout)))
    (tmp_path / "client.c").write_text(client.source)
    compile_c("-shared", "-fPIC", tmp_path / "adapter.c", "-o", adapter)
    flags = ["-w", "-fpermissive", "-rdynamic", "-Wl,--allow-shlib-undefined"]
    flags += [f"-I{runtime.header.parent}", runtime.loader]
    compile_c(tmp_path / "client.c", *flags, "-o", tmp_path / "client")

    plain = execute(tmp_path / "client", UR_ADAPTERS_FORCE_LOAD=adapter, **libraries)
    options = ["--adapter", adapter, "--trace", "trace", "--profile", profile, "--log"]
    traced = urtrace("run", *options, "--", "./client", **libraries)

    lines = [line.split() for line in traced.stdout.splitlines()]
    assert traced.stdout == plain.stdout
    assert [verdict for _, _, verdict in lines] == ["ok"] * 2 * len(api.functions)
    assert len({slot for _, slot, _ in lines}) == len(api.functions)
    assert traced.report["gaps"] == []

    calls = list(recorded_calls(tmp_path / "trace"))
    assert [function.name for function, _, _ in calls] == [name for name, _, _ in lines]
    numbers = list(range(1, len(api.functions) + 1))
    assert [exit.result for _, _, exit in calls] == [0] * len(numbers) + numbers
    for function, enter, exit in calls[: len(numbers)]:
        arguments = zip(function.params, enter.arguments, strict=True)
        outputs = zip(function.outputs, exit.outputs, strict=True)
        assert {p.name: v for p, v in arguments if not p.output} == client.inputs[function.name]
        assert {p.name: v for p, v in outputs} == client.outputs[function.name]
        assert f" {function.name}(" in traced.stderr
