"""Programs: the code that one was made of, and what has been read from it."""

from collections.abc import Iterator

import zstandard
from msgspec import Struct

from urtrace.kernels.binaries.ze_info import KernelMetadata
from urtrace.kernels.given_code import GivenCode
from urtrace.kernels.kernel import ArgumentLayout, Kernel


class Program(Struct, eq=False, weakref=True):
    modules: dict[GivenCode, dict[int, bytes]]  # each with its specialization constants, by id
    constants: dict[int, bytes] = {}  # those that its next build will get
    options: bytes = b""  # with which it was compiled
    devices: frozenset[int] = frozenset()  # for which its source was built
    # If its builds differ by device: the variant for each. All variants share this table.
    by_device: "dict[int, Program]" = {}
    kernels: dict[bytes, dict[ArgumentLayout, Kernel | None]] = {}
    metadata: dict[bytes, KernelMetadata | None] = {}  # of kernels with no code
    # It was made of a binary. Its modules and options are those that the binary was built from.
    is_loaded: bool = False

    def sources(self) -> Iterator[bytes]:
        return (zstandard.decompress(each.data) for each in self.modules if each.form == "source")

    def on(self, device: int) -> "Program":
        """Its variant for a device. One that no build named, such as a sub-device, has no code."""
        if not self.by_device:
            return self
        if device not in self.by_device:
            unread = (code._replace(build=None) for code in self.modules if code.form == "source")
            variant = self.by_device[device] = Program({code: {} for code in unread})
            variant.by_device, variant.is_loaded = self.by_device, self.is_loaded
        return self.by_device[device]
