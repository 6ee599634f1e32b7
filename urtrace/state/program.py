"""Programs: the code that one was made of, and what has been read from it."""

from collections.abc import Iterator
from typing import NamedTuple

import zstandard
from msgspec import Struct

from urtrace.effects.kinds import CodeForm
from urtrace.kernels.binaries.ze_info import KernelMetadata
from urtrace.kernels.ir import SOURCE_FILE, Lines
from urtrace.kernels.kernel import ArgumentLayout, Kernel
from urtrace.kernels.source.build import SourceBuild


class GivenCode(NamedTuple):
    """What a program was made of."""

    data: bytes  # compressed, since libraries hold thousands for as long as they run
    form: CodeForm
    build: SourceBuild | None = None


class Program(Struct, eq=False, weakref=True):
    modules: dict[GivenCode, dict[int, bytes]]  # each with its specialization constants, by id
    constants: dict[int, bytes] = {}  # those that its next build will get
    options: bytes = b""  # with which it was compiled
    devices: frozenset[int] = frozenset()  # for which its source was built
    # If its builds differ by device: the variant for each. All variants share this table.
    by_device: "dict[int, Program]" = {}
    kernels: dict[bytes, dict[ArgumentLayout, Kernel | None]] = {}
    metadata: dict[bytes, KernelMetadata | None] = {}  # of kernels with no code

    def sources(self) -> Iterator[bytes]:
        return (zstandard.decompress(each.data) for each in self.modules if each.form == "source")

    def text_at(self, lines: Lines) -> str:
        """The text of the innermost line, if it is in the source strings of the program."""
        if not lines or lines[0].file != SOURCE_FILE:
            return ""
        function, _, number = lines[0]
        text = next((each for each in self.sources() if function.encode() in each), b"")
        return b"".join(text.splitlines()[number - 1 : number]).decode(errors="replace")

    def on(self, device: int) -> "Program":
        """Its variant for a device. One that no build named, such as a sub-device, has no code."""
        if not self.by_device:
            return self
        if device not in self.by_device:
            unread = (code._replace(build=None) for code in self.modules if code.form == "source")
            variant = self.by_device[device] = Program({code: {} for code in unread})
            variant.by_device = self.by_device
        return self.by_device[device]
