"""Unseen work: where something other than the commands in sight may use the device's memory."""

from typing import TYPE_CHECKING

from urtrace.state.memory.spaces import Allocation, Space
from urtrace.state.objects.object import Object

if TYPE_CHECKING:
    from urtrace.state.state import State


def is_closed(space: Space) -> bool:
    """Whether only commands can touch it."""
    if isinstance(space, Allocation):
        return space.kind == "device"
    return bool(space and not (space.has_unseen_users or space.host_pointer))


def has_unseen_work(state: "State", obj: Object | None) -> bool:
    """Beside this queue or event."""
    is_native = not obj or obj.has_unseen_users or state.may_hold_unseen_memory(obj.context)
    return is_native or state.stacks.has_device_library
