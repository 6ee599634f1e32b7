"""Installing urtrace as a user does: from a wheel or from git, into an environment of its own."""

import os
import shutil
import subprocess
import sys

from runtimes import CONSTRAINTS, ROOT


def must(*command):
    """pip takes the pinned versions, so that a new release elsewhere cannot fail a test."""
    pins = dict.fromkeys(("PIP_CONSTRAINT", "PIP_BUILD_CONSTRAINT"), CONSTRAINTS.as_uri())
    subprocess.run([str(word) for word in command], env=os.environ | pins, check=True)


def install(home, source, extras, *others):
    """Makes home/venv from a copy of the working tree. `source` is "wheel" or "git"."""
    tree, venv = home / "source", home / "venv"
    for name in ("urtrace", "layers", "configs"):
        shutil.copytree(ROOT / name, tree / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, tree)
    must(sys.executable, "-m", "venv", "--without-pip", venv)
    pip = sys.executable, "-m", "pip", "--quiet"
    if source == "wheel":
        must(*pip, "wheel", "--no-deps", "--wheel-dir", home, tree)
        (package,) = (f"{wheel}[{extras}]" for wheel in home.glob("*.whl"))
    else:
        git = ["git", "-C", tree, "-c", "user.name=test", "-c", "user.email=test@example.com"]
        for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
            must(*git, *words)
        package = f"urtrace[{extras}] @ git+{tree.as_uri().replace('://', '://localhost')}"
    must(*pip, "--python", venv / "bin" / "python", "install", "--no-compile", package, *others)
    shutil.rmtree(tree)
    return venv
