"""Saved traces with fixed times and addresses, made with no process or device."""

import struct

import msgspec

from urtrace.testing import Scenario
from urtrace.trace import records, saved
from urtrace.trace.batch import Batch

OUT_OF_ORDER = 1
COMPLETE, RUNNING = struct.pack("<I", 0), struct.pack("<I", 1)


class Tape:
    """A mock checker that keeps the records, and gives each its time and stack."""

    broken_rules = ()

    def __init__(self, pid, rank):
        self.records = [records.Process(pid, b"./app", b"", False, rank)]
        self.now, self.pace, self.stack = 1_000_000, 2_000, 0
        self.last_enter = None

    def feed(self, batch):
        for record in batch:
            if type(record) is records.Enter:
                self.now += 1_000
                record.time, record.stack, self.last_enter = self.now, self.stack, record
            elif type(record) is records.Exit:
                self.now += self.pace
                record.duration = self.pace
            self.records.append(record)

    def end(self, exited):
        pass


class Recording(Scenario):
    def __init__(self, api, pid=100, rank=None):
        self.pid, self.tape = pid, Tape(pid, rank)
        self.at("main", 1)
        super().__init__(api=api)

    checker = property(lambda self: self.tape, lambda self, checker: None)

    def at(self, function, line):
        """The calls from here on are made at this line of app.py."""
        frame = records.PythonFrame(1, b"app.py", 1, function.encode(), line)
        self.tape.stack = line
        self.tape.feed([records.Stack(line, [], [frame])])
        return self

    def taking(self, nanoseconds):
        self.tape.pace = nanoseconds
        return self

    def begin_test(self, name):
        self.tape.feed([records.Test(name.encode())])

    def copy(self, to, source, after=(), queue=None, size=4096, **given):
        return self.urEnqueueUSMMemcpy(
            **{"hQueue": queue or self.queue, "pDst": to, "pSrc": source, "size": size},
            **{"numEventsInWaitList": len(after), "phEventWaitList": list(after) or None},
            **{"phEvent": self.fresh()} | given,
        )

    def kernel(self, name):
        program = self.urProgramCreateWithIL(hContext=self.context, pIL=0x5000, length=20)
        self.urProgramBuild(hContext=self.context, hProgram=program)
        kernel = self.urKernelCreate(hProgram=program, pKernelName=name)
        self.urProgramRelease(hProgram=program)
        return kernel

    def launch(self, kernel, pointer, after=(), queue=None, value=b"\1\0\0\0"):
        arguments = [
            {"type": "POINTER", "size": 8, "value.pointer": pointer},
            {"type": "VALUE", "index": 1, "size": len(value), "value.value": value},
        ]
        return self.urEnqueueKernelLaunchWithArgsExp(
            **{"hQueue": queue or self.queue, "hKernel": kernel, "phEvent": self.fresh()},
            **{"workDim": 1, "pGlobalWorkSize": [1024], "numArgs": 2, "pArgs": arguments},
            **{"numEventsInWaitList": len(after), "phEventWaitList": list(after) or None},
        )

    def ran_on_device(self, delay, length):
        """Times for the command of the last call."""
        enter = self.tape.last_enter
        start = enter.time + delay
        self.tape.feed([records.DeviceTimes(enter.thread, enter.time, start, start + length)])

    def wait(self, *events, **given):
        self.urEventWait(numEvents=len(events), phEventWaitList=list(events), **given)

    def poll(self, event, status, **given):
        query = {"propName": "COMMAND_EXECUTION_STATUS", "propSize": 4, "pPropValue": status}
        self.urEventGetInfo(hEvent=event, **query, **given)

    def release(self, *events, **given):
        for event in events:
            self.urEventRelease(hEvent=event, **given)

    def save(self, folder, per_chunk=1 << 20):
        self.urQueueRelease(hQueue=self.queue)
        self.urContextRelease(hContext=self.context)
        self.urAdapterRelease(hAdapter=self.adapter)
        folder.mkdir(exist_ok=True)
        writer = saved.TraceWriter(folder, self.pid, self.api)
        for at in range(0, len(self.tape.records), per_chunk):
            part = self.tape.records[at : at + per_chunk]
            writer.add(Batch(len(part), b"".join(map(msgspec.msgpack.encode, part))))
            writer.flush()
        writer.write(saved.End(exited=True, lost_records=False))
        return folder


def pipeline(r, forgets=False, device_times=False):
    """An upload, a kernel and a download. With `forgets`, it has a race and a leak."""
    host, results = 0x7000_0000, 0x7100_0000
    timed = r.ran_on_device if device_times else lambda delay, length: None
    r.urDeviceGetInfo(hDevice=r.device, propName="NAME", propSize=4, pPropValue=b"CPU\0")
    uuid = {"propName": "UUID", "propSize": 16, "pPropValue": bytes(16)}
    r.urDeviceGetInfo(hDevice=r.device, **uuid, result="ERROR_UNSUPPORTED_ENUMERATION")
    queue = r.at("main", 10).new_queue(out_of_order=True)
    kernel = r.at("main", 11).taking(3_000_000).kernel(b"_ZTSN3app5saxpyIfEE")
    r.taking(2_000).begin_test("test_app.py::test_upload[small]")
    data = r.at("allocate", 20).usm()
    scratch = r.at("allocate", 21).urUSMSharedAlloc(
        hContext=r.context, hDevice=r.device, size=3 << 20
    )
    upload = r.at("upload", 30).copy(data, host, queue=queue)
    timed(2_500, 1_000)
    r.begin_test("test_app.py::test_compute")
    computed = r.at("compute", 40).launch(kernel, scratch, [upload], queue)
    timed(2_500, 50_000)
    download = r.at("download", 50).copy(results, data, [] if forgets else [upload], queue)
    timed(2_500, 1_000)
    r.at("worker", 60).taking(80_000).wait(computed, thread=2)
    r.at("finish", 70).taking(2_000).wait(download)
    r.begin_test("")
    r.release(upload, computed, download)
    r.free(data)
    if not forgets:
        r.free(scratch)
    r.urKernelRelease(hKernel=kernel)
    r.urQueueRelease(hQueue=queue)
    return r
