"""Host facts: what is wrong with an access that the host's own code has made."""

from urtrace.state.facts import Probed, Side
from urtrace.state.model import Allocation, Command, Mapping
from urtrace.trace.location import Location
from urtrace.trace.records import Trapped


class HostAccess(Probed):
    location: Location
    seen: Trapped


class HostRace(HostAccess):
    """The host has touched bytes that a command uses, without waiting for it."""

    earlier: Side
    is_pending: bool  # False if it is complete, but wrote a buffer that has not been read back


class ForbiddenMemory(HostAccess):
    """The host has touched device, unmapped or freed USM, or has passed USM to `free`."""

    allocation: Allocation


class StaleView(HostAccess):
    """The host has touched the memory of a mapping after its unmap."""

    unmap: Command
    mapping: Mapping


class SharedWithKernel(HostAccess):
    """The host has touched a shared allocation, which the played GPU gives whole to a kernel."""

    allocation: Allocation
    command: Command
