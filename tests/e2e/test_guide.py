"""The guide, followed step by step with a fresh install, outside the checkout."""

import re
import shutil

import pytest
from commands import execute
from installing import install
from matrix import ci_takes
from runtimes import ROOT, RUNTIMES, require

GUIDE = ROOT / "docs" / "guide"
_BLOCK = re.compile(r"(.*?)^```(\w*)\n(.*?)^```", re.M | re.S)
_FILE = re.compile(r"(?:Save this\sas|In) `(.+?)`")


def follow(page, folder, run):
    """Saves its files, applies its changes and runs its commands. Returns all their output."""
    said = []
    for before, language, text in _BLOCK.findall((GUIDE / page).read_text()):
        names = _FILE.findall(before)
        if language == "console":
            for command, *lines in (
                e.splitlines() for e in re.split(r"^\$ ", text, flags=re.M)[1:]
            ):
                said.append(run(command))
                assert_has_lines(said[-1], lines)
        elif language == "diff":
            old, new = (
                "".join(f"{line[1:]}\n" for line in text.splitlines() if line[:1] != other)
                for other in "+-"
            )
            content = (folder / names[-1]).read_text()
            assert content.count(old) == 1
            (folder / names[-1]).write_text(content.replace(old, new))
        elif names:
            (folder / names[-1]).write_text(text)
    assert said
    return "".join(said)


def assert_has_lines(said, lines):
    """In any spacing. `...` stands for any text."""
    words = "\n".join(" ".join(line.split()) for line in said.splitlines())
    for line in lines:
        pattern = ".*".join(re.escape(" ".join(part.split())) for part in line.split("..."))
        assert re.search(rf"^{pattern}$", words, re.M), f"{line}\n{said}"


@pytest.mark.parametrize("source", ci_takes(["wheel", "git"], "wheel"))
def test_every_command_runs_as_written(tmp_path, source):
    venv, compiler = install(tmp_path, source, "demo", "pytest"), require(RUNTIMES / "dpcpp")
    (folder := tmp_path / "empty").mkdir()
    activate = f'exec 2>&1; export VIRTUAL_ENV="{venv}" PATH="{venv}/bin:$PATH"; '

    def plain(command):
        return execute("bash", "-c", activate + command, cwd=folder).stdout

    def with_compiler(command):
        """As after oneAPI's setvars.sh."""
        words = "micromamba", "run", "-p", compiler, "bash", "-c", activate + command
        return execute(*words, cwd=folder, LD_LIBRARY_PATH=compiler / "lib").stdout

    pages = {"opencl.md": plain, "python.md": plain}
    pages |= dict.fromkeys(("first-bug.md", "gpu.md", "ci.md"), with_compiler)
    assert pages.keys() == {each.name for each in GUIDE.iterdir()}
    said = {page: follow(page, folder, run) for page, run in pages.items()}
    assert "the program was given the CPU driver" in said["opencl.md"]
    (excerpt,) = re.findall(r"^```\n(error.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S)
    assert_has_lines(said["first-bug.md"], excerpt.splitlines()[1:3] + excerpt.splitlines()[4:])
    shutil.rmtree(venv)
