"""An unmap is given a pointer that is not a mapping of its buffer.

The call fails or does nothing, so what the host wrote may never reach the device.

Bad:

    urEnqueueMemUnmap(queue, buffer, (char *)mapped + 64, 0, NULL, NULL);

Good:

    urEnqueueMemUnmap(queue, buffer, mapped, 0, NULL, NULL);
"""

from collections.abc import Iterator

from urtrace.effects.kinds import Unmap
from urtrace.finding import Problem, Related, Severity
from urtrace.rule import Rule
from urtrace.state.model import Allocation, Object
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.kernels import origin_of

rule = Rule("invalid-unmap", Severity.ERROR, __doc__, refusal="ERROR_INVALID_VALUE")


@rule.on(Unmap)
def check(unmap: Unmap, state: State, call: Call) -> Iterator[Problem]:
    buffer = state.mappings.subject_of(unmap)
    if not buffer or not _is_followed(buffer, state) or unmap.pointer in state.mappings.of(buffer):
        return
    help = "Unmap each pointer that a map of this memory returned, once."
    for mapping, *_ in state.mappings.of(buffer).values():
        if mapping.start < unmap.pointer < mapping.end:
            yield Problem(
                f"the unmapped pointer is {unmap.pointer - mapping.start} bytes into "
                f"a mapping of {buffer}, not at its start",
                help,
                [Related("mapped here", mapping.created)],
            )
            return
    yield Problem(f"{buffer} is not mapped at {unmap.pointer:#x}", help, origin_of(buffer))


def _is_followed(mapped: Allocation | Object, state: State) -> bool:
    if isinstance(mapped, Allocation):
        return mapped.needs_map and not mapped.freed
    return state.objects.is_live(mapped) and not mapped.is_native
