"""Given code: a module of a program, in the form in which the program gave it to the driver."""

from typing import Literal, NamedTuple

from urtrace.kernels.source.build import SourceBuild

CodeForm = Literal["spirv", "source", "binary"]


class GivenCode(NamedTuple):
    data: bytes  # compressed, since libraries hold thousands for as long as they run
    form: CodeForm
    build: SourceBuild | None = None
