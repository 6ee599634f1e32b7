"""Variables: those at program scope, of which each built program has its own on each device."""

from weakref import WeakKeyDictionary

from urtrace.state.model import GlobalVariable, Object
from urtrace.state.program import Program


class Variables:
    def __init__(self) -> None:
        self._named: WeakKeyDictionary[Program, dict[tuple[int, bytes], GlobalVariable]]
        self._named = WeakKeyDictionary()

    def named(
        self, name: bytes, holder: Object | None, owner: Object | None
    ) -> GlobalVariable | None:
        """`holder` is a program or one of its kernels, and `owner` a queue or a graph."""
        if not holder or not holder.program:
            return None
        device = device_of(owner)
        known = self._named.setdefault(holder.program.on(device), {})
        if (device, name) not in known:
            known[device, name] = GlobalVariable(
                holder.handle, 0, holder.created, "variable", label=name
            )
        return known[device, name]


def device_of(owner: Object | None) -> int:
    """The handle of a queue's or a graph's device, or 0."""
    queue = owner.graph.queue if owner and owner.graph else owner
    return queue.device.handle[1] if queue and queue.device else 0
