"""Chains: finds the waits between one queue's commands that a later wait makes needless."""

from msgspec import Struct

from urtrace.state.costs.kinds import CostPart, NeedlessWaits
from urtrace.state.costs.uploads import is_device_only
from urtrace.state.memory.kernel_uses import KernelUse
from urtrace.state.model import Command, Object, Space
from urtrace.state.order.queues import order_of
from urtrace.trace.call import Call

_FEW = 4  # a wait for more commands ends a batch, and is most often there to time it


class _Chain(Struct):
    """One thread's commands on one queue, with nothing between them but waits."""

    queue: Object
    thread: int
    writes: dict[Space, bool] = {}  # whether each space is written
    is_device_only: bool = True  # they touch no memory that the host can
    wait: Call | None = None  # the last one
    idle: int | None = None  # the time from that wait to the next command


class Chains(CostPart):
    has_shared_memory: bool = False  # memory that both the host and a kernel can touch
    _chain: _Chain | None = None

    def interrupt(self) -> None:
        """Something has happened that may have needed the last wait."""
        self._chain = None

    def submit(self, command: Command, call: Call) -> None:
        queue, chain = command.queue, self._chain
        if not queue or self._natives.has_unseen_work(queue):
            self.interrupt()
            return
        writes = {use.space: False for use in command.uses}
        for use in command.uses:
            writes[use.space] |= use.may_write() if isinstance(use, KernelUse) else use.writes
        is_in_order = order_of(queue).is_in_order
        if (
            not chain
            or (chain.queue, chain.thread) != (queue, call.thread)
            or (chain.wait and not is_in_order and not _is_apart(command, writes, chain))
        ):
            chain = self._chain = _Chain(queue, call.thread)
        if chain.wait and chain.idle is None:
            chain.idle = _end_of(call) - _end_of(chain.wait)
        for space, is_written in writes.items():
            chain.writes[space] = is_written or chain.writes.get(space, False)
        chain.is_device_only &= self._is_device_only(command, is_in_order)
        if command.is_blocking:
            self._end_link(chain, None)

    def wait(self, commands: int, call: Call) -> None:
        timeline, chain = self._timeline, self._chain
        if not commands & timeline.pending:
            return
        queues = [each.queue for each in timeline.members(commands)]
        is_last = not timeline.pending & ~commands
        if chain and chain.thread == call.thread and {*queues} == {chain.queue} and is_last:
            self._end_link(chain, call if len(queues) <= _FEW else None)
        else:
            self.interrupt()

    def _end_link(self, chain: _Chain, wait: Call | None) -> None:
        """The whole chain is complete now, so the previous wait was not needed."""
        if chain.wait and chain.idle is not None:
            new = NeedlessWaits(first=chain.wait, is_in_order=order_of(chain.queue).is_in_order)
            took = chain.wait.duration or 0
            self._totals.add(new, took).idle += max(min(chain.idle, took), 0)
        chain.wait, chain.idle = wait, None
        if not (wait and chain.is_device_only):
            self.interrupt()

    def _is_device_only(self, command: Command, is_in_order: bool) -> bool:
        if command.role not in ("kernel", "copy", "fill") or command.native_event:
            return False
        is_vague = command.writes_unseen or bool(command.code and command.code.has_stray_pointers)
        if is_vague and (self.has_shared_memory or not is_in_order):
            return False
        return all(is_device_only(use.space) for use in command.uses)


def _is_apart(command: Command, writes: dict[Space, bool], chain: _Chain) -> bool:
    """Whether the command shares no memory with the chain that either of them writes."""
    if command.writes_unseen or (command.code and command.code.has_stray_pointers):
        return False
    return not any(chain.writes[each] or writes[each] for each in writes if each in chain.writes)


def _end_of(call: Call) -> int:
    return call.time + (call.duration or 0)
