"""A build: all that decides what a program's source means, beside its text."""

from typing import NamedTuple


class TargetDevice(NamedTuple):
    """A device's properties, as the driver's queries return them."""

    version: bytes
    extensions: bytes
    features: bytes  # each a version, and a name in 64 bytes
    has_images: bytes
    address_bits: bytes


class Dialect(NamedTuple):
    """The macros and the arithmetic of the driver's compiler, under the options of one build."""

    macros: tuple[tuple[bytes, bytes | None], ...]  # each with its value, or None if undefined
    has_double_constants: bool = True
    fuses_expressions: bool = False  # it rounds `a * b + c` only once
    fuses_mad: bool = False
    saw_definitions: bool = False  # the build's own -D options have gone into these macros
    fuses_halves: bool = False  # it does so for that type too

    @property
    def fuses_only_expressions(self) -> bool:
        return self.fuses_expressions and not self.fuses_mad


class SourceBuild(NamedTuple):
    options: bytes
    target: TargetDevice
    dialect: Dialect
    spirv: bytes | None = None  # compressed, once it is compiled. Empty if that has failed.
