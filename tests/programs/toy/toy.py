"""urtrace's command line, with the toy API in its shim. `build CACHE` builds that shim."""

import re
import sys
import tempfile
from pathlib import Path

from urtrace.api import overlay
from urtrace.api.model import Api, Binding, Enumerator, Field, Function, Kind, Shape, Type
from urtrace.api.registry import APIS
from urtrace.api.support import ApiSupport, RunTarget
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


class ToySupport(ApiSupport):
    name = "toy"

    def bind(self, found, build):
        header, driver = ((HERE / name).read_text() for name in ("toy.h", "driver.c"))
        declared = re.findall(r"(toy[A-Z]\w+)\((.*)\);", header)
        parameters = {name: each.split(", ") for name, each in declared}
        functions = tuple(
            Function(name, tuple(map(field, each)), api=self.name, result="toy_result")
            for name, each in parameters.items()
        )
        api = Api((1, 0), functions, TYPES)
        return Binding(api, parameters, header.replace("#pragma once", ""), driver), {}


def before(check, request):
    call = check.checker.open_call(request.thread)
    return request.data + f", says {call.api} in {call.name}".encode()


def after(check, request):
    """Larger than the log's ring."""
    state = "inside" if check.checker.open_call(request.thread) else "after"
    return (request.data + f", and {state} it".encode()).ljust(5 << 20, b".")


APIS["toy"] = ToySupport()
overlay.FOLDERS["toy"] = HERE  # which would be found by itself in urtrace/api/toy/overlay
REPLIERS.update({b"before": before, b"after": after})
if sys.argv[1] == "build":
    sources = find_sources(RunTarget(runtime=Path(sys.prefix)))
    folder = shim_path(sources, Path(sys.argv[2])).parent
    folder.mkdir(mode=0o700, parents=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        build(sources, folder, Path(scratch))
else:
    main()
