"""The code in binaries that Intel's and NVIDIA's own tools have made."""

import random
import struct
import subprocess

import pytest
import zstandard
from assembler import elf_of, runnable
from runtimes import LEVEL_ZERO, PROGRAMS, RUNTIMES, compilers_for_gpus, require

from urtrace.kernels.binaries import containers
from urtrace.kernels.binaries.containers import contents_of
from urtrace.kernels.binaries.sycl_images import SyclImages
from urtrace.kernels.binaries.ze_info import metadata_of
from urtrace.kernels.kernel import read_kernel, read_module

PTX = PROGRAMS / "binaries" / "kernel.ptx"
OCLOC = {
    "zebin": "-device dg2-g10 --format zebin",
    "patch tokens": "-device dg2-g10",
    "archive": "-device dg2-g10,tgllp --format zebin",
    "no code": "-device dg2-g10 --format zebin -exclude_ir",
}
PACKINGS = ["none", "speed", "size"]  # the last two are LZ4 and Zstandard
BUNDLE = "__CLANG_OFFLOAD_BUNDLE__sycl-spir64"


@pytest.fixture(scope="module")
def binaries(tmp_path_factory):
    folder, made = tmp_path_factory.mktemp("binaries"), {}
    (folder / "k.spv").write_bytes(runnable())
    ocloc = [require(LEVEL_ZERO / "usr/bin/ocloc"), "-spirv_input", "-file", "k.spv", "-q"]
    commands = {
        name: [*ocloc, *flags.split(), "-output_no_suffix", "-output", "out"]
        for name, flags in OCLOC.items()
    }
    fatbinary = [require(RUNTIMES / "cuda/bin/fatbinary"), f"--image3=kind=ptx,sm=80,file={PTX}"]
    commands |= {
        each: [*fatbinary, "--compress-mode", each, "--create", "out"] for each in PACKINGS
    }
    for name, command in commands.items():
        subprocess.run(command, cwd=folder, env=compilers_for_gpus(), check=True)
        made[name] = (folder / "out").read_bytes()
    return made


def test_each_holds_its_code(binaries):
    contents = {name: contents_of(binary) for name, binary in binaries.items()}
    for name in ("zebin", "patch tokens", "archive"):
        assert read_kernel({read_module(contents[name].spirv): {}}, b"k").accesses, name
    for name in PACKINGS:
        assert b".visible .entry k(" in contents[name].ptx, name
    assert contents_of(PTX.read_bytes()).ptx == PTX.read_bytes()
    assert not contents["no code"].spirv
    for name in ("no code", "archive"):
        assert metadata_of(contents[name].ze_info, b"k") == ({0: False}, {1: [range(4)]})


def test_damage_never_raises(binaries):
    chance = random.Random(0)
    for binary in binaries.values():
        for _ in range(200):
            damaged = bytearray(binary)
            for _ in range(chance.randint(1, 8)):  # most headers are at either end
                at = int(chance.choice([-1, 1]) * chance.random() ** 4 * len(binary))
                damaged[at] = chance.choice([0, 255, chance.randrange(256)])
            contents = contents_of(bytes(damaged[: chance.choice([None] * 9 + [at])]))
            assert len(contents.spirv) <= len(binary)
            metadata_of(contents.ze_info, b"k")


def test_what_is_too_large_is_refused(binaries, monkeypatch):
    monkeypatch.setattr(containers, "MAX_BYTES", len(binaries["size"]))
    assert len(binaries["none"]) > containers.MAX_BYTES
    assert not contents_of(binaries["none"]).ptx
    assert not contents_of(binaries["size"]).ptx


def test_a_frame_is_not_unpacked_past_its_stated_size():
    frame = zstandard.compress(bytes(1 << 24))
    image = struct.pack("<H2xIQI8xI8xQ8xQ", 1, 64, len(frame), len(frame), 80, 0x8000, 100)
    assert contents_of(b"\x50\xed\x55\xba\1\0\x10\0" + bytes(8) + image + frame).ptx == bytes(100)


@pytest.mark.parametrize("entry", [b"[" * 100_000, b"x" * (1 << 20), b"7", b"[{size: x}]"], ids=len)
def test_metadata_that_is_too_deep_too_long_or_wrong(entry):
    assert metadata_of(b"kernels:\n  - name: k\n    payload_arguments: " + entry, b"k") is None


@pytest.mark.parametrize("pack", [bytes, zstandard.compress])
def test_the_image_behind_a_cached_binary(tmp_path, pack):
    images = pack(runnable().replace(b"k\0", b"j\0")) + bytes(8) + pack(runnable()) + bytes(4)
    path = tmp_path / "app"
    path.write_bytes(elf_of({BUNDLE: images, f"{BUNDLE}_gen": pack(b"built ahead of time")}))
    found = SyclImages(bytes(path))
    assert read_module(found.source_of(b"from the cache", b"k")).entry_point(b"k")
    assert not found.source_of(b"from the cache", b"other")
    assert not found.source_of(b"built ahead of time", b"k")


def test_a_damaged_executable_never_raises(tmp_path):
    chance, path = random.Random(0), tmp_path / "app"
    whole = elf_of({BUNDLE: zstandard.compress(runnable()), f"{BUNDLE}_gen": b"x"})
    found = 0
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] = chance.choice([0, 255, chance.randrange(256)])
        path.unlink(missing_ok=True)
        path.write_bytes(damaged)
        found += bool(SyclImages(bytes(path)).source_of(b"binary", b"k"))
    assert found > 50
