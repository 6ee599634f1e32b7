"""The shim builder: runs as a program of its own, because it loads the runtime, which may print."""

import ctypes
import os
import pickle
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec

from urtrace.api.registry import APIS
from urtrace.api.support import LIBRARY, ShimBuild
from urtrace.shim.cache import MODEL
from urtrace.shim.compiler import find_compiler
from urtrace.shim.generate import NATIVE, generate
from urtrace.shim.sources import Sources
from urtrace.terminal.errors import ExitStatus, InputError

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


def build(sources: Sources, folder: Path, scratch: Path) -> None:
    """One library serves every API, so that they share its recorder."""
    compiler, bindings = find_compiler(), []
    facts: dict[str, int | Path] = {"model": folder / MODEL, "python": Path(sys.executable)}
    for name, found in sources.items():
        binding, own_facts = APIS[name].bind(found, ShimBuild(compiler, folder, scratch))
        bindings.append(binding)
        facts |= own_facts
    api = sum((other.api for other in bindings[1:]), bindings[0].api)
    (folder / MODEL).write_bytes(msgspec.msgpack.encode(api))
    for name, text in generate(api, bindings, facts).items():
        (folder / name).write_text(text)

    absent = APIS.keys() - sources.keys()
    includes = {name: f"-I{found.include}" for name, found in sources.items() if found.include}
    # For the wrappers, -O2 would only double the time to build. One API's folder of headers may
    # hold another copy of a later API's, so the folders are searched in reverse order.
    flags = {folder / "generated.c": ["-O1", *reversed(includes.values())]}
    for path in sorted(NATIVE.glob("*/*.c")):
        if (name := path.parent.name) not in absent:
            flags[path] = [includes[name]] if name in includes else []

    def compile_file(path: Path) -> Path:
        """The command does not name `folder`, so that ccache can reuse objects in other shims."""
        target = scratch / f"{path.parent.name}_{path.stem}.o"
        command = [*compiler, *COMPILE_FLAGS, *_CODE_FLAGS, *flags[path], "-iquote.", "-c"]
        subprocess.run([*command, path, "-o", target], cwd=folder, check=True)
        return target

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        objects = list(pool.map(compile_file, flags))
    built = scratch / LIBRARY
    subprocess.run([*compiler, *objects, _unwinder(), *_LINK_FLAGS, "-o", built], check=True)
    built.chmod(0o700)
    built.replace(folder / LIBRARY)  # last, since its presence says that the folder is whole


def _unwinder() -> str:
    """The path of libgcc_s, which C++ exceptions need to pass the shim. Zig would use another."""
    found = (ctypes.c_char_p * 4)()  # a Dl_info, which begins with the library's path
    ctypes.CDLL(None).dladdr(ctypes.CDLL("libgcc_s.so.1")["_Unwind_Resume"], found)
    return os.fsdecode(found[0] or b"")


if __name__ == "__main__":
    target, given = sys.argv[1], pickle.load(sys.stdin.buffer)
    try:
        with tempfile.TemporaryDirectory(dir=target) as scratch_folder:
            os.environ.setdefault("ZIG_GLOBAL_CACHE_DIR", scratch_folder)  # and not in a home
            build(given, Path(target), Path(scratch_folder))
    except InputError as error:
        print(error, flush=True)
        sys.exit(ExitStatus.BAD_INPUT)
