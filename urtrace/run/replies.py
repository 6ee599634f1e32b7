"""Replies: what the checker says to a shim's questions. See shim/native/record/question.c."""

from array import array
from collections.abc import Callable, Iterator
from enum import IntEnum
from itertools import accumulate

from msgspec import msgpack

from urtrace.kernels.kernel import Passing
from urtrace.kernels.rewrite.twin import twin_of
from urtrace.run.process import ProcessCheck
from urtrace.run.twin_cache import binary_path
from urtrace.state.libraries import Library, is_runtime_library, library_of, name_of
from urtrace.state.state import State
from urtrace.trace.records import Request

_LOWEST_ADDRESS = 1 << 16  # a handle below it is a plain number, which any variable may hold
_UNOPTIMISED = b" -cl-opt-disable"


class _Role(IntEnum):
    OWNER = 0  # a library whose variables are searched
    SYCL = 1
    FOREIGN = 2  # any other library
    MEMORY = 3
    HANDLE = 4
    UNCOUNTED_HANDLE = 5


def ruling(check: ProcessCheck, question: Request) -> bytes:
    """If the thread's call has an error: the result to refuse it with, or 0."""
    faults = check.standing_faults(question.thread)
    refusal = next((fault.refusal for fault in faults if fault.refusal), 0)
    return array("i", [refusal]).tobytes() if faults else b""


def failure(check: ProcessCheck, question: Request) -> bytes:
    """The error that the thread's call is to fail with, if any. It names its test's failures."""
    error = check.turns.error_for(question.thread, question.data.decode(errors="replace"))
    return array("i", [error]).tobytes() if error else b""


def holdings(check: ProcessCheck, question: Request) -> bytes:
    """What the process holds as it begins to exit, for shim/native/hooks/owned.c to look for:
    ranges of addresses in order, each as its start, its end and its role."""
    state, is_in_python = check.checker.state, any(question.data)
    ranges = sorted(
        each
        for each in _ranges(state, is_in_python)
        if _LOWEST_ADDRESS <= each[0] < each[1] < 1 << 64
    )
    return array("Q", (number for each in ranges for number in each)).tobytes()


def twin(check: ProcessCheck, question: Request) -> bytes:
    """The twin of the kernel that the thread launches, as shim/native/calls/twins.c takes it."""
    state, call = check.checker.state, check.checker.open_call(question.thread)
    kernel = state.running_launches.kernel_of(call) if call and state.running_launches else None
    if not kernel or not kernel.program or not kernel.label:
        return b""
    subgroup_size, wants_draft, probes = array("Q", question.data)
    modules = state.launches.programs.finder.modules_of(kernel.program, kernel.label)
    if not (made := twin_of(modules, kernel.label, probes, subgroup_size)):
        return b""
    options, each_place = kernel.program.options, list(map(msgpack.encode, made.places))
    is_draft = wants_draft and made.may_be_draft and _UNOPTIMISED.strip() not in options
    options += _UNOPTIMISED * is_draft
    path = binary_path(check.checker.process.model, state.stacks, made.code, options)
    texts = options + b"\0" + path + b"\0"
    places = array("I", accumulate(map(len, each_place))).tobytes() + b"".join(each_place)
    sizes = made.parameters, len(made.code), len(texts), len(places), len(each_place)
    flags = is_draft, bool(kernel.program.by_device)
    code = state.launches.programs.code_of(kernel)
    are_global = bytes(each.passing is Passing.GLOBAL for each in (code.parameters if code else ()))
    return (
        array("I", [*sizes, *flags]).tobytes()
        + made.code
        + texts
        + places
        + are_global.ljust(made.parameters, b"\0")
    )


def orders(check: ProcessCheck, question: Request) -> bytes:
    """What shim/native/protect/leases.c is to protect, and to protect no longer."""
    ranges = check.checker.state.protected_ranges
    given = ranges.take_requests() if ranges else []
    return array("q", (number for order in given for number in order)).tobytes()


# By topic. An empty payload is no reply.
REPLIERS: dict[bytes, Callable[[ProcessCheck, Request], bytes]] = {
    b"ruling": ruling,
    b"failure": failure,
    b"holdings": holdings,
    b"twin": twin,
    b"orders": orders,
}


def _ranges(state: State, is_in_python: bool) -> Iterator[tuple[int, int, _Role]]:
    allocations, held = list(state.allocations.unfreed()), list(state.objects.still_referenced())
    # Ranges must not nest, and a platform may be one of its driver's variables.
    uncounted = (
        each.handle[1]
        for each in state.objects.live.values()
        if not (each.is_counted and each.references)
    )
    roles = {each: _Role.UNCOUNTED_HANDLE for each in uncounted if not state.stacks.module_at(each)}
    for each in held:
        # SYCL's objects go with the Python objects that hold them, so those leave no handle behind.
        is_sought = not (is_in_python and state.stacks.is_sycl(each.created.stack))
        roles[each.handle[1]] = _Role.HANDLE if is_sought else _Role.UNCOUNTED_HANDLE
    yield from ((each.start, each.end, _Role.MEMORY) for each in allocations)
    yield from ((value, value + 1, role) for value, role in roles.items())
    made_at = {each.created.stack for each in allocations} | {each.created.stack for each in held}
    stacks = state.stacks
    makers = {module for stack in made_at for module in stacks.modules_of(stack)}
    for module in stacks.modules:
        name = name_of(module)
        is_owner = module in makers and not is_runtime_library(name)
        role = _Role.OWNER if is_owner else _Role.FOREIGN
        role = _Role.SYCL if library_of(name) is Library.SYCL else role
        if library_of(name) is not Library.LIBC:  # its allocator leaves its addresses in blocks
            yield module.start, module.end, role
