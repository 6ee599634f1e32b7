"""The origin cache is private, bounded, and safe against damage."""

import os
import stat

import pytest

from urtrace.kernels.given_code import GivenCode
from urtrace.run import origin_cache
from urtrace.run.origin_cache import OriginCache
from urtrace.trace.records import Origin


def origin_of(data):
    return Origin(0, 0, [(GivenCode(data, "spirv"), {7: b"\1"})], b"-w")


def test_another_run_gets_the_latest_origin(tmp_path):
    for data in (b"first", b"second"):
        OriginCache(tmp_path / "origins").put(b"binary", origin_of(data))
    assert OriginCache(tmp_path / "origins").get(b"binary") == origin_of(b"second")
    assert OriginCache(tmp_path / "origins").get(b"another") is None
    assert [stat.S_IMODE(each.stat().st_mode) for each in tmp_path.rglob("*")] == [0o700, 0o600]


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-1], lambda data: data.replace(b"-w", b"-g")]
)
def test_a_damaged_file_is_no_origin_and_is_replaced(tmp_path, damage):
    cache = OriginCache(tmp_path)
    cache.put(b"binary", origin_of(b"code"))
    (file,) = tmp_path.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert cache.get(b"binary") is None
    cache.put(b"binary", origin_of(b"code"))
    assert cache.get(b"binary") == origin_of(b"code")


def test_a_run_keeps_what_it_cannot_write(tmp_path):
    cache = OriginCache(tmp_path / "missing" / "origins")
    cache.put(b"binary", origin_of(b"code"))
    assert (cache.get(b"binary"), [*tmp_path.iterdir()]) == (origin_of(b"code"), [])


@pytest.mark.parametrize(("limit", "value"), [("MAX_FILES", 2), ("MAX_BYTES", 2500)])
def test_the_least_recently_used_go(tmp_path, monkeypatch, limit, value):
    cache = OriginCache(tmp_path)
    for age, binary in enumerate([b"new", b"old", b"used"]):
        earlier = {*tmp_path.iterdir()}
        cache.put(binary, origin_of(bytes(1000)))
        os.utime(*{*tmp_path.iterdir()} - earlier, (9 - age, 9 - age))
    cache.get(b"used")
    monkeypatch.setattr(origin_cache, limit, value)
    OriginCache(tmp_path).put(b"newest", origin_of(b""))
    assert [bool(cache.get(each)) for each in (b"new", b"old", b"used")] == [True, False, True]
