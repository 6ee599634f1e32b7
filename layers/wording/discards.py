"""Wording for memory whose contents the program has discarded."""

from dataclasses import replace

from urtrace.finding import Problem, Related
from urtrace.state.model import Allocation, Object


def with_discard(unwritten: Problem, memory: Allocation | Object | None) -> Problem:
    """Add to a problem with unwritten memory that it may have been written, and then discarded."""
    whole = memory.place[0] if isinstance(memory, Object) else memory
    if not whole or not (call := whole.discarded):
        return unwritten
    cause = "no_init" if call.launches else "the flag of this call"
    cure = "no_init" if call.launches else "the flag that discards them"
    return replace(
        unwritten,
        help=f"Write each element before it is read. If the old contents are needed, drop {cure}.",
        message=unwritten.message.replace("has written", "has written since it was discarded", 1),
        related=[*unwritten.related, Related(f"its contents were discarded by {cause}", call)],
    )
