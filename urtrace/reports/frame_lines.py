"""Frame lines: one frame of a stack, as text."""

from pathlib import PurePath

from msgspec import structs

from urtrace.files.paths import shown_path, within_packages
from urtrace.terminal.names import short_name
from urtrace.terminal.text import Paint, printable, unpainted
from urtrace.trace.location import Frame

_NAME_LETTERS, _MIN_FUNCTION = 100, 24


def frame_text(frame: Frame, paint: Paint = unpainted) -> str:
    """One frame, without the folders above an installed package."""
    return frame_line(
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


def frame_line(frame: Frame, paint: Paint) -> str:
    function = short_name(printable(frame.function or "?"), _NAME_LETTERS)
    if frame.file:
        file = shown_path(frame.file)
        place = f"{file}:{frame.line}" if frame.line else file
        return f"{paint('place', printable(place))} in {function}"
    library = within_packages(frame.library or "?")
    offset = "" if frame.offset is None else f"+{frame.offset:#x}"
    name = PurePath(library).name if library == frame.library else library
    return printable(name) + offset + f" in {function}" * bool(frame.function)
