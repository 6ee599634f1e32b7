import functools
import itertools
import os
import subprocess

import pytest
from end_to_end import (
    APP,
    LEVEL_ZERO,
    NEWEST,
    PROGRAMS,
    RUNTIMES,
    URTRACE,
    compile_c,
    compilers_for_gpus,
    cpu_device,
    execute,
    outcome_of,
    prefix_of,
    require,
)
from filelock import FileLock

from urtrace.api.opencl.discover import find_headers
from urtrace.api.opencl.header import OpenclHeader
from urtrace.api.ur.discover import find_runtime
from urtrace.api.ur.header import Header
from urtrace.testing import api_in

# These builds keep their kernels together, so that a module of many kernels is tested too.
IN_ONE_MODULE = {("ranges", "-O3"), ("unwritten", "-O3")}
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
    """Of a release, or with "opencl " before it of the OpenCL headers that this ships."""

    @functools.cache
    def read(name):
        api, _, release = name.rpartition(" ")
        return opencl_header_of(release).api if api else api_in(header_of(release))

    return read


@pytest.fixture(scope="session")
def old_runtime(tmp_path_factory):
    """A prefix with the loader, adapter and header of tests/programs/old_api, and its clients."""
    prefix, sources = tmp_path_factory.mktemp("old"), PROGRAMS / "old_api"
    (prefix / "lib").mkdir()
    (prefix / "include").symlink_to(sources)
    loader = prefix / "lib" / "libur_loader.so.0"
    shared = ["-shared", "-fPIC", f"-I{sources}"]
    compile_c(*shared, sources / "adapter.c", "-o", prefix / "lib" / "libur_adapter_old.so")
    linkage = ["-ldl", "-Wl,-soname,libur_loader.so.0,-rpath,$ORIGIN"]
    compile_c(*shared, sources / "loader.c", *linkage, "-o", loader)
    for name in ("client", "endless"):
        linkage = [loader, f"-Wl,-rpath,{loader.parent}"]
        compile_c(sources / f"{name}.c", f"-I{sources}", *linkage, "-o", prefix / name)
    return prefix


@pytest.fixture(scope="session")
def client(old_runtime):
    return old_runtime / "client"


@pytest.fixture(scope="session")
def c_program(tmp_path_factory):
    @functools.cache
    def build(source, release=NEWEST, *extra):
        runtime = find_runtime(prefix=prefix_of(release))
        binary = tmp_path_factory.mktemp("c") / source.stem
        flags = [f"-I{runtime.header.parent}", f"-Wl,-rpath,{runtime.loader.parent}"]
        flags += ["-DPLATFORMS_OF_MANY_ADAPTERS"] * (release < "2025.3")
        flags += [runtime.loader, "-Wl,--allow-shlib-undefined", *extra]
        compile_c(source, *flags, "-o", binary)
        return binary

    return build


@pytest.fixture(scope="session")
def opencl_program(tmp_path_factory):
    @functools.cache
    def build(source, *extra):
        prefix, binary = prefix_of(NEWEST), tmp_path_factory.mktemp("cl") / source.stem
        linkage = [prefix / "lib" / "libOpenCL.so.1", "-Wl,--allow-shlib-undefined"]
        compile_c(source, *extra, f"-I{prefix}/include", *linkage, "-o", binary)
        return binary

    return build


@pytest.fixture(scope="session")
def sycl_program(builds):
    def build(source, optimisation="-O1", debugging="-g", target="spirv"):
        prefix = require(RUNTIMES / "dpcpp")
        binary = builds / f"{source.parent.name}{optimisation}{debugging}-{target}" / source.stem
        compiler = ["micromamba", "run", "-p", prefix, "icpx", "-fsycl", debugging, optimisation]
        compiler += TARGETS[target]
        if source.parent.name == "gpu":
            loader = require(LEVEL_ZERO / "lib" / "libze_loader.so.1")
            compiler += [f"-I{LEVEL_ZERO}/usr/include", f"-Wl,{loader}"]
        # A run is faster if it need not compile the other cases' kernels.
        is_split = (source.stem, optimisation) not in IN_ONE_MODULE and target != "cuda"
        compiler += ["-fsycl-device-code-split=per_kernel"] * is_split
        with FileLock(binary.with_suffix(".lock")):
            if not binary.exists():
                linkage = f"-Wl,-rpath,{prefix}/lib"
                subprocess.run(
                    [*compiler, source, linkage, "-o", binary], env=compilers_for_gpus(), check=True
                )
        return binary

    return build


@pytest.fixture(scope="session")
def mock_driver(builds):
    """Gives the variables for a program to run on the stand-in driver of Level Zero."""
    driver, newest = builds / "libze_mock.so", prefix_of(NEWEST)
    with FileLock(driver.with_suffix(".lock")):
        if not driver.exists():
            headers = [f"-I{require(LEVEL_ZERO / 'usr' / 'include')}", f"-I{newest}/include"]
            flags = ["-std=c++17", "-shared", "-fPIC", "-pthread", "-Wall", "-Werror", *headers]
            source = PROGRAMS / "level_zero" / "driver.cpp"
            subprocess.run(["c++", *flags, source, "-o", driver], check=True)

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
            execute(URTRACE, subcommand, *flags, *arguments, cwd=cwd, **variables), report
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
