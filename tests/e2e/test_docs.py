"""The commands, examples and keys in the pages on CI, configuration and reports are right."""

import os
import re
import shutil
import sys
from pathlib import Path

from commands import execute
from runtimes import NEWEST, ROOT, prefix_of, require

from urtrace.config.log_filter import LogFilter
from urtrace.config.profiles import load_config
from urtrace.config.settings import ConfigFile, DeepChecks, Limits
from urtrace.config.suppression import Suppression

DOCS = ROOT / "docs"
_FILE = re.compile(r"^Save this as `(.+?)`.*?^```\w+\n(.*?)^```", re.M | re.S)
_END = "--- the command has ended"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S)


def test_commands_run_as_written(tmp_path):
    """Each line below a command must be in its output. `...` stands for any text."""
    prefix = prefix_of(NEWEST)
    require(Path(shutil.which("cmake") or "/usr/bin/cmake"))
    for name, content in _FILE.findall((DOCS / "ci.md").read_text()):
        (tmp_path / name).write_text(content)
    session = "".join(blocks("ci.md", "console"))
    steps = [step.splitlines() for step in re.split(r"^\$ ", session, flags=re.M)[1:]]
    script = "exec 2>&1\n" + "".join(f"{command}\necho {_END}\n" for command, *_ in steps)
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    output = execute("bash", "-c", script, cwd=tmp_path, VIRTUAL_ENV=prefix, PATH=path).stdout
    assert len(steps) > 10
    for (command, *lines), said in zip(steps, output.split(_END)[:-1], strict=True):
        for line in lines:
            pattern = ".*".join(re.escape(part.strip()) for part in line.split("..."))
            assert re.search(rf"^\s*{pattern}$", said, re.M), f"{command}\n{said}"


def test_examples_load_and_every_key_is_explained(tmp_path):
    for example in blocks("configuration.md", "yaml"):
        (tmp_path / "urtrace.yaml").write_text(example)
        assert any(load_config(tmp_path / "urtrace.yaml").suppressions.values())
    explained = set(re.findall(r"`(?:limits\.)?(\w+)`", (DOCS / "configuration.md").read_text()))
    shapes = (ConfigFile, DeepChecks, Limits, LogFilter, Suppression)
    assert {key for shape in shapes for key in shape.__struct_fields__} - explained == {"limits"}


def test_every_json_field_is_explained(urtrace, client):
    report = urtrace("run", "--", client, "freed-pointer").report
    (finding,) = report["findings"]
    fields = {*report, *finding, *finding["related"][0], *finding["stack"][0]}
    assert fields <= set(re.findall(r"`(\w+)`", (DOCS / "reports.md").read_text()))
