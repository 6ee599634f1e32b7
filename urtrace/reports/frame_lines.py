"""Frame lines: a stack's frames, as text."""

from collections.abc import Iterator
from pathlib import PurePath

from msgspec import structs

from urtrace.check.frames import frames_that_name
from urtrace.files.paths import shown_path, within_packages
from urtrace.finding import Site
from urtrace.terminal.names import short_name
from urtrace.terminal.text import Paint, printable, unpainted
from urtrace.trace.location import Frame

_NAME_LETTERS, _MIN_FUNCTION = 100, 24


def stack_lines(site: Site, limit: int, paint: Paint) -> Iterator[str]:
    """The program's own frames, below the innermost and outermost of installed packages."""
    packaged = [frame for frame in site.package_stack if frame.function] or site.package_stack
    ends = dict.fromkeys((*packaged[:1], *frames_that_name(site.package_stack)[-1:]))
    own = [frame for frame in site.stack if frame.line or frame.function or frame.offset]
    shown = [*site.inner_frames, *(own or site.stack)][:limit]
    lines = [_frame_line(frame, paint) for frame in shown]
    called_from = frames_that_name(site.stack)[:1]
    at = next((n for n, frame in enumerate(shown) if frame in called_from), len(shown))
    lines[at:at] = (paint("muted", frame_text(frame)) for frame in ends)
    yield from (f"      {line}" for line in lines)


def frame_text(frame: Frame, paint: Paint = unpainted) -> str:
    """One frame, without the folders above an installed package."""
    return _frame_line(
        structs.replace(frame, file=frame.file and within_packages(frame.file)), paint
    )


def fitted_frame(frame: Frame, room: int) -> str:
    """Fit a frame in `room`: shorten the function, then drop the folders, then the function."""
    place = frame_text(structs.replace(frame, function=None)).removesuffix(" in ?")
    function = printable(frame.function or "?")
    least = len(" in ") + min(len(function), _MIN_FUNCTION)
    if len(place) + least > room:
        place = place.rpartition("/")[2]
    if len(place) + least > room:
        return place
    return f"{place} in {short_name(function, room - len(place) - len(' in '))}"


def _frame_line(frame: Frame, paint: Paint) -> str:
    function = short_name(printable(frame.function or "?"), _NAME_LETTERS)
    if frame.file:
        file = shown_path(frame.file)
        place = f"{file}:{frame.line}" if frame.line else file
        return f"{paint('place', printable(place))} in {function}"
    library = within_packages(frame.library or "?")
    offset = "" if frame.offset is None else f"+{frame.offset:#x}"
    name = PurePath(library).name if library == frame.library else library
    return f"{printable(name)}{offset} in {function}"
