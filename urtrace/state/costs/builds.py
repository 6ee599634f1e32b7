"""Builds: finds code that is built again, and tells why."""

from collections.abc import Hashable
from typing import NamedTuple

from urtrace.effects.kinds import Build, Handle, Link, NewContext
from urtrace.state.costs.kinds import CostPart, Rebuilt
from urtrace.state.model import Object
from urtrace.trace.call import Call

Constants = frozenset[tuple[int, bytes]]


class _Built(NamedTuple):
    call: Call
    context: Object | None
    constants: Constants


class Builds(CostPart):
    _devices: dict[Handle, Hashable] = {}  # of each context
    _latest: dict[Hashable, _Built] = {}  # by code
    _alike: dict[Hashable, _Built] = {}  # by code and constants

    def make_context(self, new: NewContext, call: Call) -> None:
        self._devices[new.context] = tuple(new.devices) or new.device_type

    def note(self, built: Build | Link, call: Call) -> None:
        obj = self._objects.find(built.program)
        if not obj or not (program := obj.program) or not program.modules:
            return
        context = obj.context or obj
        devices = tuple(built.devices) or self._devices.get(context.handle, context)
        modules = frozenset(hash(each.data) for each in program.modules)
        code = call.name, modules, program.options, program.is_loaded, devices
        values = (each for given in program.modules.values() for each in given.items())
        now = _Built(call, obj.context, frozenset(values))
        earlier = self._alike.get((code, now.constants)) or self._latest.get(code)
        self._latest[code] = self._alike[code, now.constants] = now
        if not earlier:
            return
        changed = tuple(sorted({id for id, _ in now.constants ^ earlier.constants}))
        is_new = not changed and earlier.context is not now.context
        new = Rebuilt(first=call, earlier=earlier.call, is_in_new_context=is_new, constants=changed)
        cost = self._totals.at(new, (is_new, bool(changed)))
        # SYCL may compile and then link, which is one build.
        cost.count += cost.first.name == call.name
        cost.spend(sum(each.duration or 0 for each in {call, obj.created}))
