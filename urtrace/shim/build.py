"""The shim builder: runs as a program, because it loads the runtime and is noisy."""

import ctypes
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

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
from urtrace.shim.cache import LIBRARY, MODEL, PRIVATE_LOADER
from urtrace.shim.compiler import find_compiler
from urtrace.shim.generate import generate
from urtrace.shim.sources import Sources
from urtrace.terminal.errors import ExitStatus, InputError

NATIVE = Path(__file__).with_name("native")
COMPILE_FLAGS = ["-std=gnu11", "-D_GNU_SOURCE=1", "-O2", "-fexceptions", "-fvisibility=hidden"]
COMPILE_FLAGS += ["-Wall", "-Wextra", f"-I{NATIVE}"]
# In any other model, a thread's first use of a thread-local variable calls malloc, which a signal
# handler must not. The C library has little room for this model, so keep those variables small.
_CODE_FLAGS = ["-g0", "-fPIC", "-fno-plt", "-fwrapv", "-ftls-model=initial-exec"]
_LINK_FLAGS = [
    "-Wl,--no-gc-sections,-z,defs,-z,nodelete,-z,now,-Bsymbolic",
    f"-Wl,-soname,{LIBRARY}",  # by which urtrace.h finds it
    *("-Xlinker", f"--version-script={NATIVE / 'exports.map'}"),
    *("-shared", "-ldl", "-lpthread"),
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
    (generated := folder / "generated.c").write_text(generate(api, bindings, facts))

    absent = {UR, OPENCL} - {function.api for function in api.functions}
    folders = opencl_headers, runtime and runtime.header.parent
    # The wrappers are many and thin, and more would only double the time that this takes.
    flags = {generated: ["-O1", *(f"-I{each}" for each in folders if each)]}
    for path in sorted(NATIVE.glob("*/*.c")):
        if path.parent.name not in absent:
            flags[path] = [f"-I{opencl_headers}"] * (path.parent.name == OPENCL)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        objects = list(pool.map(partial(_compile, compiler, scratch), flags, flags.values()))
    built = scratch / LIBRARY
    subprocess.run([*compiler, *objects, _unwinder(), *_LINK_FLAGS, "-o", built], check=True)
    built.chmod(0o700)
    built.replace(folder / LIBRARY)  # last, since its presence says that the folder is whole


def _compile(compiler: list[str], scratch: Path, path: Path, flags: list[str]) -> Path:
    target = scratch / f"{path.parent.name}_{path.stem}.o"
    command = [*compiler, *COMPILE_FLAGS, *_CODE_FLAGS, *flags, "-c", str(path), "-o", str(target)]
    subprocess.run(command, check=True)
    return target


def _unwinder() -> str:
    """The system's, with which exceptions pass through the shim. Zig would link in another."""
    found = (ctypes.c_char_p * 4)()  # a Dl_info, which begins with the library's path
    ctypes.CDLL(None).dladdr(ctypes.CDLL("libgcc_s.so.1")["_Unwind_Resume"], found)
    return os.fsdecode(found[0] or b"")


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
            os.environ.setdefault("ZIG_GLOBAL_CACHE_DIR", scratch_folder)  # and not in a home
            build(given, Path(target), Path(scratch_folder))
    except InputError as error:
        print(error, flush=True)
        sys.exit(ExitStatus.BAD_INPUT)
