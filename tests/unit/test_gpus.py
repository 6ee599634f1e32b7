"""GPUs' files: the built-in ones, bad ones, and what a CPU plays of them."""

import codecs
import re

import pytest
from msgspec import structs
from runtimes import ROOT

from urtrace.api.opencl.device import FEATURE_EXTENSIONS
from urtrace.config.gpu_text import fitted, gpu_text
from urtrace.config.gpus import built_in_files, built_in_gpus, load_gpu
from urtrace.device.gpu import Gpu, GpuLimits, ImageLimits
from urtrace.terminal.errors import InputError

GPUS = built_in_gpus()
H100 = GPUS["h100"]
PAGE = (ROOT / "docs" / "gpu-files.md").read_text()


@pytest.fixture
def load(tmp_path):
    def load_content(content):
        encoded = content if isinstance(content, bytes) else content.encode()
        (tmp_path / "mine.yaml").write_bytes(encoded)
        return load_gpu("mine.yaml", tmp_path)

    return load_content


@pytest.mark.parametrize("name", GPUS)
def test_a_built_in_gpu_has_a_source_and_agrees_with_itself(name, tmp_path):
    gpu = load_gpu(name.upper(), tmp_path)
    assert "github.com/" in gpu.source
    assert gpu.limits.allocation <= gpu.limits.global_memory
    assert max(gpu.limits.work_item_sizes) == gpu.limits.work_group_size
    assert ("__opencl_c_images" in gpu.language_features) == bool(gpu.images)
    assert ("__opencl_c_fp64" in gpu.language_features) == ("fp64" in gpu.features)
    listed = {each for each, names in FEATURE_EXTENSIONS.items() if names[0] in gpu.extensions}
    assert set(gpu.features) ^ listed == ({"fp16"} if gpu == H100 else set())
    is_intel = gpu.vendor_id == 0x8086
    assert any("intel" in each for each in gpu.extensions) == bool(gpu.ip_version) == is_intel


@pytest.mark.parametrize("name", GPUS)
def test_a_gpu_is_written_as_it_is_loaded(name, load):
    text = gpu_text(GPUS[name])
    assert load(text) == GPUS[name]
    assert max(map(len, text.splitlines())) <= 100


@pytest.mark.parametrize(
    "name",
    [
        *("null", "1.10", "off", "*a", "a: b # c", "'\"\\", "[red]x[/]", "显卡 ®", "😀"),
        *("a\nvendor: b", "\x1b[2J\x9b\u202e", "a\u2028b", "x" * 255, "a  b " * 50 + "c"),
        *("##[error]", "\\##[a", "a " * 50 + "::error::" * 10),
    ],
)
def test_any_name_stays_text(name, load):
    gpu = structs.replace(H100, name=name, vendor=name, source=name)
    text = gpu_text(gpu)
    assert load(text) == gpu
    assert re.fullmatch(r"[ -~\n]+", text)
    assert not re.search(r"##\[|^ *::", text, re.M)


def test_any_extension_stays_text(load):
    gpu = structs.replace(H100, extensions=("null", "a,b", "]", "#", "'", "1", "##[a]", "::b" * 21))
    text = gpu_text(gpu)
    assert load(text) == gpu
    assert not re.search(r"##\[|^ *::", text, re.M)


