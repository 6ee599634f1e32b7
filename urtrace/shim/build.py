"""The shim builder: runs as a program of its own, because it loads the runtime, which may print."""

import ctypes
import os
import pickle
import subprocess
import sys
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import msgspec

from urtrace.api.registry import APIS
from urtrace.api.support import LIBRARY, BackendOnlyError, ShimBuild
from urtrace.shim.cache import MODEL
from urtrace.shim.compiler import find_compiler
from urtrace.shim.generate import NATIVE, generate
from urtrace.shim.protocol_header import protocol_header
from urtrace.shim.sources import Sources, leave_out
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
    compiler, paths = find_compiler(), sorted(NATIVE.glob("*/*.c"))
    includes = {name: [f"-I{each.include}"] * bool(each.include) for name, each in sources.items()}

    def compile_file(path: Path, *flags: str) -> Path:
        """The command does not name `folder`, so that ccache can reuse objects in other shims."""
        target = scratch / f"{path.parent.name}_{path.stem}.o"
        command = [*compiler, *COMPILE_FLAGS, *_CODE_FLAGS, *flags, "-iquote.", "-c"]
        subprocess.run([*command, path, "-o", target], cwd=folder, check=True)
        return target

    def compile_wrappers() -> Path:
        """It reads the APIs' headers first, while other threads compile what needs none of them."""
        _generate(sources, ShimBuild(compiler, folder, scratch))
        own = (path for path in paths if path.parent.name in sources)
        api_jobs.extend(pool.submit(compile_file, p, *includes[p.parent.name]) for p in own)
        api_jobs.append(pool.submit(compile_file, Path("build.c")))
        # -O2 would only double the time that this takes. One API's folder of headers may hold
        # another copy of a later API's, so the folders are searched in reverse order.
        folders = (flag for each in reversed(includes.values()) for flag in each)
        return compile_file(Path("generated.c"), "-O1", *folders)

    (folder / "protocol.h").write_text(protocol_header())
    api_jobs: list[Future[Path]] = []
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        wrappers = pool.submit(compile_wrappers)
        shared = pool.map(compile_file, (path for path in paths if path.parent.name not in APIS))
        objects = [wrappers.result(), *shared, *(job.result() for job in api_jobs)]
    built = scratch / LIBRARY
    subprocess.run([*compiler, *objects, _unwinder(), *_LINK_FLAGS, "-o", built], check=True)
    built.chmod(0o700)
    built.replace(folder / LIBRARY)  # last, since its presence says that the folder is whole


def _generate(sources: Sources, build: ShimBuild) -> None:
    """An API that turns out to be traceable only through its backend is removed from `sources`."""
    facts: dict[str, int | Path] = {"model": build.folder / MODEL, "python": Path(sys.executable)}
    bindings = []
    for name, found in [*sources.items()]:
        try:
            binding, own_facts = APIS[name].bind(found, build)
        except BackendOnlyError as error:
            if APIS[name].backend not in sources:
                raise
            leave_out(build.folder, name, error)
            del sources[name]
            continue
        bindings.append(binding)
        facts |= own_facts
    api = sum((other.api for other in bindings[1:]), bindings[0].api)
    (build.folder / MODEL).write_bytes(msgspec.msgpack.encode(api))
    for name, text in generate(api, bindings, facts).items():
        (build.folder / name).write_text(text)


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
