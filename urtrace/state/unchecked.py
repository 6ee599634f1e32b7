"""Unchecked work: the kinds of thing that a check can pass over, each of which is counted."""

from collections import Counter
from enum import StrEnum
from typing import Self

from urtrace.terminal.text import counted


class Unchecked(StrEnum):
    """The value is a key of the report's `unchecked`. docs/unchecked.md explains each."""

    noun: str
    qualifier: str

    def __new__(cls, key: str, noun: str = "", qualifier: str = "") -> Self:
        kind = str.__new__(cls, key)
        kind._value_, kind.noun, kind.qualifier = key, noun, qualifier
        return kind

    # Kernels
    KERNELS_WITHOUT_SPIRV = "kernels_without_spirv", "kernel", "with no code to read"
    KERNELS_WITHOUT_COMPILER = (
        "kernels_without_compiler",
        "kernel",
        "not read (install clang and llvm-spirv)",
    )
    KERNELS_NOT_COMPILED = (
        "kernels_not_compiled",
        "kernel",
        "whose source or binary could not be read",
    )
    KERNELS_PARTLY_READ = "kernels_partly_read", "kernel", "only partly read"
    KERNELS_LOADING_POINTERS = "kernels_loading_pointers", "kernel", "using pointers from memory"
    LAUNCHES_NOT_BOUNDED = "launches_not_bounded", "launch", "whose range was not checked"
    LAUNCHES_WITH_UNSEEN_ARGUMENTS = (
        "launches_with_unseen_arguments",
        "launch",
        "whose arguments may have been set unseen",
    )
    LAUNCHES_NOT_REWRITTEN = "launches_not_rewritten", "launch", "run with no checks inside"
    LAUNCHES_PARTLY_CHECKED = "launches_partly_checked", "launch", "only partly checked inside"
    RACES_UNDECIDED = "races_undecided", "command", "that may or may not race"

    # Commands
    COMMANDS_FORGOTTEN = "commands_forgotten", "command", "not followed, with too many pending"
    COMMANDS_NOT_FOLLOWED = "commands_not_followed", "command", "on memory that is not known"
    COPIES_NOT_WATCHED = "copies_not_watched", "transfer", "whose host memory was not watched"
    COPIES_NOT_MEASURED = "copies_not_measured", "transfer", "whose host memory was not measured"
    COMPARISONS_GIVEN_UP = "comparisons_given_up", "comparison", "of strided copies given up"
    CALLBACKS_NOT_RELAYED = "callbacks_not_relayed", "callback", "taken to have run at once"

    # Objects and memory
    NATIVE_OBJECTS = "native_objects", "object", "shared with native code"
    FREES_NOT_QUARANTINED = "frees_not_put_off", "free", "after which a use may pass"
    FREED_ADDRESSES_USED = "freed_addresses_used", "use", "of what may be freed USM"
    BUFFERS_WITH_MANY_ALIASES = "buffers_with_many_aliases", "buffer", "with too many aliases"
    MEMORY_OF_UNKNOWN_SIZE = "memory_of_unknown_size", "allocation", "of unknown size"
    PIECES_OUTSIDE_MEMORY = "pieces_outside_memory", "piece", "not inside USM or SVM"
    ALLOCATIONS_WITHOUT_RED_ZONE = "allocations_without_red_zone", "allocation", "with no red zone"
    ALLOCATIONS_NOT_POISONED = "allocations_not_poisoned", "allocation", "taken to be written"

    # The host's own accesses
    COMMANDS_NOT_PROTECTED = "commands_not_protected", "command", "whose memory was not protected"
    COMMANDS_PARTLY_PROTECTED = "commands_partly_protected", "command", "only partly protected"
    ALLOCATIONS_NOT_PROTECTED = "allocations_not_protected", "allocation", "open to the host"
    PAGES_NOT_PROTECTED = "pages_not_protected", "page", "whose protection was given up"
    WORDS_NOT_WATCHED = "words_not_watched", "word", "of plain memory with no watchpoint"
    THREADS_WITHOUT_WATCHPOINTS = "threads_without_watchpoints", "thread", "with no watchpoints"
    WAITS_NOT_HELD = "waits_not_held", "wait", "of SYCL's own that may hide a race"
    PROCESSES_PARTLY_PROTECTED = "processes_partly_protected", "process", "only partly protected"
    PROCESSES_WITH_STATIC_ONEMKL = "processes_with_static_onemkl", "process", "with static oneMKL"
    PROCESSES_NOT_PROTECTED = "processes_not_protected", "process", "with no memory protected"

    # Calls
    CALLS_ONLY_RECORDED = "calls_only_recorded", "call", "recorded under the trace profile"
    CALLS_NOT_MODELLED = "calls_not_modelled", "call", "checked only for handles and arguments"
    FUNCTIONS_NOT_KNOWN = "functions_not_known", "extension function", "passed through unseen"
    CALLS_CUT_SHORT = "calls_cut_short", "call", "with more arguments than a record holds"
    REPLIES_LOST = "replies_lost", "answer", "of the checker that did not reach the shim"

    # Processes
    PROCESSES_WITH_ONEMKL = "processes_with_onemkl", "process", "with oneMKL, which may work unseen"
    PROCESSES_ONLY_RECORDED = "processes_only_recorded", "process", "recorded with no memory watch"
    PROCESSES_NOT_DEEP = "processes_not_deep", "process", "recorded without the deep profile"
    PROCESSES_WITHOUT_LEAK_CHECK = (
        "processes_without_leak_check",
        "process",
        "not checked for leaks",
    )
    PROCESSES_WITHOUT_PYTHON_LINES = (
        "processes_without_python_lines",
        "process",
        "whose Python lines cannot be read",
    )
    PROCESSES_LEFT_RUNNING = "processes_left_running", "process", "left running"
    LEAKS_UNDECIDED = "leaks_undecided", "leak", "that the program may still have owned"
    LEAKS_WITHOUT_STACK = "leaks_without_stack", "leak", "with no stack to tell whose it is"
    GAPS = "gaps", "gap", "in the trace"

    def in_words(self, count: int) -> str:
        return f"{counted(count, self.noun)} {self.qualifier}"


Counts = Counter[Unchecked]
