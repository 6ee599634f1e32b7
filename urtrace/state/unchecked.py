"""Unchecked work: the kinds of check that a run may have to skip, each of which is counted."""

from collections import Counter
from collections.abc import Collection
from enum import StrEnum
from typing import Self

from urtrace.kernels.reasons import NOT_ASKED_FOR, Reason
from urtrace.terminal.installing import install_command
from urtrace.terminal.text import counted

# With any of these, each kernel was either checked inside, or is named in the summary.
_UNDER_DEEP = frozenset(Reason) - NOT_ASKED_FOR


class Unchecked(StrEnum):
    """Each has its key and its words in reports. docs/unchecked.md explains them.

    The console shows a kind only if it has a remedy. Give it one if it may hide a bug, the user can
    do something about it, and an ordinary correct program does not meet it.
    """

    noun: str
    qualifier: str
    remedy: str
    covered_by: Collection[Reason]  # if a launch has one of these, the summary has said it all

    def __new__(
        cls,
        key: str,
        noun: str = "",
        qualifier: str = "",
        remedy: str = "",
        covered_by: Collection[Reason] = (),
    ) -> Self:
        kind = str.__new__(cls, key)
        kind._value_, kind.noun, kind.qualifier = key, noun, qualifier
        kind.remedy, kind.covered_by = remedy, covered_by
        return kind

    # fmt: off
    # Kernels
    KERNELS_WITHOUT_SPIRV = ("kernels_without_spirv", "kernel", "with no SPIR-V or PTX to analyse",
        "Races and overruns may be missed. Clear the program's cache of binaries once, or build "
        "its kernels as SPIR-V, for the target spir64.", _UNDER_DEEP)
    KERNELS_WITHOUT_COMPILER = ("kernels_without_compiler", "kernel",
        "not analysed, for lack of a compiler",
        "Races and overruns may be missed. If the program has a cache of binaries, clear it once. "
        f"For source, run `{install_command('cpu')}`.", _UNDER_DEEP)
    KERNELS_NOT_COMPILED = ("kernels_not_compiled", "kernel",
        "whose source or binary could not be read",
        "Races and overruns may be missed. If the program has a cache of binaries, clear it once. "
        "For source, `urtrace doctor` names the compiler that was tried.", _UNDER_DEEP)
    KERNELS_PARTLY_READ = "kernels_partly_read", "kernel", "only partly analysed"
    KERNELS_LOADING_POINTERS = ("kernels_loading_pointers", "kernel",
        "using pointers loaded from memory, which were not followed")
    LAUNCHES_NOT_BOUNDED = ("launches_not_bounded", "kernel launch",
        "whose range was not checked for overruns")
    LAUNCHES_WITH_UNSEEN_ARGUMENTS = ("launches_with_unseen_arguments", "kernel launch",
        "whose arguments an unknown extension function may have set",
        Reason.UNSEEN_ARGUMENTS.remedy, frozenset({Reason.UNSEEN_ARGUMENTS}))
    LAUNCHES_NOT_REWRITTEN = ("launches_not_rewritten", "kernel launch",
        "run without instrumentation")
    LAUNCHES_PARTLY_CHECKED = ("launches_partly_checked", "kernel launch",
        "in which only some accesses were checked",
        "If the kernel touches much memory, use a smaller input or raise limits.shadow_mebibytes.")
    LAUNCHES_ONLY_BOUNDED = ("launches_only_bounded", "kernel launch",
        "on a GPU, where only bounds are checked inside kernels",
        "To find races and unwritten values too, run the program on a CPU device.")
    LAUNCHES_PARTLY_BOUNDED = ("launches_partly_bounded", "kernel launch",
        "on a GPU, in which the bounds of some accesses were not checked")
    RACES_UNDECIDED = ("races_undecided", "command", "for which a race could not be ruled out",
        "Order the commands that share memory, or let --profile deep see which bytes they use.",
        {Reason.NONE})

    # A played GPU
    BUILDS_WITHOUT_SUB_GROUP_SIZE = ("builds_without_sub_group_size", "build",
        "of OpenCL C whose kernels kept the CPU's size of sub-group",
        "Put each intel_reqd_sub_group_size before the word `kernel`, and see that "
        "`urtrace doctor` finds a compiler.")
    LAUNCHES_WITH_PARTIAL_SUB_GROUPS = ("launches_with_partial_sub_groups", "kernel launch",
        "with a sub-group that is not full, for which PoCL may give wrong results",
        "Use Intel's CPU driver, or a work-group that is a multiple of the sub-group's size.")

    # Commands
    COMMANDS_FORGOTTEN = ("commands_forgotten", "command",
        "only partly checked for races, because too many were pending",
        "Wait for the queue now and then, or use a shorter run.")
    COMMANDS_NOT_FOLLOWED = "commands_not_followed", "command", "with unknown memory accesses"
    COPIES_NOT_WATCHED = ("copies_not_watched", "transfer",
        "whose host memory was not checked for changes")
    COPIES_NOT_MEASURED = "copies_not_measured", "transfer", "not checked for a heap overrun"
    COMPARISONS_GIVEN_UP = ("comparisons_given_up", "pair",
        "of 3D regions too large to test for overlap")
    CALLBACKS_NOT_RELAYED = ("callbacks_not_relayed", "event callback",
        "assumed to have run at once, which may hide a race")

    # Objects and memory
    NATIVE_OBJECTS = "native_objects", "object", "shared with native code"
    FREES_NOT_QUARANTINED = ("frees_not_put_off", "free",
        "not quarantined, so a use after free may be missed")
    FREED_ADDRESSES_USED = "freed_addresses_used", "use", "of an address that may be freed USM"
    BUFFERS_WITH_MANY_ALIASES = ("buffers_with_many_aliases", "buffer",
        "sharing host memory with too many others to compare")
    MEMORY_OF_UNKNOWN_SIZE = "memory_of_unknown_size", "allocation", "of unknown size"
    PIECES_OUTSIDE_MEMORY = ("pieces_outside_memory", "allocator piece", "not inside USM or SVM",
        "Check the address and the size that the allocator gives to urtrace.")
    ALLOCATIONS_WITHOUT_RED_ZONE = "allocations_without_red_zone", "allocation", "with no red zone"
    ALLOCATIONS_NOT_POISONED = ("allocations_not_poisoned", "allocation",
        "not checked for reads of unwritten memory",
        "Use a CPU device, and keep each allocation below limits.shadow_mebibytes.",
        {Reason.NOT_CPU})

    # The host's own accesses
    COMMANDS_NOT_PROTECTED = "commands_not_protected", "command", "not checked for host races"
    COMMANDS_PARTLY_PROTECTED = ("commands_partly_protected", "command",
        "only partly checked for host races")
    ALLOCATIONS_NOT_PROTECTED = ("allocations_not_protected", "allocation",
        "not checked for invalid host accesses")
    PAGES_NOT_PROTECTED = "pages_not_protected", "page", "not checked for host races"
    WORDS_NOT_WATCHED = ("words_not_watched", "word",
        "of host memory that no hardware watchpoint could check")
    THREADS_WITHOUT_WATCHPOINTS = ("threads_without_watchpoints", "thread",
        "with no hardware watchpoints")
    WAITS_NOT_HELD = ("waits_not_held", "wait",
        "by a SYCL worker thread, which may have hidden a missing dependency")
    PROCESSES_PARTLY_PROTECTED = ("processes_partly_protected", "process",
        "with MPI, where the host's use of device or freed USM is not detected")
    PROCESSES_WITH_STATIC_ONEMKL = ("processes_with_static_onemkl", "process",
        "with oneMKL linked statically, which can hide the host's use of device USM",
        "Link oneMKL as a shared library.")
    PROCESSES_NOT_PROTECTED = ("processes_not_protected", "process",
        "whose host accesses were not checked",
        "Run it without a debugger, strace or Valgrind, and let no thread block SIGSEGV.")

    # Calls
    CALLS_ONLY_RECORDED = "calls_only_recorded", "call", "only recorded, under the trace profile"
    CALLS_NOT_MODELLED = "calls_not_modelled", "call", "checked only for handles and arguments"
    FUNCTIONS_NOT_KNOWN = "functions_not_known", "unknown extension function", "not traced"
    CALLS_CUT_SHORT = "calls_cut_short", "call", "with arguments too large to record in full"
    REPLIES_LOST = ("replies_lost", "message", "from urtrace that did not reach the program",
        Reason.NO_REPLY.remedy, {Reason.NO_REPLY})

    # Processes
    PROCESSES_WITH_ONEMKL = ("processes_with_onemkl", "process",
        "with oneMKL, whose work on the host is not traced")
    PROCESSES_ONLY_RECORDED = ("processes_only_recorded", "process",
        "recorded under the trace profile, which omits some memory checks",
        "To find every use after free, record with `urtrace run --trace DIR` and another profile.")
    PROCESSES_NOT_DEEP = ("processes_not_deep", "process", "recorded without the deep profile",
        "Give --profile deep to the run that makes the trace.", {Reason.NOT_DEEP})
    PROCESSES_WITHOUT_LEAK_CHECK = ("processes_without_leak_check", "process",
        "not checked for leaks")
    PROCESSES_WITHOUT_PYTHON_LINES = ("processes_without_python_lines", "process",
        "whose Python lines cannot be read")
    PROCESSES_LEFT_RUNNING = ("processes_left_running", "process", "left running",
        "Its later calls are not in this report. Have the command wait for it.")
    LEAKS_UNDECIDED = ("leaks_undecided", "possible leak",
        "to which the program may still have had a pointer")
    LEAKS_WITHOUT_STACK = ("leaks_without_stack", "leak",
        "with no stack to compare with the known leaks of SYCL and dpctl",
        f"Run `{install_command('compiler')}`, and check the trace where its program was run.")
    GAPS = "gaps", "gap", "in the trace"
    # fmt: on

    def in_words(self, count: int) -> str:
        return f"{counted(count, self.noun)} {self.qualifier}"


Counts = Counter[Unchecked]
