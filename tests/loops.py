"""The records of loops, made with no process or device, and ways to damage them."""

import copy
import itertools
import random
import struct

import msgspec
from assembler import kernel, loaded

from urtrace.kernels.probes import FaultKind, SpaceKind
from urtrace.kernels.reasons import Reason
from urtrace.testing import Scenario
from urtrace.trace import records

HOST, PATTERN = 0x7000_0000_0000, {"patternSize": 1, "pPattern": b"x"}
# a[i] = b[i] + n, and a[n + i] = n.
ADD = kernel(
    "PtrAccessChain global q b i; Load int x q; IAdd int y x n; "
    "PtrAccessChain global p a i; Store p y"
)
ROW = kernel("PtrAccessChain global q a n; PtrAccessChain global p q i; Store p n")


class Tape(list):
    """A mock checker that keeps the records, and gives them times that vary."""

    broken_rules, now = (), 1 << 40

    def feed(self, batch):
        for record in batch:
            self.now += 1000 + len(self) % 7
            if type(record) is records.Enter:
                record.time = self.now
            elif type(record) is records.Exit:
                record.duration = 70_000 + len(self) % 11
            self.append(record)


class Program(Scenario):
    """Like an allocator, it gives new objects the addresses of released ones, in any order."""

    checker = property(lambda self: self.tape, lambda self, checker: None)

    def __init__(self, api):
        self.tape, self.spare, self.chance = Tape(), [], random.Random(0)
        super().__init__(api=api)
        self.loose, self.other = self.new_queue(out_of_order=True), self.new_queue()
        self.a, self.b, self.lasting = self.usm(), self.usm(), self.buffer()
        self.add, self.row = loaded(self, ADD), loaded(self, ROW)

    def address(self):
        if len(self.spare) < 12 or self.chance.random() < 0.01:
            return self.fresh()
        return self.spare.pop(self.chance.randrange(len(self.spare)))

    def run(self, made, a, b, n=b"\1\0\0\0", queue=None, after=(), size=8):
        return self.urEnqueueKernelLaunchWithArgsExp(
            **{"hQueue": queue or self.queue, "hKernel": made, "phEvent": self.address()},
            **{"workDim": 1, "pGlobalWorkSize": [size], "phEventWaitList": list(after) or None},
            pArgs=[
                {"type": "POINTER", "index": 0, "size": 8, "value.pointer": a},
                {"type": "POINTER", "index": 1, "size": 8, "value.pointer": b},
                {"type": "VALUE", "index": 2, "size": 4, "value.value": n},
            ],
        )

    def release(self, *events):
        for event in events:
            self.urEventRelease(hEvent=event)
            self.spare.append(event)


def batches_of_copies(p):
    while True:
        for at in range(0, 320, 64):
            given = {"pDst": p.a + at, "pSrc": p.b + at, "size": 64, "phEvent": p.address()}
            p.release(p.urEnqueueUSMMemcpy(hQueue=p.loose, **given))
        p.urQueueFinish(hQueue=p.loose)
        yield


def time_steps(p):
    """A float changes, the arrays change places, and a query fails each time."""
    for step in itertools.count():
        p.release(p.run(p.add, p.a, p.b, struct.pack("<f", step / 7)))
        p.urQueueGetInfo(hQueue=p.queue, propName="EMPTY", result="ERROR_UNSUPPORTED_ENUMERATION")
        p.urEnqueueUSMMemcpy(hQueue=p.queue, blocking=True, pDst=HOST, pSrc=p.a, size=4)
        p.a, p.b = p.b, p.a
        yield


def no_waits(p):
    while True:
        event = p.run(p.add, p.a, p.b)
        p.tape[-1:-1] = [records.LaunchBounded(1)] * p.is_sampled
        p.release(event)
        p.tape.feed([records.Skipped(b"copies_not_measured")])
        p.a, p.b = p.b, p.a
        yield


def chain_of_events(p):
    last = p.run(p.add, p.a, p.b, queue=p.loose)
    while True:
        p.urEventRetain(hEvent=last)
        p.urQueueRetain(hQueue=p.loose)
        new = p.run(p.add, p.b, p.a, queue=p.loose, after=[last])
        p.urEventRelease(hEvent=last)
        p.urQueueRelease(hQueue=p.loose)
        p.release(last)
        last = new
        yield


def waits_that_lag(p):
    events = []
    while True:
        events.append(p.run(p.add, p.a, p.b))
        if len(events) > 3:
            p.urEventWait(phEventWaitList=events[:1])
            p.release(events.pop(0))
        yield


def sweeps(p):
    """An inner loop changes the index and the range."""
    while True:
        for row in range(6):
            p.release(p.run(p.row, p.a, p.b, (8 * row).to_bytes(4, "little"), size=row + 1))
        yield


