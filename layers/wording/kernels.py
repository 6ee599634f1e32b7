"""Wording for what happens inside a kernel: its name, its work-items and its memory."""

from collections.abc import Sequence

from urtrace.effects.images import extents
from urtrace.finding import Problem, Related
from urtrace.kernels.ir import Lines
from urtrace.kernels.kernel import Kernel
from urtrace.kernels.probes import SpaceKind
from urtrace.kernels.symbols import KernelSymbols
from urtrace.state.kernel.facts import KernelFault
from urtrace.state.model import Allocation, Command, GlobalVariable, Object
from urtrace.terminal.names import short_name
from urtrace.terminal.text import counted
from urtrace.trace.location import KernelLine, Location
from urtrace.trace.records import ProbedAccess

from ..wording.history import created, life_of_memory

_NAME_LETTERS = 80
_UNNAMED = {
    SpaceKind.IMAGE: "an image",
    SpaceKind.LOCAL: "local memory",
    SpaceKind.VARIABLE: "an array of the kernel's own",
}
SCOPES = {1: "device", 2: "work-group", 3: "sub-group"}  # by SPIR-V's numbers


def kernel_name(kernel: Object | None) -> str:
    """The kernel's short name after a space, or nothing if it has no name."""
    return f" {short_name(kernel.name, _NAME_LETTERS)}" if kernel and kernel.name else ""


def in_kernel(launch: Location, code: Kernel | None, lines: Lines) -> Location:
    """The launch itself, where the kernel's code has no lines."""
    if not lines:
        return launch
    symbols = code.symbols if code else KernelSymbols()
    return KernelLine(launch.number, launch.thread, launch.stack, launch, lines, symbols)


def line_of(label: str, command: Command, lines: Lines) -> Related:
    """Another line of the same kernel, which has its share in the fault."""
    return Related(label, in_kernel(command.call, command.code, lines), is_fault=True)


def has_bypassed(fault: KernelFault) -> bool:
    """Whether the other line of a divergence is a branch, and not another barrier."""
    return any(fault.seen.details[1:])


def other_way(fault: KernelFault) -> list[Related]:
    """Where a work-item has gone instead of to a barrier or a group function, if that is known."""
    label = "it goes the other way here" if has_bypassed(fault) else "it waits here"
    return [line_of(label, fault.command, each.lines) for each in [fault.seen.other] if each]


def named(name: str, thing: object, *more: object) -> str:
    """As in "`out` (usm#1, argument 0)". With no name it is "usm#1 (argument 0)"."""
    first, *rest = filter(None, (name and f"`{name}`", thing, *more))
    return f"{first} ({', '.join(map(str, rest))})" if rest else str(first)


def argument(code: Kernel | None, index: int) -> str:
    return named(code.symbols.parameter(index) if code else "", f"argument {index}")


def work_item(access: ProbedAccess) -> str:
    """Several ids are labelled x, y and z, since SYCL lists the axes in the opposite order."""
    ids = ", ".join(f"{axis}={id}" for axis, id in zip("xyz", access.item, strict=False))
    return f"work-item {access.item[0]}" if len(access.item) == 1 else f"work-item ({ids})"


def verb(access: ProbedAccess) -> str:
    return f"{'atomically ' * access.is_atomic}{'writes' if access.writes else 'reads'}"


def offset_of(fault: KernelFault, access: ProbedAccess) -> int:
    """An address that has wrapped around zero lies before the memory's start."""
    return signed(access.address - fault.seen.space.start)


def signed(word: int) -> int:
    return (word + (1 << 63)) % (1 << 64) - (1 << 63)


def bytes_at(fault: KernelFault, access: ProbedAccess) -> str:
    """As in "4 bytes at offset 16 of usm#1 (argument 0)"."""
    space, size = fault.seen.space, counted(access.size, "byte")
    if space.kind is SpaceKind.NONE:
        return f"{size} at {access.address:#x}"
    if space.kind is SpaceKind.IMAGE:
        index, coordinates = access.address, []
        for length in image_sizes(fault):
            index, at = divmod(index, length)
            coordinates.append(at)
        return pixel_at(fault, coordinates)
    return f"{size} at offset {offset_of(fault, access):,} of {memory_name(fault)}"


