"""Runs urtrace's command in a fork of a process that has already imported it.

Importing takes half of a short run, and the tests make thousands. A test of how the command starts
runs the installed one instead.
"""

import functools
import gc
import importlib
import json
import os
import pkgutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from commands import URTRACE, environment, execute

PACKAGES = ("cli", "check", "layers", "reports", "run")
# Python or the C library reads these as a process starts.
READ_AT_START = ("PYTHON", "LC_", "LANG", "LD_PRELOAD", "HOME", "TZ")
TIMEOUT = 600


def execute_urtrace(*arguments, cwd, **variables):
    is_usual = threading.current_thread() is threading.main_thread() and "stdin" not in variables
    if not is_usual or any(name.startswith(READ_AT_START) for name in variables):
        return execute(URTRACE, *arguments, cwd=cwd, **variables)
    words, server = [str(word) for word in (URTRACE, *arguments)], _server()
    with tempfile.TemporaryDirectory() as folder:
        outputs = [f"{folder}/{name}" for name in ("stdout", "stderr")]
        order = words, str(cwd), environment(**variables), outputs
        print(json.dumps(order), file=server.stdin, flush=True)
        status = int(server.stdout.readline())
        texts = (Path(each).read_text(errors="backslashreplace") for each in outputs)
        return subprocess.CompletedProcess(words, status, *texts)


@functools.cache
def _server():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen([sys.executable, __file__], env=environment(), text=True, **pipes)


def _serve():
    """It returns only in a fork, with the words of that fork's command."""
    for line in sys.stdin:
        words, cwd, variables, outputs = json.loads(line)
        pipes = [os.pipe() for _ in outputs]
        if not (child := os.fork()):
            _take_place(cwd, variables, [os.open(os.devnull, os.O_RDONLY), *(w for _, w in pipes)])
            return words
        readers = []
        for (read, write), path in zip(pipes, outputs, strict=True):
            os.close(write)
            with open(path, "wb") as file:
                readers.append(subprocess.Popen(["cat"], stdin=read, stdout=file))
            os.close(read)
        for each in readers:
            each.wait(TIMEOUT)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    sys.exit()


def _take_place(cwd, variables, streams):
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
    os.closerange(len(streams), max(streams) + 1)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(variables)


if __name__ == "__main__":
    sys.path[0] = str(URTRACE.parent)
    for name in PACKAGES:
        package = importlib.import_module(f"urtrace.{name}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)
    gc.freeze()
    sys.argv = _serve()
    importlib.import_module("urtrace.cli").main()