def maps(p):
    while True:
        given = {"hQueue": p.queue, "hBuffer": p.lasting, "size": 64, "blockingMap": 1}
        p.urEnqueueMemBufferMap(**given, mapFlags=2, ppRetMap=HOST)
        p.urEnqueueMemUnmap(hQueue=p.queue, hMem=p.lasting, pMappedPtr=HOST)
        p.urEnqueueMemBufferFill(hQueue=p.queue, hBuffer=p.lasting, size=64, **PATTERN)
        yield


def temporaries(p):
    """Each OpenCL kernel writes a new buffer, and reads the one before, as pyopencl's arrays do."""

    def call(name, /, **given):
        return p.enter(name, result=0, **given)()

    device = call("clGetDeviceIDs", num_entries=1, devices=[p.fresh()])[0]
    context = call("clCreateContext", devices=[device])
    queue = call("clCreateCommandQueue", context=context, device=device)
    leave = p.enter("clCreateProgramWithIL", result=0, context=context, il=1, length=1)
    p.tape.feed([records.Code(p.fresh() - (1 << 24), ADD)])
    made = call("clCreateKernel", program=leave(), kernel_name="k")
    old = call("clCreateBuffer", context=context, flags=1, size=64)
    while True:
        new = call("clCreateBuffer", context=context, flags=1, size=64, returned=p.address())
        for index, value in enumerate([struct.pack("<Q", new), struct.pack("<Q", old), bytes(4)]):
            call("clSetKernelArg", kernel=made, arg_index=index, arg_value=value)
        given = {"command_queue": queue, "kernel": made, "global_work_size": [8]}
        leave = p.enter("clEnqueueNDRangeKernel", result=0, **given, event=p.address())
        p.tape.feed([records.LaunchUnchecked(1, Reason.NO_CODE)] * p.is_sampled)
        call("clReleaseEvent", event=(event := leave()))
        call("clReleaseMemObject", memobj=old)
        p.spare += event, old
        old = new
        yield


LOOPS = [
    batches_of_copies,
    time_steps,
    no_waits,
    chain_of_events,
    waits_that_lag,
    sweeps,
    maps,
    temporaries,
]


def records_of(loop, api, length, is_sampled=False):
    """The loop's first records, and then some that ask about its launches, events and memory."""
    p = Program(api)
    p.is_sampled = is_sampled
    for _ in loop(p):
        if len(p.tape) > length:
            break
    entered = [each.time for each in p.tape[-200:] if type(each) is records.Enter]
    p.tape.feed([*map(fault_in, entered)] * is_sampled)
    for event in p.spare:
        p.urEventGetInfo(hEvent=event)
    p.urEnqueueUSMFill(hQueue=p.other, pMem=p.a, size=4096, **PATTERN)
    p.free(p.b, quarantined=False)
    return p.api, list(p.tape)


def fault_in(entered):
    """Of the launch that was made at this time."""
    space = records.ProbedSpace(SpaceKind.NONE, 0, 0, 0)
    access = records.ProbedAccess([0, 0, 0], (), 16, 4, True, False)
    return records.Faulted(1, entered, FaultKind.WILD, space, access, None)


def damaged(tape, chance):
    """With one call changed at random, or one more record, in its second half."""
    tape = list(tape)
    enters = [at for at, each in enumerate(tape) if type(each) is records.Enter]
    at = chance.choice(enters[len(enters) // 2 :])
    end = next(n for n in range(at, len(tape)) if type(tape[n]) is records.Exit) + 1
    call = tape[at:end] = copy.deepcopy(tape[at:end])
    earlier = tape[chance.choice([n for n in enters if n < at][-chance.choice([4, 40, 4000]) :])]
    match chance.choice(["drop", "repeat", "fail", "die", "thread", "fault", *["value"] * 6]):
        case "drop":
            del tape[at:end]
        case "repeat":
            tape[at:at] = copy.deepcopy(call)
        case "fail":
            call[-1].result = 5
        case "die":
            del tape[at + 1 :]
        case "thread":
            call[0].thread = call[-1].thread = 2
        case "fault":
            tape.insert(end, fault_in(earlier.time))
        case "value":
            _change_a_value(chance.choice([call[0].arguments, call[-1].outputs]), tape[:at], chance)
    return tape


def _change_a_value(values, before, chance):
    if not (places := [*_places_in(values)]):
        return
    owner, index = chance.choice([e for e in places if e[0][e[1]]] or places)
    outputs = (
        each.outputs
        for each in before[-chance.choice([8, 80, 8000]) :]
        if type(each) is records.Exit
    )
    handles = [e[n] for each in outputs for e, n in _places_in(each) if type(e[n]) is int] or [0]
    if type(old := owner[index]) is bytes:
        new = chance.choice([chance.choice(handles), int.from_bytes(old, "little") + 4090])
        owner[index] = (new % 256 ** len(old)).to_bytes(len(old), "little")
    else:
        owner[index] = chance.choice([*[chance.choice(handles)] * 4, old + 1, old + 4090, 0])


def _places_in(values):
    for index, value in enumerate(values):
        if type(value) is list:
            yield from _places_in(value)
        elif value is not None:
            yield values, index


def encoded(tape):
    return [msgspec.msgpack.encode(each) for each in tape]
