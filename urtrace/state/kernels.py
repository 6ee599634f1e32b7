"""The arguments that stay set on a kernel from one launch to the next."""

from collections.abc import Callable

from urtrace.effects.kinds import Effect, Launch, NameKernel, PassPointer, SetArgument, Use
from urtrace.state.allocations import Allocations
from urtrace.state.facts import Action, Cause, Dangling, KernelPointer
from urtrace.state.objects import Objects
from urtrace.state.things import Object
from urtrace.trace.call import Call


class Kernels:
    def __init__(
        self, announce: Callable[[Effect], None], objects: Objects, allocations: Allocations
    ) -> None:
        self._announce = announce
        self._objects = objects
        self._allocations = allocations
        self._arguments: dict[int, dict[int, KernelPointer | Object]] = {}  # by kernel address

    def name(self, name: NameKernel, call: Call) -> None:
        kernel = self._objects.live[name.kernel]
        kernel.label = name.name
        if kernel.created is call:
            self._arguments.pop(name.kernel[1], None)

    def set_argument(self, argument: SetArgument, call: Call) -> None:
        arguments = self._arguments.setdefault(argument.kernel[1], {})
        context = self._objects.context_of(argument.kernel)
        if pointer := self._pointer(argument.index, argument.pointer, context):
            arguments[argument.index] = pointer
        elif argument.handle in self._objects.live:
            arguments[argument.index] = self._objects.live[argument.handle]
        else:
            arguments.pop(argument.index, None)

    def forget_arguments(self, kernel_address: int) -> None:
        self._arguments.pop(kernel_address, None)

    def launch(self, launch: Launch, call: Call) -> None:
        for index, argument in self._arguments.get(launch.kernel[1], {}).items():
            if isinstance(argument, KernelPointer):
                self._announce(argument)
            elif not self._objects.is_live(argument):
                use = Use(argument.handle, f"argument {index}")
                self._announce(
                    Dangling(use, Action.USE, Cause.RELEASED, argument, argument.released)
                )

    def pass_pointer(self, passed: PassPointer, call: Call) -> None:
        context = self._objects.context_of(passed.owner)
        if pointer := self._pointer(passed.index, passed.pointer, context):
            self._announce(pointer)

    def _pointer(self, index: int, pointer: int, context: Object | None) -> KernelPointer | None:
        allocation = self._allocations.meant_by(pointer) if pointer else None
        if not allocation:
            return None
        is_certain = not allocation.freed or allocation.is_reserved
        return KernelPointer(index, pointer, allocation, is_certain, context)
