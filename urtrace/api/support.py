"""API support: the one object through which urtrace finds an API, builds for it and injects it.

Each API's folder has a subclass, which registry.py lists. What its functions mean, how its handles
behave and how findings are worded for it is data, in the same folder's overlay.
"""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from urtrace.terminal.errors import InputError

if TYPE_CHECKING:  # urtrace.pieces imports this module into users' programs, so it loads little
    from urtrace.api.model import Binding
    from urtrace.device.gpu import Gpu

LIBRARY = "liburtrace.so"  # the shim

DeviceType: TypeAlias = Literal["CPU", "GPU"]
ShimPart: TypeAlias = "tuple[Binding, dict[str, int | Path]]"  # with members of C's `struct build`


class KernelBuilder(NamedTuple):
    """A program that builds kernels as a CPU driver of another process would."""

    command: tuple[str, ...]
    environment: tuple[tuple[str, str], ...]
    driver: str  # its library
    makes_binaries: bool  # that are quicker to load than to build again


class RunTarget(NamedTuple):
    """What the user wants traced: the command, and --runtime, --headers and --adapter."""

    command: Sequence[str] = ()
    runtime: Path | None = None
    headers: Path | None = None
    adapter: str | None = None


class Installation(NamedTuple):
    """The files from which one API's part of the shim is built."""

    include: Path | None = None  # the folder to give the compiler with -I
    headers: tuple[Path, ...] = ()
    loader: Path | None = None  # if the shim fits only this one


class Offer(NamedTuple):
    """A driver for a command that would find none by itself."""

    variables: Mapping[str, str] = {}
    driver: Path | None = None
    cure: str = ""  # what to do, if there is none to offer


class BackendOnlyError(InputError):
    """An API is installed, but only the calls that it makes of its backend can be traced."""

    def __init__(self, cause: str, cure: str, include: Path | None = None) -> None:
        super().__init__(
            f"{cause}. So only the calls that reach OpenCL can be checked, with `urtrace run` or "
            f"`urtrace shim --api opencl`. To check every device, {cure}."
        )
        self.include = include  # which may hold the backend's headers


class ShimBuild(NamedTuple):
    compiler: Sequence[str]
    folder: Path  # where the shim and its files will stay
    scratch: Path


class Play(NamedTuple):
    """How the CPU device plays a GPU."""

    device: "Gpu"  # the GPU, without what the CPU cannot run
    sub_group_size: int  # of kernels that require none
    answers: Mapping[int, bytes]  # by query
    answers_to_adapters: Mapping[int, bytes] = {}
    prelude: str = ""  # the lines that go before a program's source
    options: str = ""  # for a build of that source


class ApiSupport:
    """The defaults suit an API that has no loader, and whose functions the shim exports itself."""

    name: str  # of its folders, and in traces
    title = ""  # for users
    variable = ""  # in the environment: a list of libraries that its loader loads
    separator = ":"  # of that list
    header_names: tuple[str, ...] = ()  # a folder that has one of these holds its headers
    library_prefix: str | None = None  # of its libraries between the program and the shim
    running_marks: tuple[bytes, ...] = ()  # patterns that all match /proc/PID/maps once it runs
    backend = ""  # another API to which it may forward calls, and whose objects it may share
    selecting_played: Mapping[str, str] = {}  # variables, so that no user's choice hides that GPU
    compiler_variables = ""  # how the variables begin that change what its drivers compile
    error_prefix = "ERROR_"  # a pattern for what the names of its errors begin with
    error_names: Mapping[int, str] = {}  # for when it is the backend, and only a code is known

    def find(self, target: RunTarget, near: Sequence[Path]) -> Installation:
        """Raises InputError if it is not installed. `near` are other APIs' folders of headers."""
        return Installation()

    def is_required(self, target: RunTarget) -> bool:
        """Whether the options name an installation of it, or the command brings its own."""
        return False

    def is_linked(self, command: Sequence[str]) -> bool:
        """Whether a program of the command links to its loader."""
        from urtrace.files.programs import libraries_of, missing_libraries, programs_in

        prefix = self.library_prefix or "\0"
        return any(
            libraries_of(each, prefix) or any(e.startswith(prefix) for e in missing_libraries(each))
            for each in programs_in(command)
        )

    def examine(
        self, target: RunTarget, found: Installation | None, cc: Callable[[], Sequence[str]]
    ) -> dict[str, Callable[[], object]]:
        """The lines of `urtrace doctor`, by label. Each returns what it has found, or raises."""

        def usable_headers() -> Path:
            headers = (found or self.find(target, ())).headers
            if cause := self.why_untraceable(target.command, is_injected=True):
                raise InputError(cause)
            return headers[0].parent

        return {self.title: usable_headers}

    def bind(self, found: Installation, build: ShimBuild) -> ShimPart:
        """Its part of the shim. Import header readers only here: they load slowly.

        If this raises BackendOnlyError, the shim is built without that part.
        """
        raise NotImplementedError

    def value_with(self, shim: Path) -> str:
        """The value of `variable` that makes the loader load the shim."""
        return str(shim)

    def forwarding(self, target: RunTarget) -> dict[str, str]:
        """The variables that tell the shim where to forward calls, if the user has chosen that."""
        return {}

    def offer(
        self,
        target: RunTarget,
        runtimes: Sequence[Path],
        must_be_cpu: bool,
        cache: Path | None = None,
    ) -> Offer:
        """`runtimes` are the folders of the loaders that the shim is built for, and `cache` is
        the shim's own."""
        return Offer()

    def trial(self) -> list[str] | None:
        """A command that runs one kernel and prints its device, for `urtrace doctor`."""
        return None

    def kernel_builder(
        self, libraries: Sequence[str], environment: Mapping[str, str], is_for_pocl: bool
    ) -> KernelBuilder | None:
        """For a process with these libraries and variables. None if it has no such driver."""
        return None

    def options_for_cpu(self, options: bytes) -> bytes:
        """Those of a build, without any that only a GPU's compiler takes."""
        return options

    def play(self, gpu: "Gpu | None", sub_group_size: int, answers: Mapping[int, bytes]) -> Play:
        """For an API that plays GPUs. `answers` are the CPU's. Raises InputError if it cannot."""
        raise NotImplementedError

    def listed(self, value: str | None = None) -> list[str]:
        """The libraries in a value of `variable`, by default the one in this environment."""
        entries = (value or os.environ.get(self.variable, "")).split(self.separator)
        return [*filter(None, (each.strip("'\"") for each in entries))]

    def why_untraceable(self, command: Sequence[str], is_injected: bool) -> str | None:
        """Why the shim cannot see this command's calls, as far as the programs' files show."""
        return None

    def is_running(self, maps: bytes, is_injected: bool) -> bool:
        """Whether a process, with this /proc/PID/maps, has started the API."""
        return all(re.search(mark, maps) for mark in self.running_marks)

    def why_missed(self, libraries: bytes) -> str | None:
        """For a shim that lacks this API: what it misses of a process with these libraries."""
        return None

    def why_untraced(self, pid: int, maps: bytes, injection: Mapping[str, str]) -> str | None:
        """Why the shim misses the calls of a process that runs the API, if it does."""
        return None

    def why_suspect(self, maps: bytes) -> str | None:
        """For a process that has no shim yet: the cause to report if it never loads one."""
        return None

    def guess_effect(self, function: bytes) -> str | None:
        """`Submit` or `SetArgument`, if the name of a function in no header suggests that."""
        return None

    def devices(self, device_type: DeviceType) -> "list[Gpu]":
        """For an API that plays GPUs: this machine's devices. Raises InputError if it has none."""
        return []
