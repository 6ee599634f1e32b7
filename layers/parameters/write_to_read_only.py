"""Something writes through a buffer or a mapping that was declared read-only.

The runtime takes the declaration at its word, and does not copy the writes to where they are
next read. A kernel's writes are known from its SPIR-V. The host's are found by comparing a sample
of a blocking map's contents.

Bad:

    urEnqueueMemBufferMap(queue, buffer, true, UR_MAP_FLAG_READ, 0, size, ..., &view);
    memset(view, 0, size);

Good:

    urEnqueueMemBufferMap(queue, buffer, true, UR_MAP_FLAG_WRITE, 0, size, ..., &view);
    memset(view, 0, size);
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Related, Severity
from urtrace.rule import Rule
from urtrace.sites import created
from urtrace.spirv.extents import Claim
from urtrace.spirv.values import Slot
from urtrace.state.commands import Role
from urtrace.state.facts import (
    Launched,
    MappedReach,
    MappingChanged,
)
from urtrace.state.regions import Region
from urtrace.state.state import State
from urtrace.state.things import Mapping, Object
from urtrace.trace.call import Call

rule = Rule("write-to-read-only", Severity.WARNING, __doc__)

_SURE = (Claim.EXACT, Claim.SOMEWHERE)
_REMAP = "Map it with UR_MAP_FLAG_WRITE."


@rule.on(Launched)
def check_kernel(launched: Launched, state: State, call: Call) -> Iterator[Problem]:
    for index, bound in launched.arguments.items():
        buffer = bound.thing
        if not isinstance(buffer, Object) or not _is_declared(buffer, bound.argument.flags, state):
            continue
        uses = (launched.code.uses or {}).get(Slot(index), ()) if launched.code else ()
        if any(each.writes and each.claim in _SURE for each in launched.extents(uses)):
            yield Problem(
                f"the kernel writes through argument {index}, {buffer}, which is read-only",
                "Create the buffer, and pass it, with UR_MEM_FLAG_READ_WRITE.",
                [created(buffer)],
                subject=index,
            )


@rule.on(MappedReach)
def check_command(fact: MappedReach, state: State, call: Call) -> Iterator[Problem]:
    mapping, reach = fact.mapping, fact.reach
    if reach.space or fact.role == Role.UNMAP or not _is_only_read(fact.mapping, state):
        return
    view = Region(mapping.start, mapping.end)
    if any(
        touch.writes and not touch.is_guess and view.meets(touch.region)
        for touch in reach.touches()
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
            call=changed.mapping.created,
        )


def _is_declared(buffer: Object, access: frozenset[str], state: State) -> bool:
    """SYCL makes a buffer of const data read-only, and still lets an accessor write it."""
    if "READ_ONLY" in access:
        return True
    if "READ_ONLY" not in buffer.flags:
        return False
    stack = buffer.created.stack  # 0 if none was taken
    return not access or bool(stack and not state.stacks.is_sycl(stack))


def _is_only_read(mapping: Mapping, state: State) -> bool:
    others = state.mappings.within(None, Region(mapping.start, mapping.end))
    return not mapping.is_written and not any(other.is_written for other in others)
