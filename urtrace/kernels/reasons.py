"""Reasons: why a launch runs the program's own kernel, and so is not checked inside."""

from enum import IntEnum
from typing import Self

from urtrace.terminal.installing import install_command

_REPORT_IT = "Please report this to urtrace's developers, with the kernel and the driver's version."


class Reason(IntEnum):
    """Saved traces hold these numbers. Each has its words in reports, and what the user can do."""

    words: str
    remedy: str

    def __new__(cls, number: int, words: str = "", remedy: str = "") -> Self:
        reason = int.__new__(cls, number)
        reason._value_, reason.words, reason.remedy = number, words, remedy
        return reason

    # fmt: off
    NONE = 0  # the launch is checked
    NOT_CPU = (1, "the device is not a CPU",
        "Run the program on Intel's CPU device or on PoCL. With --gpu, it gets no other device. "
        "--profile deep also checks bounds on a GPU that takes SPIR-V or PTX.")
    NO_CODE = (2, "urtrace has neither source nor SPIR-V for the kernel",
        "Create its program from source or from SPIR-V. A built-in kernel cannot be checked.")
    SHARED_WITH_NATIVE_CODE = (3, "the kernel is shared with native code",
        "Native code could set its arguments unseen. Create, set up and launch the kernel through "
        "one API, without get_native or make_kernel.")
    UNSEEN_ARGUMENTS = (4, "urtrace has not seen all of the kernel's arguments",
        "Set each argument with a standard function, and fetch no vendor's function that sets one.")
    DRIVER_REFUSED = (5, "the driver refused the instrumented kernel",
        "Try a smaller work-group, or the other CPU driver: Intel's or PoCL.")
    INVALID_RANGE = (6, "the launch's range is invalid",
        "Give it one to three dimensions, and a size for each.")
    NO_REPLY = (7, "the instrumented kernel did not reach the program",
        "Check that TMPDIR has free space, and raise `ulimit -n`.")
    FUNCTION_POINTER = (8, "the kernel uses a function pointer or a virtual function",
        "Call the functions directly in the build that you check.")
    ASSEMBLY = (9, "the kernel has inline assembly",
        "Replace it with plain code in the build that you check.")
    RECURSION = (10, "the kernel is recursive",
        "Replace the recursion with a loop. SYCL and OpenCL C do not allow it.")
    ENQUEUES_KERNELS = (11, "the kernel enqueues other kernels",
        "Launch those from the host in the build that you check.")
    TOO_LARGE = (12, "the kernel is too large to instrument",
        "Split it, or unroll and inline less of it.")
    UNKNOWN_CONSTANTS = (13, "the values of the kernel's specialization constants are not known",
        "Build the program from SPIR-V as it runs, not ahead of time or from a cached binary.")
    UNSUPPORTED_CODE = (14, "the kernel has code that urtrace cannot instrument",
        f"Try another optimisation level. {_REPORT_IT}")
    IN_GRAPH = (15, "the kernel is in a command buffer whose updates urtrace cannot read",
        "Use oneAPI 2025.2 or later, or a driver with cl_khr_command_buffer 0.9.5 or later.")
    SHARED_VARIABLES = (16, "the kernel shares a global variable with code that is not checked",
        "Pass that data as an argument in the build that you check.")
    STALE_VARIABLES = (17,
        "the kernel ran unchecked, and did not see what checked kernels had stored in its "
        "program's variables",
        "Its results may be wrong in this run. Pass that data as an argument, or turn off bounds, "
        "unwritten and races in deep_checks.")
    INEXACT = (18,
        "checks could change the kernel's floating-point results, and it cannot make a dry run",
        "Check it with --profile deep, which lets floats be rounded in another way.")
    COMPILER_CRASHED = (19, "the driver's compiler crashed or hung on the instrumented kernel",
        f"Try the other CPU driver: Intel's or PoCL. {_REPORT_IT}")
    ONLY_UNDER_DEEP = (20, "the kernel is in a graph, or has a variable that would have to move",
        "Check it with --profile deep.")
    NO_HELPER = (21, "the driver could not be loaded in a helper process, to try the kernel there",
        "Use Intel's CPU driver or PoCL, and set the variables that it needs before the program "
        "starts. --profile deep builds kernels untried.")
    NOT_SAMPLED = (22, "the launch was not sampled, and the check of bounds was turned off",
        "Turn on bounds in deep_checks, or use --profile deep.")
    NOT_VECTORIZED = (23,
        "the driver could not vectorize the instrumented kernel, and would lose its sub-groups",
        "Build it with -O1 or above, and with no jump into a loop.")
    GRAPH_ON_GPU = (24, "the kernel is in a graph or a command buffer, on a GPU",
        "Launch it directly in the build that you check, or run the program on a CPU device.")
    DECLARED_MEMORY = (25, "a list of pointers is declared to the kernel, on a GPU",
        "Run the program on a CPU device.")

    # The shim never logs these. The first four say why there is NO_CODE.
    NO_COMPILER = (64, "no compiler for OpenCL C was found",
        f"Run `{install_command('cpu')}`.")
    NOT_COMPILED = (65, "urtrace could not compile the kernel's source as the driver does",
        f"`urtrace doctor` names the compiler that it tried. {_REPORT_IT}")
    AHEAD_OF_TIME = (66, "the kernel was compiled ahead of time, with no SPIR-V",
        "Build it with -fsycl-targets=spir64.")
    ONLY_A_BINARY = (67, "the kernel was loaded as a binary whose source urtrace has not seen",
        "If that came from a cache of binaries, clear the cache once or turn it off.")
    NOT_DEEP = (68, "the program ran under a profile that checks only calls",
        "Run it on a CPU device, with the default profile or --profile deep.")
    TURNED_OFF = (69, "the checks inside kernels were turned off",
        "Turn on bounds, unwritten or races in deep_checks.")
    NOT_RECORDED = (70, "the trace is of an older release, and does not give the reason",
        "Run the program again with this release.")
    # fmt: on


NOT_ASKED_FOR = frozenset({Reason.NOT_DEEP, Reason.TURNED_OFF})


class NotInstrumented(ValueError):
    def __init__(self, reason: Reason) -> None:
        super().__init__(reason.name)
        self.reason = reason
