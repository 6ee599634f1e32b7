"""The fixtures that all tests share: the programs that they build, and ways to run urtrace."""

import functools
import hashlib
import itertools
import os
import subprocess

import pytest
from commands import C_COMPILER, compile_c, outcome_of
from filelock import FileLock
from preloaded import execute_urtrace
from runtimes import (
    APP,
    LEVEL_ZERO,
    NEWEST,
    PROGRAMS,
    RUNTIMES,
    compilers_for_gpus,
    cpu_device,
    prefix_of,
    require,
)

from urtrace.api.opencl.discover import find_headers
from urtrace.api.opencl.header import OpenclHeader
from urtrace.api.ur.discover import find_runtime
from urtrace.api.ur.header import Header
from urtrace.testing import api_in

# These builds keep their kernels together, so that a module of many kernels is tested too.
IN_ONE_MODULE = {("ranges", "-O3"), ("unwritten", "-O3")}
# A variable with `device_image_scope` must be in only one module.
IN_ONE_MODULE |= {("whole_programs", level) for level in ("-O0", "-O1", "-O3")}
_NVIDIA = "nvptx64-nvidia-cuda"
# Debian's ocloc predates the debug information that the compiler writes by default.
_INTEL = ["-fsycl-targets=spir64_gen", "-Xspirv-translator", "--spirv-debug-info-version=ocl-100"]
TARGETS = {
    "spirv": [],
    "compressed": ["--offload-compress"],
    "zebin": [*_INTEL, "-Xs", "-device dg2-g10 --format zebin"],
    "cpu": ["-fsycl-targets=spir64_x86_64"],
    "cuda": [
        f"-fsycl-targets={_NVIDIA}",
        "-Xsycl-target-backend",
        "--cuda-gpu-arch=sm_90",
        f"--cuda-path={RUNTIMES / 'cuda'}",
    ],
}


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="run the whole matrix, not only CI's part")


def pytest_configure(config):
    config.addinivalue_line("markers", "only_with_all: outside the part of the matrix that CI runs")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--all"):
        left_out = [item for item in items if item.get_closest_marker("only_with_all")]
        items[:] = [item for item in items if not item.get_closest_marker("only_with_all")]
        config.hook.pytest_deselected(items=left_out)


@pytest.fixture(scope="session")
def builds(tmp_path_factory, worker_id):
    """A folder that all workers share, so that what is slow to build is built once."""
    own = tmp_path_factory.getbasetemp()
    return own if worker_id == "master" else own.parent


@pytest.fixture(scope="session", autouse=True)
def shim_cache(builds):
    os.environ["URTRACE_CACHE"] = str(builds / "shims")


@pytest.fixture(scope="session")
def header_of():
    return functools.cache(
        lambda release: Header(find_runtime(prefix=prefix_of(release)).header, ["cc"])
    )


@pytest.fixture(scope="session")
def opencl_header_of():
    return functools.cache(
        lambda release: OpenclHeader(find_headers(prefix_of(release) / "include"), ["cc"])
    )


@pytest.fixture(scope="session")
def api_of(header_of, opencl_header_of):
    """Gives the model of UR for a name like "2025.3.3", and of OpenCL for "opencl 2025.3.3"."""

    @functools.cache
    def read(name):
        api, _, release = name.rpartition(" ")
        return opencl_header_of(release).api if api else api_in(header_of(release))

    return read


@pytest.fixture(scope="session")
def old_runtime(builds):
    """A prefix with the loader, adapter and header of tests/programs/old_api, and its clients."""
    prefix, sources = builds / "old", PROGRAMS / "old_api"
    loader = prefix / "lib" / "libur_loader.so.0"
    with FileLock(prefix.with_suffix(".lock")):
        if not prefix.exists():
            loader.parent.mkdir(parents=True)
            (prefix / "include").symlink_to(sources)
            shared = ["-shared", "-fPIC", f"-I{sources}"]
            compile_c(*shared, sources / "adapter.c", "-o", loader.parent / "libur_adapter_old.so")
            linkage = ["-ldl", "-Wl,-soname,libur_loader.so.0,-rpath,$ORIGIN"]
            compile_c(*shared, sources / "loader.c", *linkage, "-o", loader)
            for name in ("client", "endless"):
                linkage = [loader, f"-Wl,-rpath,{loader.parent}"]
                compile_c(sources / f"{name}.c", f"-I{sources}", *linkage, "-o", prefix / name)
    return prefix


@pytest.fixture(scope="session")
def client(old_runtime):
    """A program on the old runtime, which needs no device. Its arguments say what it does."""
    return old_runtime / "client"


@pytest.fixture(scope="session")
def built(builds):
    """Runs a compiler's command, once for all workers, and gives the path of its output."""

    def build(name, *command, env=None):
        words = [str(word) for word in command]
        folder = builds / "programs" / hashlib.sha256(repr(words).encode()).hexdigest()[:12]
        with FileLock(folder / "lock"):
            if not (folder / name).exists():
                subprocess.run([*words, "-o", folder / name], env=env, check=True)
        return folder / name

    return build


