"""Reasons: why a launch runs the program's own kernel, and so is not checked inside."""

from enum import IntEnum


class Reason(IntEnum):
    """Saved traces hold these numbers."""

    NONE = 0  # the launch is checked
    NOT_CPU = 1
    NO_CODE = 2  # there is no SPIR-V for the kernel
    SHARED_WITH_NATIVE_CODE = 3
    UNSEEN_ARGUMENTS = 4  # an argument is not set, or is set in a way that the shim does not know
    DRIVER_REFUSED = 5  # it would not build or launch the instrumented kernel
    INVALID_RANGE = 6
    NO_REPLY = 7  # from the checker
    FUNCTION_POINTER = 8
    ASSEMBLY = 9
    RECURSION = 10
    ENQUEUES_KERNELS = 11
    TOO_LARGE = 12
    UNKNOWN_CONSTANTS = 13  # the values of its specialization constants
    UNSUPPORTED_CODE = 14  # any other SPIR-V that cannot be instrumented
    IN_GRAPH = 15
    SHARED_VARIABLES = 16  # it has a variable that code without probes may use too


class NotInstrumented(ValueError):
    def __init__(self, reason: Reason) -> None:
        super().__init__(reason.name)
        self.reason = reason
