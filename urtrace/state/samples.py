"""Samples: how much of a process the default profile's costly checks have seen."""

from msgspec import Struct


class Samples(Struct):
    launches: int = 0  # that had probes
    partial_launches: int = 0  # of those, the ones in which only some work-items had them
    commands: int = 0  # whose memory was protected from the host
    all_commands: int = 0  # that did not block