@pytest.mark.parametrize(("given", "kept"), [("", "unnamed"), ("é" * 200, "é" * 127)])
def test_a_real_name_is_made_to_fit(given, kept, load):
    assert load(gpu_text(fitted(structs.replace(H100, name=given)))).name == kept


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),  # by PowerShell's `>`
        lambda text: "---\n" + text.rstrip(),
    ],
)
def test_a_file_loads_as_people_save_it(saved, load):
    assert load(saved(built_in_files()["h100"].read_text())) == H100


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("local_memory", "local_memroy", "local_memroy. Did you mean local_memory?"),
        ("local_memory: 49152", "local_memory: 48K", "cannot be 48K. It takes a whole number"),
        ("work_group_size: 1024", "work_group_size: 0", "work_group_size cannot be 0"),
        ("[1024, 1024, 64]", "[1024, 64]", "work_item_sizes takes 3 values, and has 2"),
        ("sub_group_sizes: [32]", "sub_group_sizes: []", "takes 1 or more values"),
        ("buffer_alignment: 512", "buffer_alignment: 500", "must be a power of two"),
        ("[fp16,", "[fp61,", "features cannot be fp61"),
        ("  host:", "  hots:", "hots. Did you mean host?"),
        ("NVIDIA Corporation", "''", "vendor takes 1 to 255 bytes, not 0"),
        ("NVIDIA Corporation", r'"a\0"', "vendor cannot hold a null character"),
        ("  allocation", "\tallocation", "this is not YAML"),
    ],
)
def test_a_bad_line_is_named(old, new, said, load):
    text = gpu_text(H100)
    line = text.partition(old)[0].count("\n") + 1
    with pytest.raises(InputError, match=rf"mine\.yaml:{line}: .*{re.escape(said)}"):
        load(text.replace(old, new, 1))


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", "the file is empty"),
        ("name: mine\n", "has no vendor"),
        ("- h100\n", "must hold lines of the form `key: value`"),
        (b"name: \xe9\n", "Save the file as UTF-8"),
        pytest.param("#" * (2 << 20), "is over 1 MiB", id="large"),
    ],
)
def test_a_bad_file_is_refused(content, said, load):
    with pytest.raises(InputError, match=said):
        load(content)


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("a770", "no built-in GPU or file a770. Did you mean arc-a770?"),
        ("mi250", "Did you mean mi250x?"),
        ("", "with an empty name"),
        ("gone.yaml", "there is no file"),
        (".", "Is a directory"),
    ],
)
def test_an_unknown_name_is_refused(name, said, tmp_path):
    with pytest.raises(InputError, match=re.escape(said)):
        load_gpu(name, tmp_path)


def test_a_cpu_plays_only_what_it_can_run():
    limits = {"local_memory": 1024, "work_item_sizes": (512, 2048, 2048), "buffer_alignment": 1024}
    cpu = structs.replace(
        H100,
        limits=structs.replace(H100.limits, **limits, work_group_size=8192, work_groups=None),
        images=None,
        features=("fp64", "atomic64"),
        usm=H100.usm | {"host": ("access",), "system": ("access",)},
        sub_group_sizes=(8, 32),
    )
    played = H100.played_by(cpu)
    assert (played.limits.work_group_size, played.sub_group_sizes) == (1024, (32,))
    assert played.limits.work_groups == H100.limits.work_groups
    assert "system" not in played.usm
    assert dict(H100.left_out_by(cpu)) == {
        "limits.work_item_sizes": "over [512, 1024, 64]",
        "limits.local_memory": "over 1024",
        "limits.buffer_alignment": "under 1024",
        "images": "all",
        "features": "fp16",
        "usm.host": "atomics, concurrent_access",
    }
    assert [*H100.left_out_by(H100)] == []


def test_the_page_has_each_key_and_each_gpu():
    keys = {key for shape in (Gpu, GpuLimits, ImageLimits) for key in shape.__struct_fields__}
    assert keys <= set(re.findall(r"`(\w+)`", PAGE))
    for name, gpu in GPUS.items():
        limits = gpu.limits
        cells = (
            f"{limits.work_group_size:,}",
            f"{limits.local_memory >> 10} KiB",
            f"{limits.argument_bytes:,}",
            f"{limits.allocation / (1 << 30):.1f} GiB",
            ", ".join(map(str, gpu.sub_group_sizes)),
            "Yes" if "fp64" in gpu.features else "No",
            "Yes" if "atomics" in gpu.usm["host"] else "No",
            "Yes" if "concurrent_access" in gpu.usm["shared"] else "No",
        )
        assert re.search(rf"^\| `{name}` \|[^|]+\| {re.escape(' | '.join(cells))} \|$", PAGE, re.M)


def test_the_example_on_the_page_loads(load):
    (example,) = re.findall(r"^```yaml\n(.*?)^```", PAGE, re.M | re.S)
    assert load(example).limits.work_group_size == 256
