import json
import re

import pytest
from recording import pipeline
from runtimes import ROOT

HOST = 0x7000_0000


def table(run, title):
    (section,) = (part for part in run.stdout.split("\n\n") if part.startswith(title))
    heading, _, *rows = section.splitlines()
    return heading, [row.split() for row in rows]


@pytest.mark.parametrize("columns", [80, 160])
def test_tables(read, record, tmp_path, snapshot, columns):
    r = pipeline(record())
    name = b"_ZTSN4dpnp6tensor7kernels9reduction17reduction_seq_krnIbiSt11logical_andIiE"
    kernel = r.kernel(name + b"NS0_12offset_utils16Strided1DIndexerEEE")
    r.at("a_function_with_a_name_that_goes_on_and_on", 80).wait(r.launch(kernel, r.usm(8)))
    r.save(tmp_path / "wide")
    run = read("stats", "wide", COLUMNS=columns)
    assert (run.returncode, run.stdout) == (0, snapshot)
    assert max(map(len, run.stdout.splitlines())) <= columns


def test_device_times_replace_host_observed_times(read):
    heading, rows = table(read("stats", "timed"), "Kernels")
    assert heading == "Kernels: 1 launched, 50.0us on the device"
    assert rows == [["50.0us", "1", "50.0us", "50.0us", "app::saxpy<float>"]]


def test_each_direction_and_shape_of_copy(read, record, tmp_path):
    r = record()
    device, buffer = r.usm(), r.buffer()
    pinned = r.urUSMHostAlloc(hContext=r.context, size=4096)
    shared = r.urUSMSharedAlloc(hContext=r.context, size=4096)
    r.copy(device, pinned, size=100)
    r.urEnqueueMemBufferWrite(hQueue=r.queue, hBuffer=buffer, size=20, pSrc=HOST)
    r.copy(device, HOST, size=999, result="ERROR_INVALID_VALUE")
    rows = {"width": 10, "height": 3, "dstPitch": 64, "srcPitch": 64}
    r.urEnqueueUSMMemcpy2D(hQueue=r.queue, pDst=HOST, pSrc=device, **rows)
    r.copy(shared, device, size=7)
    r.urEnqueueUSMFill(hQueue=r.queue, pMem=device, size=4096, patternSize=1, pPattern=b"0")
    shape = {"type": "IMAGE2D", "width": 8, "height": 8}
    pixel = {"channelOrder": "RGBA", "channelType": "FLOAT"}
    a, b = (
        r.urMemImageCreate(hContext=r.context, pImageDesc=shape, pImageFormat=pixel) for _ in "ab"
    )
    r.urEnqueueMemImageCopy(hQueue=r.queue, hImageSrc=a, hImageDst=b, region=(2, 2, 1))
    recorded = r.urCommandBufferCreateExp(hContext=r.context)
    r.urCommandBufferAppendUSMMemcpyExp(hCommandBuffer=recorded, pDst=HOST, pSrc=pinned, size=1)
    for _ in range(3):
        r.urEnqueueCommandBufferExp(hQueue=r.queue, hCommandBuffer=recorded)
    _, rows = table(read("stats", r.save(tmp_path / "t")), "Copies:")
    assert [(" ".join(row[5:]), *row[:2]) for row in rows] == [
        ("host to device", "120B", "2"),
        ("device to device", "64B", "1"),
        ("device to host", "30B", "1"),
        ("device to shared", "7B", "1"),
        ("host to host", "3B", "3"),
    ]


def test_peak_is_what_was_held_at_once(read, record, tmp_path):
    r = record()
    first, second = r.at("f", 5).usm(100), r.usm(200)
    r.free(second, result="ERROR_INVALID_VALUE")
    third = r.usm(50)
    for block in (first, second, third):
        r.free(block)
    r.at("g", 6).usm(300)
    run = read("stats", r.save(tmp_path / "t"))
    assert table(run, "USM:") == ("USM: 350B at the peak", [["350B", "4", "650B", "device"]])
    assert [(row[0], row[5]) for row in table(run, "USM by")[1]] == [
        ("350B", "app.py:5"),
        ("300B", "app.py:6"),
    ]


def test_a_blocking_copy_is_a_wait(read, record, tmp_path):
    r = record()
    r.copy(HOST, r.usm())
    r.taking(5_000).copy(HOST, r.usm(), blocking=1)
    r.urQueueFinish(hQueue=r.queue)
    assert (
        table(read("stats", r.save(tmp_path / "t")), "Waiting")[0] == "Waiting: 10.0us in 2 calls"
    )


def test_the_filters_of_show_pick_the_calls(read):
    def stats(*flags):
        return json.loads(read("stats", "bad", "--json", *flags).stdout)

    for flags in (
        ["--thread", "2"],
        ["--test", "upload"],
        ["--object", "usm#1"],
        ["--around", "*"],
    ):
        shown = read("show", "bad", "--json", *flags).stdout.splitlines()
        assert 0 < stats(*flags)["calls"] == len(shown) < stats()["calls"]
    uploading = stats("--test", "upload")
    assert [(each["direction"], each["place"]["line"]) for each in uploading["copies"]] == [
        ("host to device", 30)
    ]
    assert (uploading["kernels"], uploading["waits"]) == ([], [])
    assert "left none" in read("stats", "bad", "--process", "7").stderr


def test_every_json_field_is_explained(read):
    def fields(value):
        parts = value.values() if isinstance(value, dict) else value if type(value) is list else ()
        return {*(value if isinstance(value, dict) else ()), *(f for p in parts for f in fields(p))}

    explained = set(re.findall(r"`(\w+)`", (ROOT / "docs" / "reading.md").read_text()))
    assert fields(json.loads(read("stats", "timed", "--json").stdout)) - explained == set()