def memory_name(fault: KernelFault) -> str:
    memory = fault.memory or _UNNAMED.get(fault.seen.space.kind, "memory")
    return named(fault.name, memory, fault.parameter)


def image_sizes(fault: KernelFault) -> tuple[int, ...]:
    image = fault.memory.image if isinstance(fault.memory, Object) else None
    return extents(image) if image else ()


def pixel_at(fault: KernelFault, coordinates: Sequence[int]) -> str:
    """As in "pixel (8, 7) of mem#1 (argument 0)"."""
    place = ", ".join(str(signed(each)) for each in coordinates)
    pixel = f"pixel ({place})" if len(coordinates) > 1 else f"pixel {place}" if place else "a pixel"
    return f"{pixel} of {memory_name(fault)}"


def item_uses(fault: KernelFault) -> str:
    """As in "work-item 3 writes 4 bytes at offset 16 of usm#1"."""
    access = fault.seen.access
    return f"{work_item(access)} {verb(access)} {bytes_at(fault, access)}"


def origin_of(memory: Allocation | Object | None) -> list[Related]:
    if isinstance(memory, Allocation):
        return life_of_memory(memory)
    return [created(memory)] if memory and not isinstance(memory, GlobalVariable) else []


def launch_of(command: Command) -> list[Related]:
    return [Related("and launched here", command.launch)] if command.launch else []


def use_of(fault: KernelFault) -> list[Related]:
    """Where a tainted value is used, if that is not where it was made."""
    made, use = fault.seen.access, fault.seen.other
    if not (use and made.lines and use.lines) or use.lines == made.lines:
        return []
    return [line_of("its value is used here", fault.command, use.lines)]


def race_problem(
    fault: KernelFault, ending: str, help: str, values: Sequence[str] = ("", "")
) -> Problem:
    """It names both accesses, and goes on with `ending`. `values` are what two stores store."""
    # Sorted, so that the finding is the same whichever work-item ran first.
    sides = zip((fault.seen.access, fault.seen.other or fault.seen.access), values, strict=True)
    (one, own), (other, its) = sorted(
        sides, key=lambda side: (side[0].lines, not side[0].writes), reverse=True
    )
    label = f"{work_item(other)} {verb(other)} {its or 'it'} here"
    stored = f": the values are {own} and {its}" if own else ""
    problem = kernel_problem(
        fault,
        f"{work_item(one)} {verb(one)} {bytes_at(fault, fault.seen.access)}, and "
        f"{work_item(other)} {verb(other)} there{ending}{stored}",
        help,
        *[line_of(label, fault.command, other.lines)] * (other.lines not in ((), one.lines)),
        at=one,
    )
    problem.subject = problem.subject, other.lines  # one line may race with several
    problem.is_race = True
    return problem


def placed_in_kernel(problem: Problem, command: Command, lines: Lines) -> Problem:
    """Point the problem at these lines of the kernel, instead of at its launch."""
    code = command.code
    problem.location, problem.is_in_kernel = in_kernel(command.call, code, lines), True
    problem.for_lines = code.symbols.how_to_get_lines if code and not lines else ""
    return problem


def kernel_problem(
    fault: KernelFault, message: str, help: str, *related: Related, at: ProbedAccess | None = None
) -> Problem:
    """A problem at the line of the faulty access, or of `at` if that is given. If the optimiser
    has left that with no line, the line of the fault's other access is the next best."""
    command, seen = fault.command, fault.seen
    lines = (at or seen.access).lines or (seen.other or seen.access).lines
    problem = Problem(
        message if lines else f"{message}, in the kernel{kernel_name(command.kernel)}",
        help,
        [*launch_of(command), *related, *origin_of(fault.memory)],
        subject=fault.parameter,
    )
    return placed_in_kernel(problem, command, lines)
