"""`urtrace gpus`, on the CPU's real drivers and on mock GPUs."""

import re
import sys
from array import array

import pyopencl
import pytest
from commands import C_COMPILER, execute
from msgspec import structs
from runtimes import NEWEST, PROGRAMS, opencl_driver, prefix_of

from urtrace.config.gpus import built_in_gpus, load_gpu

H100, MI250X = built_in_gpus()["h100"], built_in_gpus()["mi250x"]
# The numbers of the queries come from pyopencl, so that a wrong one of urtrace's shows.
QUERIES = vars(pyopencl.device_info)
# What a real H100 answers. The keys that are numbers are CUDA's attributes.
NVIDIA = {
    "NAME": "NVIDIA H100 80GB HBM3",
    "VENDOR": "NVIDIA Corporation",
    "VENDOR_ID": 0x10DE,
    "MAX_COMPUTE_UNITS": 132,
    "MAX_WORK_GROUP_SIZE": 1024,
    "MAX_WORK_ITEM_SIZES": [1024, 1024, 64],
    "LOCAL_MEM_SIZE": 49152,
    "MAX_CONSTANT_BUFFER_SIZE": 65536,
    "MAX_CONSTANT_ARGS": 9,
    "MAX_PARAMETER_SIZE": 32764,
    "MAX_MEM_ALLOC_SIZE": 21254373376,
    "GLOBAL_MEM_SIZE": 85017493504,
    "MEM_BASE_ADDR_ALIGN": 4096,
    "SVM_CAPABILITIES": 1,
    "EXTENSIONS": " ".join(H100.extensions),
    "WARP_SIZE_NV": 32,
} | {5: (1 << 31) - 1, 6: 65535, 7: 65535, 41: 1, 75: 9, 76: 0, 83: 1, 86: 0, 88: 0, 89: 1}


@pytest.fixture
def mock_gpus(built, tmp_path):
    """Gives the variables for a machine that has GPUs with these answers, and no CPU driver."""
    prefix = prefix_of(NEWEST)
    flags = "-shared", "-fPIC", "-Wall", "-Werror", f"-I{prefix}/include"
    driver = built("libmock.so", *C_COMPILER, *flags, PROGRAMS / "mock_gpus" / "driver.c")
    (tmp_path / "libcuda.so.1").symlink_to(driver)

    def variables(*gpus):
        for number, answers in enumerate(gpus):
            (folder := tmp_path / str(number)).mkdir()
            for key, value in answers.items():
                name = f"cuda{key}" if isinstance(key, int) else str(QUERIES[key])
                (folder / name).write_bytes(encoded(value))
        return {
            "MOCK_GPUS": tmp_path,
            "OCL_ICD_FILENAMES": driver,
            "OCL_ICD_VENDORS": driver,
            "LD_LIBRARY_PATH": f"{tmp_path}:{prefix}/lib",
        }

    return variables


def encoded(value):
    if isinstance(value, str):
        return value.encode(errors="surrogateescape") + b"\0"
    return array("Q", value if isinstance(value, list) else [value]).tobytes()


@pytest.fixture
def loaded(tmp_path):
    """The GPU in the file that a command has printed, which is saved as mine.yaml."""

    def load(outcome):
        assert (outcome.status, outcome.stderr) == (0, "")
        (tmp_path / "mine.yaml").write_text(outcome.stdout)
        return load_gpu("mine.yaml", tmp_path)

    return load


def complaint(outcome):
    assert (outcome.status, outcome.stdout, outcome.stderr.count("\n")) == (2, "", 1)
    return outcome.stderr


@pytest.mark.parametrize(
    ("driver", "left_out"), [("intel", "argument_bytes: over 3840"), ("pocl", "features: fp16")]
)
def test_the_list_says_what_the_cpu_leaves_out(urtrace, driver, left_out):
    outcome = urtrace("gpus", **opencl_driver(driver))
    table, missing, _ = outcome.stdout.split("\n\n")
    assert outcome.status == 0
    assert re.search(r"^uhd-620 +256 +64.0KiB +2048B +4.0GiB +8 16 32 +yes +Intel", table, re.M)
    for part in (table, missing):
        assert [line.split()[0] for line in part.splitlines()[1:]] == [*built_in_gpus()]
    assert re.search(rf"^h100 .*{left_out}", missing, re.M)
    assert outcome.stdout.count("Matrix engines, ESIMD and sub-devices are never played") == 1


@pytest.mark.parametrize(("fault", "cause"), [("", "lists no CPU"), ("crash", "a driver crashed")])
def test_the_list_needs_no_cpu_driver(urtrace, mock_gpus, fault, cause):
    outcome = urtrace("gpus", **mock_gpus(NVIDIA), MOCK_FAULT=fault)
    assert outcome.status == 0
    assert H100.name in outcome.stdout
    assert re.search(f"cannot tell what is left out .*{cause}", outcome.stdout)


def test_one_gpu_is_shown_as_a_file(urtrace, loaded):
    shown = urtrace("gpus", "h100", **opencl_driver("pocl"))
    assert loaded(shown) == H100
    assert "#   features: fp16\n" in shown.stdout
    assert loaded(urtrace("gpus", "mine.yaml", **opencl_driver("pocl"))) == H100


def test_an_nvidia_gpu_is_described_with_what_cuda_tells(urtrace, mock_gpus, loaded):
    gpu = loaded(urtrace("gpus", "--describe", **mock_gpus(NVIDIA)))
    assert "CUDA" in gpu.source
    assert gpu == structs.replace(H100, source=gpu.source, images=None, language_features=())


