"""Wording for the host's own accesses."""

from urtrace.state.host.facts import ForbiddenMemory, HostAccess
from urtrace.trace.records import Actor


def host_does(access: HostAccess) -> str:
    """As in "the host reads"."""
    actor = "a library on the host" if access.seen.actor is Actor.LIBRARY else "the host"
    return f"{actor} {access.seen.use.name.lower()}"


def host_uses(access: ForbiddenMemory) -> str:
    """As in "the host reads usm#1 at offset 8"."""
    return f"{host_does(access)} {place_in(access, access.allocation, access.allocation.start)}"


def place_in(access: HostAccess, memory: object, start: int) -> str:
    """An offset, or for a watchpoint hit a range, since that does not tell which byte was used."""
    offset, size = access.seen.address - start, access.seen.size
    if size == 1:
        return f"{memory} at offset {offset:,}"
    return f"{memory} within bytes {max(offset, 0)}..{offset + size}"
