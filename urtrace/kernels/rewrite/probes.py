"""Probes: the shim's functions that a twin calls. shim/native/deep/deep.h has their side of it."""

from enum import IntEnum, IntFlag

PROBE_ARGUMENTS = 6  # each is 64 bits, as is the result
PLACES, SIZE_SHIFT, SHAPE_BITS = 1 << 14, 32, 20
PRIVATE = 1  # the origin of a pointer to the kernel's own memory
COMPUTED = 1 << 62  # of a taint, one below the bit that every taint has
NO_ARGUMENT = -1


class Probe(IntEnum):
    """In the order of the shim's table."""

    ENTER = 0
    LEAVE = 1
    DECLARE = 2
    EXPOSE = 3
    LOAD = 4
    STORE = 5
    COPY = 6
    TOUCH = 7
    LOSE = 8
    USE = 9
    BARRIER = 10
    COLLECTIVE = 11
    FENCE = 12
    CONFINE = 13


class Trait(IntFlag):
    """Of an access."""

    READS = 0
    WRITES = 1 << 16
    ATOMIC = 1 << 17
    COMPUTES = 1 << 18  # with what was there
    COMPARES = 1 << 19  # it writes only if what was there calls for that
