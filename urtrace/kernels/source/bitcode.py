"""Bitcode: turns the LLVM IR in a binary of Intel's CPU driver back into SPIR-V."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from urtrace.kernels.source.compiler import FAILURES, fused
from urtrace.kernels.source.front_ends import FrontEnd

_MADE_OF_SPIRV = b"spirv.Source"  # the name of some metadata


def translate_bitcode(bitcode: bytes, front_ends: Sequence[FrontEnd]) -> bytes:
    """Empty if that fails. The driver fuses a product with a sum in source, and not in SPIR-V."""
    try:
        spirv = next(filter(None, (each.translate(bitcode) for each in front_ends if bitcode)), b"")
        is_fused = spirv and _processor_has("fma") and not _holds(bitcode, _MADE_OF_SPIRV)
        return fused(spirv, _processor_has("avx512_fp16")) if is_fused else spirv
    except FAILURES:
        return b""


def _holds(bitcode: bytes, name: bytes) -> bool:
    """A name may begin at any bit."""
    bits = int.from_bytes(bitcode, "little")
    return any(name in (bits >> shift).to_bytes(len(bitcode), "little") for shift in range(8))


@cache
def _processor_has(flag: str) -> bool:
    return bool(re.search(rf"^flags.* {flag}\b", Path("/proc/cpuinfo").read_text(), re.M))
