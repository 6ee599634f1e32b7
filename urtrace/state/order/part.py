"""The base of the parts of the state that follow commands, and of the checks that plug into it."""

from collections.abc import Container

from urtrace.state.memory.mappings import Mappings
from urtrace.state.memory.part import MemoryPart
from urtrace.state.order.conflicts import Conflicts
from urtrace.state.order.flushes import Flushes
from urtrace.state.order.timeline import Timeline
from urtrace.state.stacks import Stacks
from urtrace.state.subscribers import Subscribers


class Part(MemoryPart):
    """Its first arguments are `Core.shared`."""

    _wanted: Container[type]
    _subscribers: Subscribers
    _stacks: Stacks
    _mappings: Mappings
    _timeline: Timeline
    _conflicts: Conflicts
    _flushes: Flushes
