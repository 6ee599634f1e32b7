"""The shim builder: runs as a program, because it loads the runtime and is noisy."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import cffi
import msgspec

from urtrace.api.model import OPENCL, UR, Binding
from urtrace.api.opencl.binding import opencl_binding
from urtrace.api.opencl.header import OpenclHeader
from urtrace.api.pieces.binding import pieces_binding
from urtrace.api.ur.binding import binding_of
from urtrace.api.ur.header import Header
from urtrace.api.ur.layout import probe_layout
from urtrace.api.ur.private_loader import copy_loader
from urtrace.api.ur.runtime import Runtime
from urtrace.shim.cache import LIBRARY, MODEL, PRIVATE_LOADER, find_compiler
from urtrace.shim.generate import generate
from urtrace.shim.sources import Sources
from urtrace.terminal.errors import ExitStatus, InputError

NATIVE = Path(__file__).with_name("native")
COMPILE_FLAGS = ["-std=gnu11", "-D_GNU_SOURCE=1", "-O2", "-fexceptions", "-fvisibility=hidden"]
COMPILE_FLAGS += ["-Wall", "-Wextra", f"-I{NATIVE}"]
# Dropping unused sections removes cffi's glue, and with it every reference to Python.
_CODE_FLAGS = ["-g0", "-ffunction-sections", "-fdata-sections", "-fPIC", "-fno-plt", "-fwrapv"]
_LINK_FLAGS = [
    "-Wl,--gc-sections,-z,defs,-z,nodelete,-z,now,-Bsymbolic",
    f"-Wl,-soname,{LIBRARY}",  # by which urtrace.h finds it
    *("-Xlinker", f"--version-script={NATIVE / 'exports.map'}"),
]


def build(sources: Sources, folder: Path, scratch: Path, others: Sequence[Binding] = ()) -> None:
    """One library serves every API, so that they share its recorder."""
    compiler, (runtime, opencl_headers) = find_compiler(), sources
    facts: dict[str, int | Path] = {"model": folder / MODEL, "python": Path(sys.executable)}
    bindings: list[Binding] = []
    if runtime:
        header = Header(runtime.header, compiler)
        declared = header.declarations.functions
        layout = probe_layout(runtime.loader, declared, header.version, compiler, scratch)
        bindings.append(binding_of(header, layout))
        copy_loader(runtime.loader, folder / PRIVATE_LOADER)
        facts |= {"api_version": header.version, **_facts_of(runtime, folder)}
    if opencl_headers:
        bindings.append(opencl_binding(OpenclHeader(opencl_headers, compiler)))
    bindings += [pieces_binding(), *others]
    api = sum((other.api for other in bindings[1:]), bindings[0].api)
    (folder / MODEL).write_bytes(msgspec.msgpack.encode(api))
    source = generate(api, bindings, facts)
    (folder / "generated.c").write_text(source)

    absent = {UR, OPENCL} - {function.api for function in api.functions}
    written = [path for path in sorted(NATIVE.glob("*/*.c")) if path.parent.name not in absent]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        objects = list(pool.map(partial(_compile, compiler, opencl_headers, scratch), written))
    folders = opencl_headers, runtime and runtime.header.parent
    builder = cffi.FFI()
    builder.set_source(
        "urtrace_shim",
        source,
        extra_objects=objects,
        include_dirs=[str(each) for each in folders if each],
        libraries=["dl", "pthread"],
        # The wrappers are many and thin, and more would only double the time that this takes.
        extra_compile_args=[*COMPILE_FLAGS, *_CODE_FLAGS, "-O1"],
        extra_link_args=_LINK_FLAGS,
    )
    built = Path(builder.compile(tmpdir=str(scratch), target=LIBRARY))
    built.chmod(0o700)
    built.replace(folder / LIBRARY)  # last, since its presence says that the folder is whole


def _compile(compiler: list[str], opencl_headers: Path | None, scratch: Path, path: Path) -> str:
    target = str(scratch / f"{path.parent.name}_{path.stem}.o")
    headers = [f"-I{opencl_headers}"] * (path.parent.name == OPENCL)
    flags = [*COMPILE_FLAGS, *_CODE_FLAGS, *headers]
    subprocess.run([*compiler, *flags, "-c", path, "-o", target], check=True)
    return target


def _facts_of(runtime: Runtime, folder: Path) -> dict[str, int | Path]:
    loader = runtime.loader.stat()
    return {
        "loader": runtime.loader,
        "loader_size": loader.st_size,
        "loader_mtime": int(loader.st_mtime),
        "library_folder": runtime.loader.parent,
        "private_loader": folder / PRIVATE_LOADER,
    }


if __name__ == "__main__":
    target, loader_path, header_path, opencl_folder = sys.argv[1:]  # empty where there is none
    given = Sources(
        Runtime(Path(loader_path), Path(header_path)) if loader_path else None,
        Path(opencl_folder) if opencl_folder else None,
    )
    try:
        with tempfile.TemporaryDirectory(dir=target) as scratch_folder:
            build(given, Path(target), Path(scratch_folder))
    except InputError as error:
        print(error, flush=True)
        sys.exit(ExitStatus.BAD_INPUT)
