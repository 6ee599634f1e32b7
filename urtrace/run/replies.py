"""Replies: the checker's answer to each topic of request. trace/protocol.py has their forms."""

from collections.abc import Callable, Iterator

from urtrace.run.process import ProcessCheck
from urtrace.state.libraries import Library, is_runtime_library, library_of, name_of
from urtrace.state.state import State
from urtrace.trace.protocol import (
    AddressRange,
    Refusal,
    Role,
    Topic,
    packed,
)
from urtrace.trace.records import Request

_LOWEST_ADDRESS = 1 << 16  # a handle below it is a plain number, which any variable may hold


def _guard(check: ProcessCheck, request: Request) -> bytes:
    faults = check.standing_faults(request.thread)
    refusal = next((fault.refusal for fault in faults if fault.refusal), 0)
    return packed(Refusal(refusal)) if faults else b""


def _access(check: ProcessCheck, request: Request) -> bytes:
    return packed(Refusal(0)) if check.standing_access(request.thread) else b""


def _failure(check: ProcessCheck, request: Request) -> bytes:
    error = check.turns.error_for(request.thread, request.data.decode(errors="replace"))
    return packed(Refusal(error)) if error else b""


def _holdings(check: ProcessCheck, request: Request) -> bytes:
    ranges = _ranges(check.checker.state, is_in_python=any(request.data))
    return packed(*sorted(r for r in ranges if _LOWEST_ADDRESS <= r.start < r.end < 1 << 64))


def _protection(check: ProcessCheck, request: Request) -> bytes:
    ranges = check.checker.state.protected_ranges
    if ranges and any(request.data):
        ranges.end_all()
    return packed(*ranges.take_requests()) if ranges else b""


REPLIERS: dict[bytes, Callable[[ProcessCheck, Request], bytes]] = {
    Topic.GUARD: _guard,
    Topic.ACCESS: _access,
    Topic.FAILURE: _failure,
    Topic.HOLDINGS: _holdings,
    Topic.PROTECTION: _protection,
}


def _ranges(state: State, is_in_python: bool) -> Iterator[AddressRange]:
    """The process's allocations, handles and libraries, for the search for leaks."""
    allocations, held = list(state.allocations.unfreed()), list(state.objects.still_referenced())
    # Ranges must not nest, and a platform may be one of its driver's variables.
    uncounted = (
        each.handle[1]
        for each in state.objects.live.values()
        if not (each.is_counted and each.references)
    )
    roles = {each: Role.IGNORED_HANDLE for each in uncounted if not state.stacks.module_at(each)}
    for each in held:
        # SYCL's objects go with the Python objects that hold them, so those leave no handle behind.
        is_sought = not (is_in_python and state.stacks.is_sycl(each.created.stack))
        roles[each.handle[1]] = Role.HANDLE if is_sought else Role.IGNORED_HANDLE
    yield from (AddressRange(each.start, each.end, Role.MEMORY) for each in allocations)
    yield from (AddressRange(value, value + 1, role) for value, role in roles.items())
    made_at = {each.created.stack for each in allocations} | {each.created.stack for each in held}
    stacks = state.stacks
    makers = {module for stack in made_at for module in stacks.modules_of(stack)}
    for module in stacks.modules:
        name = name_of(module)
        is_owner = module in makers and not is_runtime_library(name)
        role = Role.OWNER if is_owner else Role.FOREIGN
        role = Role.SYCL if library_of(name) is Library.SYCL else role
        if library_of(name) is not Library.LIBC:  # its allocator leaves its addresses in blocks
            yield AddressRange(module.start, module.end, role)
