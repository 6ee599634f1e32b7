"""The hand-written C."""

import platform
import shutil
import subprocess
from pathlib import Path

import pytest
from world import require

from urtrace.shim.build import COMPILE_FLAGS, NATIVE

ARM = "aarch64-linux-gnu-gcc"


@pytest.mark.parametrize("target", ["this machine", "64-bit Arm"])
def test_compiles_without_a_warning(target, tmp_path):
    is_cross = target == "64-bit Arm" and platform.machine() != "aarch64"
    compiler = require(Path(shutil.which(ARM) or f"/usr/bin/{ARM}")) if is_cross else "cc"
    flags = [*COMPILE_FLAGS, "-Wall", "-Wextra", "-Werror", "-fPIC", "-c"]
    command = [compiler, *flags, *NATIVE.glob("*.c")]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (run.returncode, run.stderr) == (0, "")
