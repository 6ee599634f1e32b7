"""Locations: the places in a run at which a finding can point."""

from typing import ClassVar

from msgspec import Struct, structs

from urtrace.kernels.ir import Lines
from urtrace.kernels.symbols import KernelSymbols


class Frame(Struct, frozen=True, array_like=True):
    function: str | None
    file: str | None
    line: int | None
    library: str | None  # None in Python
    # Where there is no line, these identify the code to anyone with the debug information.
    offset: int | None = None
    build_id: str | None = None

    def as_data(self) -> dict[str, object]:
        """For JSON, which has the last two fields only with an offset."""
        fields = structs.asdict(self)
        if self.offset is None:
            del fields["offset"], fields["build_id"]
        return fields


class Location(Struct, gc=False, eq=False):
    """A call or a source line. A line has the number of the call that it belongs to or follows."""

    kind: ClassVar[str]
    number: int
    thread: int
    stack: int  # the host's. Fingerprints and suppressions go by it.

    @property
    def name(self) -> str:
        """What happens there. A report gives it as the `function`."""
        raise NotImplementedError

    @property
    def kernel(self) -> bytes | None:
        """The name of the kernel that is launched there."""
        return None

    @property
    def inner_frames(self) -> tuple[Frame, ...]:
        """The frames that are shown above the host's stack, such as a kernel's own."""
        return ()


class KernelLine(Location):
    """A line of a kernel, which has the number, the stack and the name of its launch."""

    kind = "kernel"
    launch: Location
    lines: Lines
    symbols: KernelSymbols

    @property
    def name(self) -> str:
        return self.launch.name

    @property
    def kernel(self) -> bytes | None:
        return self.launch.kernel

    @property
    def inner_frames(self) -> tuple[Frame, ...]:
        return tuple(Frame(each.function or None, each.file, each.line, "") for each in self.lines)


class HostLine(Location):
    """A line of the host that makes no call."""

    kind = "host"
    action: str  # such as "host read"

    @property
    def name(self) -> str:
        return self.action