def test_without_cuda_only_opencl_is_described(urtrace, mock_gpus, loaded, tmp_path):
    variables = mock_gpus(NVIDIA)
    (tmp_path / "libcuda.so.1").unlink()
    (tmp_path / "libcuda.so.1").write_text("not a library")
    gpu = loaded(urtrace("gpus", "--describe", **variables))
    assert (gpu.usm, gpu.limits.work_groups, gpu.features) == ({}, None, ("fp64", "atomic64"))
    assert "CUDA" not in gpu.source


def test_an_amd_gpu_is_described_with_what_sycl_has(urtrace, mock_gpus, loaded):
    answers = {key: value for key, value in NVIDIA.items() if key != "WARP_SIZE_NV"} | {
        "NAME": "gfx90a:sramecc+:xnack-",
        "BOARD_NAME_AMD": MI250X.name,
        "VENDOR_ID": 0x1002,
        "PCIE_ID_AMD": 0x7408,
        "MAX_WORK_GROUP_SIZE": 256,
        "MAX_WORK_GROUP_SIZE_AMD": 1024,
        "MAX_PARAMETER_SIZE": 1024,
        "WAVEFRONT_WIDTH_AMD": 64,
    }
    gpu = loaded(urtrace("gpus", "--describe", **mock_gpus(answers)))
    for key in ("name", "device_id", "usm", "sub_group_sizes"):
        assert getattr(gpu, key) == getattr(MI250X, key)
    for key in ("work_group_size", "argument_bytes", "work_groups"):
        assert getattr(gpu.limits, key) == getattr(MI250X.limits, key)


def test_different_gpus_need_a_choice(urtrace, mock_gpus, loaded):
    variables = mock_gpus(NVIDIA, NVIDIA | {"NAME": "Old\x1b[2J", 75: 5, 76: 2, 89: 0})
    choices = rf"--device 0 for {H100.name}; --device 1 for Old\x1b[2J."
    assert choices in complaint(urtrace("gpus", "--describe", **variables))
    assert choices in complaint(urtrace("gpus", "--describe", "--device", "2", **variables))
    old = loaded(urtrace("gpus", "--describe", "--device", "1", **variables))
    assert (old.name, old.features) == ("Old\x1b[2J", ("fp64", "atomic64"))
    assert old.usm["host"] == ("access", "concurrent_access")
    assert old.usm["shared"] == ("access", "atomics")


def test_equal_gpus_need_none(urtrace, mock_gpus, loaded):
    assert loaded(urtrace("gpus", "--describe", **mock_gpus(NVIDIA, NVIDIA))).name == H100.name


def test_a_name_stays_text(urtrace, mock_gpus, loaded):
    variables = mock_gpus(NVIDIA | {"NAME": "[red]é\udcff\x1b[2J\nvendor: x"})
    outcome = urtrace("gpus", "--describe", **variables)
    assert "\x1b" not in outcome.stdout
    assert loaded(outcome).name == "[red]é\ufffd\x1b[2J\nvendor: x"


@pytest.mark.parametrize(
    ("fault", "gpus", "said"),
    [
        ("", [], "OpenCL lists no GPU on this machine. Install"),
        ("crash", [NVIDIA], "a driver crashed (Segmentation fault)"),
        ("exit", [NVIDIA], "with status 3 when libOpenCL.so.1 was asked for its devices, after it"),
        ("", [NVIDIA | {"LOCAL_MEM_SIZE": 0}], "no usable value for limits.local_memory."),
    ],
)
def test_what_cannot_be_described_is_an_error(urtrace, mock_gpus, fault, gpus, said):
    assert said in complaint(urtrace("gpus", "--describe", **mock_gpus(*gpus), MOCK_FAULT=fault))


def test_a_crash_after_the_answers_does_no_harm(urtrace, mock_gpus, loaded):
    outcome = urtrace("gpus", "--describe", **mock_gpus(NVIDIA), MOCK_FAULT="crash-at-exit")
    assert loaded(outcome).limits == H100.limits


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["a770"], "Did you mean arc-a770?"),
        (["--describe", "h100"], "--describe takes no name"),
        (["--device", "0"], "Add --describe"),
    ],
)
def test_bad_usage(urtrace, words, said):
    assert said in complaint(urtrace("gpus", *words))


@pytest.mark.parametrize("driver", ["intel", "pocl"])
def test_a_described_gpu_is_played(urtrace, mock_gpus, loaded, driver):
    loaded(urtrace("gpus", "--describe", **mock_gpus(NVIDIA | {"NAME": "Mine: #1"})))
    describe = sys.executable, "-m", "urtrace", "gpus", "--describe"
    outcome = urtrace("run", "--gpu", "mine.yaml", "--", *describe, **opencl_driver(driver))
    assert outcome.status == 0
    assert 'name: "Mine: #1"\n' in outcome.stdout
    assert "local_memory: 49152\n" in outcome.stdout


def test_other_commands_do_not_load_it():
    script = "import sys, urtrace.cli.run; print(*sys.modules)"
    modules = execute(sys.executable, "-c", script).stdout.split()
    assert "urtrace.api.opencl.support" in modules
    assert not {"urtrace.api.opencl.machine", "urtrace.config.gpu_text"} & set(modules)
