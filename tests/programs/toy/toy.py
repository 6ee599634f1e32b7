"""urtrace's command line, with the toy API in its shim. `build CACHE` builds that shim."""

import re
import sys
import tempfile
from pathlib import Path

from urtrace.api import overlay
from urtrace.api.model import Api, Binding, Enumerator, Field, Function, Kind, Shape, Type
from urtrace.cli import main
from urtrace.run.replies import REPLIERS
from urtrace.shim.build import build
from urtrace.shim.cache import shim_path
from urtrace.shim.sources import find_sources

HERE = Path(__file__).absolute().parent
TYPES = {
    "toy_result": Type(Kind.ENUM, 4, enumerators={0: Enumerator("OK"), 7: Enumerator("BAD")}),
    "toy_queue": Type(Kind.HANDLE, 8, api="toy"),
    "toy_event": Type(Kind.HANDLE, 8, api="toy"),
}


def field(declaration):
    *_, type, name = declaration.replace("*", "").split()
    if type in TYPES and "*" in declaration:
        return Field(name, type, Shape.POINTER, output=True)
    return Field(name, "void *" if "*" in declaration else type)


def binding():
    declared = re.findall(r"(toy[A-Z]\w+)\((.*)\);", (HERE / "toy.h").read_text())
    parameters = {name: each.split(", ") for name, each in declared}
    functions = tuple(
        Function(name, tuple(map(field, each)), api="toy", result="toy_result")
        for name, each in parameters.items()
    )
    sources = (
        (HERE / name).read_text().replace("#pragma once", "") for name in ("toy.h", "driver.c")
    )
    return Binding(Api((1, 0), functions, TYPES), parameters, *sources)


def before(check, question):
    call = check.checker.open_call(question.thread)
    return question.data + f", says {call.api} in {call.name}".encode()


def after(check, question):
    """Larger than the log's ring."""
    state = "inside" if check.checker.open_call(question.thread) else "after"
    return (question.data + f", and {state} it".encode()).ljust(5 << 20, b".")


overlay.FOLDERS["toy"] = HERE
REPLIERS.update({b"before": before, b"after": after})
if sys.argv[1] == "build":
    sources = find_sources(prefix=Path(sys.prefix))
    folder = shim_path(sources, Path(sys.argv[2])).parent
    folder.mkdir(mode=0o700, parents=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        build(sources, folder, Path(scratch), [binding()])
else:
    main()
