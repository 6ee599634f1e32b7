"""The C of the shim, both the written and the generated."""

import platform
import shutil
import subprocess
from pathlib import Path

import pytest
from end_to_end import NEWEST, RELEASES, execute, prefix_of, require

from urtrace.api.opencl.binding import opencl_binding
from urtrace.api.opencl.discover import find_headers
from urtrace.api.ur.binding import binding_of
from urtrace.api.ur.discover import find_runtime
from urtrace.shim.build import COMPILE_FLAGS, NATIVE
from urtrace.shim.generate import generate
from urtrace.testing import api_in

ARM = "aarch64-linux-gnu-gcc"


@pytest.mark.parametrize("target", ["this machine", "64-bit Arm"])
def test_compiles_without_a_warning(target, tmp_path):
    is_cross = target == "64-bit Arm" and platform.machine() != "aarch64"
    compiler = require(Path(shutil.which(ARM) or f"/usr/bin/{ARM}")) if is_cross else "cc"
    flags = [*COMPILE_FLAGS, "-Werror", "-fPIC", "-c", f"-I{prefix_of(NEWEST) / 'include'}"]
    command = [compiler, *flags, *NATIVE.glob("*/*.c")]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (run.returncode, run.stderr) == (0, "")


@pytest.mark.parametrize("release", RELEASES)
def test_generated_code_compiles_without_a_warning(header_of, opencl_header_of, release):
    header = header_of(release)
    binding = binding_of(header, {"getter": {f.name: 0 for f in api_in(header).functions}})
    opencl = opencl_binding(opencl_header_of(release))
    source = generate(binding.api + opencl.api, [binding, opencl], {"api_version": header.version})
    folder = find_runtime(prefix=prefix_of(release)).header.parent
    flags = [
        *COMPILE_FLAGS,
        f"-I{folder}",
        f"-I{find_headers(folder)}",
        "-Werror",
        "-fsyntax-only",
        "-x",
        "c",
        "-",
    ]
    run = execute("cc", *flags, stdin=source)
    assert (run.returncode, run.stderr) == (0, "")
