"""Something writes through a buffer or a mapping that was declared read-only.

The runtime trusts the declaration, and does not copy the writes to where they are next read. A
kernel's writes are known from its code. The host's are found by comparing a sample of a blocking
map's contents.

Bad:

    urEnqueueMemBufferMap(queue, buffer, true, UR_MAP_FLAG_READ, 0, size, ..., &view);
    memset(view, 0, size);

Good:

    urEnqueueMemBufferMap(queue, buffer, true, UR_MAP_FLAG_WRITE, 0, size, ..., &view);
    memset(view, 0, size);
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Related, Severity
from urtrace.geometry.footprints import Certainty
from urtrace.geometry.regions import Region
from urtrace.rule import Rule
from urtrace.state.facts import BufferWritten, MappedUse, MappingChanged
from urtrace.state.model import Mapping, Object
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.history import created
from ..wording.kernels import argument

rule = Rule("write-to-read-only", Severity.WARNING, __doc__)

_SURE = (Certainty.EXACT, Certainty.LIKELY, Certainty.SOMEWHERE)
_REMAP = "Map it for writing."


@rule.on(BufferWritten)
def check_kernel(fact: BufferWritten, state: State, call: Call) -> Iterator[Problem]:
    buffer, index = fact.buffer, fact.argument.index
    if _is_declared(buffer, fact.argument.flags, state) and any(
        each.writes and each.certainty in _SURE for each in fact.launched.footprints(fact.accesses)
    ):
        yield Problem(
            f"the kernel writes through {argument(fact.launched.code, index)}, {buffer}, "
            "which is read-only",
            "Create the buffer, and pass it, for both reading and writing.",
            [created(buffer)],
            subject=index,
        )


@rule.on(MappedUse)
def check_command(fact: MappedUse, state: State, call: Call) -> Iterator[Problem]:
    mapping, use = fact.mapping, fact.use
    if use.space or fact.role == "unmap" or not _is_only_read(fact.mapping, state):
        return
    view = Region(mapping.start, mapping.end)
    if any(
        footprint.writes and not footprint.is_guess and view.meets(footprint.region)
        for footprint in use.footprints()
    ):
        yield Problem(
            f"a {fact.role} writes into a read-only mapping of {mapping.buffer}",
            _REMAP,
            [Related("mapped here", mapping.created)],
        )


@rule.on(MappingChanged)
def check_host(changed: MappingChanged, state: State, call: Call) -> Iterator[Problem]:
    if _is_only_read(changed.mapping, state):
        yield Problem(
            f"a read-only mapping of {changed.mapping.buffer} was written",
            _REMAP,
            [Related("this had happened by", call)],
            location=changed.mapping.created,
        )


def _is_declared(buffer: Object, access: frozenset[str], state: State) -> bool:
    """SYCL makes a buffer of const data read-only, and still lets an accessor write it."""
    if "read-only" in access:
        return True
    stack = buffer.created.stack  # 0 if none was taken
    return not state.stacks.is_sycl(stack) if stack else not access


def _is_only_read(mapping: Mapping, state: State) -> bool:
    others = state.mappings.within(None, Region(mapping.start, mapping.end))
    return not mapping.is_written and not any(other.is_written for other in others)
