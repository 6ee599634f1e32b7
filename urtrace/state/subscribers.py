"""Subscribers: what the core announces to the checks that are plugged into it."""

from collections.abc import Callable

from msgspec import Struct

from urtrace.state.facts import Launched
from urtrace.state.model import Allocation, Command, Object


class Subscribers(Struct):
    """Unlike a rule, a subscriber may change the state. A set of commands is an integer."""

    # One that returns True takes over the check of the launch's bounds.
    launch_begun: list[Callable[[Launched, Command], bool]] = []
    launch_replayed: list[Callable[[Command], None]] = []  # in a run of its graph
    command_begun: list[Callable[[Command], None]] = []
    command_committed: list[Callable[[Command, Object | None], None]] = []  # with its event
    command_aborted: list[Callable[[Command], None]] = []
    # It gets the commands that are unordered with a new one, and returns those to check now.
    checking_races: list[Callable[[Command, int], int]] = []
    # The host has changed or lost the memory that this pending copy uses.
    host_memory_changed: list[Callable[[Command], None]] = []
    allocation_freed: list[Callable[[Allocation], None]] = []
    # The buffer is mapped, released or shared, so the program may use its host memory again.
    buffer_returned: list[Callable[[Object], None]] = []
    records_ended: list[Callable[[], None]] = []
    # After a crash, it is asked for the pending commands that were no longer running.
    known_to_have_ended: Callable[[], int] = lambda: 0
