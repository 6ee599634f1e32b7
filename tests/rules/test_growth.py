"""A call costs the same however much the process holds. Work is counted in lines, not timed."""

import itertools
import sys

import pytest
from assembler import kernel, loaded
from runtimes import NEWEST
from scenarios import lenient_rules

from urtrace.testing import Scenario
from urtrace.trace import records

PATTERN = {"size": 64, "patternSize": 1, "pPattern": b"x"}
READ, WRITE = 1, 2
BODIES = {
    "count": "AtomicIAdd int x a two zero n",
    "scatter": "Load int x b; PtrAccessChain global p a x; Store p n",
}


class Process(Scenario):
    """Every call has its own time, as the shim's do."""

    def __init__(self, api):
        self.clock = itertools.count(1)
        super().__init__(*lenient_rules(), api=api)
        self.loose = self.new_queue(out_of_order=True)
        self.host, self.shared_input, self.big_buffer = (
            self.fresh(),
            self.usm(),
            self.buffer(1 << 20),
        )
        self.offsets = itertools.count(0, 64)
        self.big = self.usm(1 << 20)
        self.reserved = self.urVirtualMemReserve(hContext=self.context, size=1 << 20)
        self.matrix = self.usm(1 << 20)
        self.kernels = {
            name: (loaded(self, kernel(body)), self.usm()) for name, body in BODIES.items()
        }

    def _feed(self, *batch):
        for record in batch:
            if isinstance(record, records.Enter):
                self.time = record.time = next(self.clock)
        super()._feed(*batch)

    def launch(self, name):
        handle, output = self.kernels[name]
        arguments = [
            {"type": "POINTER", "index": 0, "value.pointer": output},
            {"type": "POINTER", "index": 1, "value.pointer": self.shared_input},
            {"type": "VALUE", "index": 2, "size": 4, "value.value": bytes(4)},
        ]
        self.urEnqueueKernelLaunchWithArgsExp(
            hQueue=self.loose, hKernel=handle, pGlobalWorkSize=[64], pArgs=arguments
        )

    def map(self, buffer, flags, offset=0):
        return self.urEnqueueMemBufferMap(
            hQueue=self.queue, hBuffer=buffer, offset=offset, size=64, mapFlags=flags, blockingMap=1
        )


def upload_from_changing_memory(p):
    p.urEnqueueUSMMemcpy(hQueue=p.queue, pDst=p.big + next(p.offsets), pSrc=p.host, size=64)
    p._feed(records.Changed(1, p.time, records.HostChange.REWRITTEN))


def download(p):
    p.urEnqueueUSMMemcpy(hQueue=p.loose, pDst=p.fresh(), pSrc=p.shared_input, size=64)


def fill_a_slice(p):
    p.urEnqueueUSMFill(hQueue=p.loose, pMem=p.big + next(p.offsets), **PATTERN)


def fill_a_buffer(p):
    p.urEnqueueMemBufferFill(
        hQueue=p.loose, hBuffer=p.big_buffer, offset=next(p.offsets), **PATTERN
    )


def fill_a_column(p):
    column = p.matrix + next(p.offsets)
    shape = {"pitch": 1 << 16, "width": 64, "height": 16}
    p.urEnqueueUSMFill2D(hQueue=p.loose, pMem=column, patternSize=1, pPattern=b"x", **shape)


def count_atomically(p):
    p.launch("count")


def scatter(p):
    p.launch("scatter")


def work_on_a_new_queue(p):
    p.urEnqueueUSMFill(hQueue=p.new_queue(), pMem=p.usm(), phEvent=p.fresh(), **PATTERN)


def wait_for_a_command(p):
    event = p.urEnqueueUSMFill(hQueue=p.loose, pMem=p.usm(), phEvent=p.fresh(), **PATTERN)
    p.urEventWait(phEventWaitList=[event])
    p.urEventRelease(hEvent=event)


def allocate_and_free(p):
    p.free(p.usm())


def map_a_new_buffer(p):
    p.map(p.buffer(), READ)


def map_a_slice(p):
    p.map(p.big_buffer, WRITE, next(p.offsets))


def map_and_unmap(p):
    buffer = p.buffer()
    view = p.map(buffer, READ)
    p._feed(records.Changed(1, p.time, records.HostChange.REWRITTEN))
    p.urEnqueueMemUnmap(hQueue=p.queue, hMem=buffer, pMappedPtr=view)


def map_and_fill_virtual_memory(p):
    start = p.reserved + next(p.offsets)
    physical = p.urPhysicalMemCreate(hContext=p.context, hDevice=p.device, size=64)
    p.urVirtualMemMap(hContext=p.context, pStart=start, size=64, hPhysicalMem=physical, flags=2)
    p.urEnqueueUSMFill(hQueue=p.loose, pMem=start, **PATTERN)


STEPS = [
    upload_from_changing_memory,
    download,
    fill_a_slice,
    fill_a_buffer,
    fill_a_column,
    count_atomically,
    scatter,
    work_on_a_new_queue,
    wait_for_a_command,
    allocate_and_free,
    map_a_new_buffer,
    map_a_slice,
    map_and_unmap,
    map_and_fill_virtual_memory,
]


def lines_run_by(step, process):
    """The least of a few tries, since some work is saved up and done now and then."""
    counts = []

    def count(frame, event, argument):
        counts[-1] += 1
        return None if frame.f_code.co_filename.endswith("testing.py") else count

    for _ in range(3):
        counts.append(0)
        earlier = sys.gettrace()
        sys.settrace(count)
        try:
            step(process)
        finally:
            sys.settrace(earlier)
    return min(counts)


@pytest.mark.parametrize("repeated", STEPS)
def test_a_call_costs_no_more_after_many_others(api_of, repeated):
    few, many = Process(api_of(NEWEST)), Process(api_of(NEWEST))
    for process, times in ((few, 20), (many, 600)):
        for _ in range(times):
            repeated(process)
    growth = {step.__name__: lines_run_by(step, many) - lines_run_by(step, few) for step in STEPS}
    assert {name: lines for name, lines in growth.items() if lines > 200} == {}
