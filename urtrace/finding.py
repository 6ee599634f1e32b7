"""Problems, which rules report, and findings, which those become once stacks are resolved."""

from dataclasses import dataclass, field, replace
from enum import IntEnum, auto
from fnmatch import fnmatchcase
from typing import NamedTuple

from msgspec import structs

from urtrace.kernels.ir import SOURCE_FILE
from urtrace.kernels.symbols import SourceString
from urtrace.terminal.severity import Severity as Severity  # rules import it from here
from urtrace.trace.location import Frame, Location

MAX_RELATED = 12


class Causality(IntEnum):
    """Among the findings of one launch, an earlier kind may cause the later ones."""

    ORDER_OF_COMMANDS = auto()
    DIVERGENCE = auto()
    ACCESS = auto()
    VALUE = auto()


class Related(NamedTuple):
    """An earlier call, or another location, that explains a problem."""

    label: str
    call: Location
    times: int | None = None  # for a retain or a release: how often, summed over repeats
    is_fault: bool = False  # it is as much at fault as the problem's own location, as in a race


@dataclass(slots=True)
class Problem:
    message: str
    help: str
    related: list[Related] = field(default_factory=list)
    severity: Severity | None = None  # if not the rule's own
    location: Location | None = None  # if not the call in progress
    subject: object = None  # tells apart the problems that one rule finds in one call
    bytes: int = 0
    details: list[str] = field(default_factory=list)  # lines to quote, such as a build log's
    refusal: str | None = None  # if not the rule's own
    references: int = 0  # how many a leaked handle still has
    sibling: str = ""  # the rule that reports the same bug when it is more, or less, certain
    python_help: str = ""  # replaces `help` for a user of a Python package such as dpnp
    is_inner: bool = False  # if a package made the call, its caller cannot have caused this
    count: int = 1  # how many occurrences this problem stands for
    nanoseconds: int = 0  # the time that those took in all
    is_in_kernel: bool = False  # the bug is in the kernel's code, so one launch may have several
    is_race: bool = False  # between its location and the related one that `is_fault`, if any
    for_lines: str = ""  # what to do to get the kernel's lines, if it has none


@dataclass(slots=True)
class Site:
    """A location, with its stack resolved."""

    label: str
    function: str
    call: int
    stack: tuple[Frame, ...]  # the host's
    times: int | None = None
    kind: str = "call"
    inner_frames: tuple[Frame, ...] = ()
    kernel: str | None = None  # the full name of the kernel that the call launches
    package_stack: tuple[Frame, ...] = ()  # the frames inside installed packages
    is_fault: bool = False
    source: SourceString | None = None  # of the kernel's frames, if the program gave it as strings
    is_built_from_source: bool = False  # the driver has compiled the kernel's files in this run

    @property
    def frames(self) -> tuple[Frame, ...]:
        """The kernel's frames, if any, and then the host's."""
        return self.inner_frames + self.stack

    def named(self, frame: Frame) -> Frame:
        """One of its frames, with the name under which a source string is saved."""
        if self.source and frame.file == SOURCE_FILE:
            return structs.replace(frame, file=self.source.name)
        return frame

    def in_kernel_alone(self) -> "Site":
        return replace(self, stack=(), package_stack=())


@dataclass(slots=True)
class Finding:
    """A problem and its repeats. The message and the help are those of the first."""

    rule: str
    severity: Severity
    message: str
    help: str
    site: Site
    arguments: str | None
    related: list[Site]
    subject: object
    pid: int
    count: int = 1
    bytes: int = 0
    family: str = ""
    tests: dict[str, None] = field(default_factory=dict)  # a set, in the order they ran
    ranks: set[int] = field(default_factory=set)
    ignores: tuple[str, ...] = ()  # the rules that its test lets fire
    details: list[str] = field(default_factory=list)
    was_refused: bool = False  # by --guard
    references: int = 0
    sibling: str = ""  # a rule whose suppressions hide it too
    python_help: str = ""
    is_inner: bool = False
    package: str | None = None  # the installed package that the program has called
    command: tuple[str, ...] = ()  # the command line of its process
    nanoseconds: int = 0
    is_in_kernel: bool = False
    is_race: bool = False
    other_arguments: int = 0  # on which the same race is
    for_lines: str = ""
    causality: Causality = Causality.ACCESS
    shows_arguments: bool = False
    started: int = 0  # when its process did, in nanoseconds since 1970
    folder: str = ""  # in which its process started

    def is_of(self, pattern: str) -> bool:
        names = self.rule, self.family, *filter(None, [self.sibling])
        return any(fnmatchcase(name, pattern) for name in names)

    def emptied(self) -> "Finding":
        """A copy with its counts at zero, into which this finding and its repeats are absorbed."""
        once = [site for site in self.related if site.times is None]
        return replace(self, related=once, count=0, bytes=0, nanoseconds=0, tests={}, ranks=set())

    def absorb(self, other: "Finding") -> None:
        self.count += other.count
        self.bytes += other.bytes
        self.nanoseconds += other.nanoseconds
        self.was_refused |= other.was_refused
        self.tests |= other.tests
        self.ranks |= other.ranks
        for entry in other.related:
            if entry.times is None:
                continue
            place = entry.label, entry.frames
            same = next((site for site in self.related if (site.label, site.frames) == place), None)
            if same:
                same.times = (same.times or 0) + entry.times
            elif len(self.related) < MAX_RELATED:
                self.related.append(replace(entry))
