"""The shim builder: runs as a program, because it loads the runtime and is noisy."""

import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import cffi
import msgspec

from urtrace.api.model import Binding
from urtrace.api.ur.binding import binding_of
from urtrace.api.ur.header import Header
from urtrace.api.ur.layout import probe_layout
from urtrace.api.ur.private_loader import copy_loader
from urtrace.api.ur.runtime import Runtime
from urtrace.shim.cache import LIBRARY, MODEL, PRIVATE_LOADER, find_compiler
from urtrace.shim.generate import generate
from urtrace.terminal.errors import ExitStatus, InputError

NATIVE = Path(__file__).with_name("native")
COMPILE_FLAGS = ["-std=gnu11", "-D_GNU_SOURCE=1", "-O2", "-fexceptions", "-fvisibility=hidden"]
COMPILE_FLAGS += ["-Wall", "-Wextra", f"-I{NATIVE}"]
# Dropping unused sections removes cffi's glue, and with it every reference to Python.
_SECTION_FLAGS = ["-g0", "-ffunction-sections", "-fdata-sections"]
_LINK_FLAGS = [
    "-Wl,--gc-sections,-z,defs,-z,nodelete,-z,now",
    *("-Xlinker", f"--version-script={NATIVE / 'exports.map'}"),
]


def build(runtime: Runtime, folder: Path, scratch: Path, others: Sequence[Binding] = ()) -> None:
    """One library serves UR and the other APIs, which so share its recorder."""
    compiler = find_compiler()
    header = Header(runtime.header, compiler)
    declared = header.declarations.functions
    layout = probe_layout(runtime.loader, declared, header.version, compiler, scratch)
    ur = binding_of(header, layout)
    api = sum((other.api for other in others), ur.api)

    private_loader = folder / PRIVATE_LOADER
    copy_loader(runtime.loader, private_loader)
    (folder / MODEL).write_bytes(msgspec.msgpack.encode(api))
    loader = runtime.loader.stat()
    facts: dict[str, int | Path] = {
        "api_version": header.version,
        "loader": runtime.loader,
        "loader_size": loader.st_size,
        "loader_mtime": int(loader.st_mtime),
        "library_folder": runtime.loader.parent,
        "private_loader": private_loader,
        "model": folder / MODEL,
        "python": Path(sys.executable),
    }
    source = generate(api, [ur, *others], facts)
    (folder / "generated.c").write_text(source)

    builder = cffi.FFI()
    builder.set_source(
        "urtrace_shim",
        source,
        sources=[str(path) for path in sorted(NATIVE.glob("*/*.c"))],
        include_dirs=[str(runtime.header.parent)],
        libraries=["dl", "pthread"],
        extra_compile_args=[*COMPILE_FLAGS, *_SECTION_FLAGS, "-fno-plt"],
        extra_link_args=_LINK_FLAGS,
    )
    built = Path(builder.compile(tmpdir=str(scratch), target=LIBRARY))
    built.chmod(0o700)
    built.replace(folder / LIBRARY)  # last, since its presence says that the folder is whole


if __name__ == "__main__":
    loader_path, header_path, target = map(Path, sys.argv[1:])
    try:
        with tempfile.TemporaryDirectory(dir=target) as scratch_folder:
            build(Runtime(loader_path, header_path), target, Path(scratch_folder))
    except InputError as error:
        print(error, flush=True)
        sys.exit(ExitStatus.BAD_INPUT)
