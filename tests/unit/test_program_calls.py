"""A run that only records follows the calls on programs, however its batches are cut."""

import msgspec
import pytest
from runtimes import NEWEST

from urtrace.run.program_calls import ProgramCalls
from urtrace.trace.batch import Batch
from urtrace.trace.records import Code, Enter, Exit, Request


def batch_of(records):
    return Batch(len(records), b"".join(map(msgspec.msgpack.encode, records)))


@pytest.mark.parametrize("size", [1, 2, 3, 100])
def test_only_those_calls_and_the_requests_are_taken(api_of, size):
    thread = 1
    api = api_of(f"opencl {NEWEST}")
    numbers = {each.name: number for number, each in enumerate(api.functions)}

    def call(name, *inside, on=thread):
        return [Enter(on, numbers[name], 0, [], 0), *inside, Exit(on, 0, 0, [])]

    made, request = call("clCreateProgramWithSource", Code(9, b"text")), Request(thread)
    start, end = call("clBuildProgram")
    build = [start, *call("clFinish", on=2), *call("clFlush", *made), end]  # as in a callback
    records = [*call("clFinish"), *made, *build, *call("clGetProgramInfo", request)]
    calls = ProgramCalls(api)
    batches = (batch_of(records[at : at + size]) for at in range(0, len(records), size))
    taken = [record for batch in batches for record in calls.among(batch, logged=4).decode()]
    assert taken == [*made, start, *made, end, request]
    assert calls.among(Batch(1, b"these bytes are not decoded"), logged=4).length == 0