@pytest.fixture(scope="session")
def c_program(built):
    def build(source, release=NEWEST, *extra):
        runtime = find_runtime(prefix=prefix_of(release))
        flags = [f"-I{runtime.header.parent}", f"-Wl,-rpath,{runtime.loader.parent}"]
        flags += ["-DPLATFORMS_OF_MANY_ADAPTERS"] * (release < "2025.3")
        flags += [runtime.loader, "-Wl,--allow-shlib-undefined", *extra]
        return built(source.stem, *C_COMPILER, source, *flags)

    return build


@pytest.fixture(scope="session")
def opencl_program(built):
    def build(source, *extra):
        prefix = prefix_of(NEWEST)
        linkage = [prefix / "lib" / "libOpenCL.so.1", "-Wl,--allow-shlib-undefined"]
        return built(source.stem, *C_COMPILER, source, *extra, f"-I{prefix}/include", *linkage)

    return build


@pytest.fixture(scope="session")
def sycl_program(built):
    def build(source, optimisation="-O1", debugging="-g", target="spirv"):
        prefix = require(RUNTIMES / "dpcpp")
        compiler = ["micromamba", "run", "-p", prefix, "icpx", "-fsycl", debugging, optimisation]
        compiler += TARGETS[target]
        if source.parent.name == "gpu":
            loader = require(LEVEL_ZERO / "lib" / "libze_loader.so.1")
            compiler += [f"-I{LEVEL_ZERO}/usr/include", f"-Wl,{loader}"]
        # A run is faster if it need not compile the other cases' kernels.
        is_split = (source.stem, optimisation) not in IN_ONE_MODULE and target != "cuda"
        compiler += ["-fsycl-device-code-split=per_kernel"] * is_split
        linkage = f"-Wl,-rpath,{prefix}/lib"
        return built(source.stem, *compiler, source, linkage, env=compilers_for_gpus())

    return build


@pytest.fixture(scope="session")
def newest_sycl_program(built):
    """Builds for the newest runtime, which has no compiler here, with that runtime's headers.

    The program has no search path, so LD_LIBRARY_PATH chooses its libsycl.
    """

    def build(source):
        prefix = prefix_of(NEWEST)
        converter = built("images.o", *C_COMPILER, "-c", PROGRAMS / "jobs" / "newer_images.c")
        compiler = ["micromamba", "run", "-p", require(RUNTIMES / "dpcpp"), "icpx", "-fsycl"]
        compiler += ["-g", "-O1", "-w", "-fsycl-device-code-split=per_kernel", "-nolibsycl"]
        compiler += [f"-I{prefix}/include", f"-I{prefix}/include/sycl/stl_wrappers"]
        linkage = [converter, "-Wl,--wrap=__sycl_register_lib,--wrap=__sycl_unregister_lib"]
        return built(source.stem, *compiler, source, *linkage, prefix / "lib" / "libsycl.so.9")

    return build


@pytest.fixture(scope="session")
def mock_driver(built):
    """Gives the variables for a program to run on the mock driver of Level Zero."""
    newest = prefix_of(NEWEST)
    headers = [f"-I{require(LEVEL_ZERO / 'usr' / 'include')}", f"-I{newest}/include"]
    flags = ["-std=c++17", "-shared", "-fPIC", "-pthread", "-Wall", "-Werror", *headers]
    driver = built("libze_mock.so", "c++", *flags, PROGRAMS / "level_zero" / "driver.cpp")

    def variables(prefix, adapter, is_late=False):
        return {
            "LD_LIBRARY_PATH": f"{prefix}/lib:{newest}/lib:{LEVEL_ZERO}/lib",
            "ONEAPI_DEVICE_SELECTOR": "level_zero:gpu",
            "ZE_ENABLE_ALT_DRIVERS": driver,
            "MOCK_OPENCL": newest / "lib" / "libintelocl.so",
            "MOCK_DEVICES": 3,
            "MOCK_IS_NEW": int(adapter == "v2"),
            "MOCK_IS_LATE": int(is_late),
        }

    return variables


@pytest.fixture
def urtrace(tmp_path):
    """Runs a subcommand in the test's folder, and reads its report."""
    numbers = itertools.count()

    def invoke(subcommand, *arguments, cwd=tmp_path, **variables):
        report = tmp_path / f"report{next(numbers)}.json"
        flags = ["--report", report] if subcommand in ("run", "check") else []
        return outcome_of(
            execute_urtrace(subcommand, *flags, *arguments, cwd=cwd, **variables), report
        )

    return invoke


@pytest.fixture(scope="session")
def device():
    """The variables that give a program the newest runtime and its CPU device."""
    return cpu_device(prefix_of(NEWEST))


@pytest.fixture(scope="session")
def app(c_program):
    return c_program(APP)


@pytest.fixture
def run(urtrace, device):
    """`urtrace run`, on the real runtime."""
    return lambda *arguments, **variables: urtrace("run", *arguments, **device | variables)
