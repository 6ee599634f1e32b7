"""Wording for races: the messages that the ordering rules share."""

from urtrace.finding import Problem, Related, Severity
from urtrace.geometry.footprints import meetings
from urtrace.kernels.ir import Lines
from urtrace.state.facts import Race, Side
from urtrace.state.model import Allocation, Command, Piece, Space
from urtrace.state.order.timeline import MIN_PENDING
from urtrace.terminal.text import counted

from ..wording.apis import phrase, wait_in_python
from ..wording.history import allocated, life_of_memory
from ..wording.kernels import in_kernel, kernel_name, launch_of, named, origin_of

_RULES = {True: "data-race", False: "possible-race"}  # by whether it is certain
_PENDING_SHOWN = 6
_DOUBT = " Native code shares this queue or event, and may have waited where urtrace cannot see."


def a_command(command: Command) -> str:
    return f"{'an' if command.role.startswith(('a', 'i', 'un')) else 'a'} {command.role}"


def sites_of(
    command: Command, label: str, lines: Lines = (), is_fault: bool = False
) -> list[Related]:
    """Where a command came from. `label` says what it does, and `lines` where in its kernel."""
    name, at = kernel_name(command.kernel), in_kernel(command.call, command.code, lines)
    queue = f" on {command.queue}" if command.queue else ""
    event = f", as {command.event_name}" if command.event else ""
    text = f"the {command.role}{name} {label}{queue}{event}"
    if not command.launch:
        return [Related(text, at, is_fault=is_fault)]
    return [Related(f"{text}, recorded here", at, is_fault=is_fault), *launch_of(command)]


def pending_sites(commands: list[Command]) -> list[Related]:
    """Where the first few and the last few of these commands came from."""
    half = _PENDING_SHOWN // 2
    shown = commands if len(commands) <= _PENDING_SHOWN else commands[:half] + commands[-half:]
    return [site for command in shown for site in sites_of(command, "that is pending")]


def how_many(commands: list[Command]) -> str:
    """Of many pending commands, the timeline may have let some go, or have merged them."""
    return "at least " * (len(commands) >= MIN_PENDING) + counted(len(commands), "command")


def how_to_wait(earlier: Command) -> str:
    if earlier.event:
        return f"wait for {earlier.event_name}"
    return f"wait for the {earlier.role}'s event, or finish {earlier.queue}"


def in_doubt(problem: Problem, is_doubtful: bool, why: str = _DOUBT) -> Problem:
    """Lower a doubtful problem to a note, and add the reason to its help."""
    if is_doubtful:
        problem.severity, problem.help = Severity.NOTE, problem.help + why
        problem.python_help += why * bool(problem.python_help)
    return problem


def race_problem(race: Race) -> Problem:
    later, earlier, space = race.later.command, race.earlier.command, race.later.use.memory()
    former = race.earlier.use.memory()
    memory = named(race.later.use.name(), space or "host memory")
    problem = Problem(
        f"{a_command(later)} {_verb(race.later)} {memory} while an unordered "
        f"{earlier.role} {_verb(race.earlier)} it ({_place(race, space)})",
        _cure(later, earlier),
        [
            *(sites_of(later, "runs")[1:]),
            *sites_of(
                earlier, f"that {_verb(race.earlier)} it", _lines(race.earlier), is_fault=True
            ),
            *([allocated(space)] if isinstance(space, Allocation) else []),
            *(life_of_memory(former) if isinstance(former, Piece) and former is not space else []),
            *(origin_of(space) if not isinstance(space, Allocation) else []),
        ],
        severity=Severity.NOTE if race.is_guess else None,
        location=in_kernel(later.call, later.code, _lines(race.later)),
        sibling=_RULES[not race.is_certain] if race.has_kernel and not race.takes_memory else "",
        python_help=_python_cure(later, earlier),
        subject=(race.later.use.parameter, earlier.call.name),
        is_race=True,
    )
    return in_doubt(problem, race.is_doubtful)


def _verb(side: Side) -> str:
    special = {"free": "frees", "allocation": "allocates"}
    if side.command.role == "unmap" and not side.use.space:
        return "takes away"
    return special.get(side.command.role) or ("writes" if side.footprint.writes else "reads")


def _place(race: Race, space: Space) -> str:
    if race.is_guess or race.later.footprint.is_somewhere or race.earlier.footprint.is_somewhere:
        return "which bytes depends on data"
    overlap, is_whole = _overlap(race)
    some = "" if is_whole else "some of "
    if not space:
        return f"{some}{overlap.stop - overlap.start:,} bytes at {overlap.start:#x}"
    start = space.start if isinstance(space, Allocation) else 0
    unit = "pixels" if not isinstance(space, Allocation) and space.image else "bytes"
    return f"{some}{unit} {overlap.start - start}..{overlap.stop - start}"


def _overlap(race: Race) -> tuple[range, bool]:
    """From the first byte that both touch to the last, and whether they share all between."""
    own, others = (
        [
            each
            for each in (*use.footprints(), *use.undecided())
            if not each.is_somewhere and not each.is_guess
        ]
        for use in (race.later.use, race.earlier.use)
    )
    pairs = sorted(meetings(own, others), key=lambda pair: pair[0].conflict(pair[1]).start)
    start = covered = end = pairs[0][0].conflict(pairs[0][1]).start
    for one, other in pairs:
        shared, end = one.conflict(other), max(end, min(one.region.end, other.region.end))
        if one.is_certain and other.is_certain and shared.start <= covered:
            covered = max(covered, shared.stop)
    return range(start, end), covered == end


def _lines(side: Side) -> Lines:
    return side.use.lines_of(side.footprint)


def _cure(later: Command, earlier: Command) -> str:
    if later.launch and later.launch is earlier.launch:
        return "Both are in one recording. Make the later one depend on the earlier one."
    if later.queue is earlier.queue:
        cause = f"{later.queue} is out-of-order."
    else:
        cause = f"Nothing orders {later.queue or 'this call'} behind {earlier.queue}."
    source = "launch" if earlier.launch else f"earlier {earlier.role}"
    event = earlier.event_name or f"the event of the {source}"
    how = phrase(later.call, "as_dependency", "as a dependency")
    return f"{cause} Pass {event} {how}, or wait for it first."


def _python_cure(later: Command, earlier: Command) -> str:
    cure = phrase(later.call, "python_order", "Keep both on one in-order queue")
    return (
        f"Nothing makes this line wait for the earlier {earlier.role}. "
        f"{cure}, or first {wait_in_python(earlier.call)}."
    )
