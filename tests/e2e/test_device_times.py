"""`--device-times`, on the real runtime."""

import pytest
from commands import execute
from runtimes import NEWEST, PROGRAMS, RELEASES, cpu_device, prefix_of

from urtrace.trace import records, saved
from urtrace.trace.batch import Batch

COMMANDS = 4 * 100


def records_in(folder):
    (file,) = folder.iterdir()
    for chunk in saved.read_chunks(file):
        if isinstance(chunk, saved.Records):
            yield from Batch(chunk.length, chunk.data).decode()


@pytest.fixture
def observe(c_program, urtrace):
    def run(release, *flags):
        command = c_program(PROGRAMS / "device_times.c", release), "observe", "ok"
        device = cpu_device(prefix_of(release))
        traced = urtrace(
            "run", "--profile", "trace", "--trace", "t", *flags, "--", *command, **device
        )
        return execute(*command, **device), traced

    return run


@pytest.mark.parametrize("release", [RELEASES[0], RELEASES[3], NEWEST])
def test_every_command_is_timed_and_the_program_cannot_tell(observe, tmp_path, release):
    plain, traced = observe(release, "--device-times")
    assert (traced.status, plain.returncode, len(plain.stdout.splitlines())) == (0, 0, 4)
    assert traced.stdout == plain.stdout

    every = list(records_in(tmp_path / "t"))
    times = [record for record in every if type(record) is records.DeviceTimes]
    assert len({each.entered for each in times}) == len(times) == COMMANDS
    # Each command is over before the call after next begins, whatever the machine's load.
    begun = [record.time for record in every if type(record) is records.Enter]
    slack = 1_000_000  # for the error in reading two clocks at once
    for each in times:
        deadline = begun[begun.index(each.entered) + 2]
        assert each.entered - slack <= each.start <= each.end <= deadline + slack


def test_nothing_is_timed_unless_asked(observe, tmp_path):
    assert observe(NEWEST)[1].status == 0
    assert records.DeviceTimes not in set(map(type, records_in(tmp_path / "t")))
