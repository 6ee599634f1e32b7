"""The spool: the folder where traced processes put their logs, and find their settings."""

import contextlib
import fcntl
import os
import select
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from socket import AF_UNIX, SOMAXCONN, socket

from urtrace.run.messages import Address
from urtrace.terminal.errors import InputError

IDLE_SECONDS = 0.004
_BUSY_BYTES, _BELL_BYTES = 1 << 17, 1 << 16
_OF_FLAGS = ("URTRACE_GUARD", "URTRACE_BREAK_ON_ERROR", "URTRACE_DEVICE_TIMES", "URTRACE_REDZONE")


class Spool:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._bells: list[int] = []  # a pipe, to which a shim writes when it has a request
        with contextlib.suppress(OSError):  # some file systems hold no pipes
            os.mkfifo(folder / "bell", 0o600)
            self._bells.append(os.open(folder / "bell", os.O_RDWR | os.O_NONBLOCK))
        self._sockets: list[socket] = []  # the one to which test runners connect
        self.on_beat: Callable[[], None] = lambda: None  # every second, on a thread of its own
        self._stopped = threading.Event()
        threading.Thread(target=self._beat, daemon=True).start()

    @property
    def was_refused(self) -> bool:
        """Whether a shim ended its process, and said why."""
        return (self.folder / "refused").exists()

    @property
    def was_dismissed(self) -> bool:
        """Whether the process that started this checker gave up, for lack of room for its log."""
        return not (self.folder / "checker").exists()

    def publish(self, settings: Mapping[str, str]) -> dict[str, str]:
        """Every shim waits for these before it opens its log. Returns the command's variables."""
        new = self.folder / "settings.new"
        try:
            new.write_text("".join(f"{name}={value}\0" for name, value in settings.items()))
        except OSError as error:
            raise _no_room(error) from error
        new.replace(self.folder / "settings")
        # A variable that a flag has overruled must not reach the shim as it is.
        overruled = {name: "0" for name in _OF_FLAGS if name in os.environ}
        return {"URTRACE_SPOOL": str(self.folder), **overruled, **settings}

    def new_logs(self) -> list[Path]:
        return [
            self.folder / name for name in sorted(os.listdir(self.folder)) if name[-4:] == ".log"
        ]

    def unopened_logs(self) -> list[str]:
        """The pid of each process that created its log, and never got to rename it to *.log."""
        unnamed = (path.name for path in self.folder.glob("*-*") if not path.suffix)
        return [name.rpartition("-")[2] for name in unnamed]

    def listen(self) -> None:
        """Some file systems hold no sockets, and only a test runner would miss this one."""
        with contextlib.closing(Address(self.folder)) as address, contextlib.suppress(OSError):
            (listening := socket(AF_UNIX)).bind(address.path)
            listening.listen(SOMAXCONN)
            self._sockets.append(listening)

    def stop_listening(self) -> None:
        while self._sockets:
            self._sockets.pop().close()

    def rest(self, bytes_taken: int) -> socket | None:
        """Sleep unless the logs are busy, since small batches slow down both sides. A request ends
        the sleep early. Returns the connection of a test runner, if one is waiting."""
        seconds = 0 if bytes_taken > _BUSY_BYTES else IDLE_SECONDS
        descriptors = [each.fileno() for each in self._sockets]
        ready = select.select(self._bells + descriptors, [], [], seconds)[0]
        for bell in (each for each in self._bells if each in ready):
            os.read(bell, _BELL_BYTES)
        return next((each.accept()[0] for each in self._sockets if each.fileno() in ready), None)

    def remove(self) -> None:
        self._stopped.set()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _beat(self) -> None:
        """Tell waiting shims that this checker is slow, not stuck."""
        while not self._stopped.wait(1):
            self.on_beat()
            with contextlib.suppress(OSError):
                os.utime(self.folder / "checker")


@contextlib.contextmanager
def new_spool() -> Iterator[Spool]:
    try:
        folder = Path(tempfile.mkdtemp(prefix="urtrace-")).absolute()
    except OSError as error:
        raise _no_room(error) from error
    with (folder / "checker").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        spool = Spool(folder)
        try:
            spool.listen()
            yield spool
        finally:
            spool.remove()


def _no_room(error: OSError) -> InputError:
    return InputError(
        f"cannot write temporary files: {error.strerror}. Set TMPDIR to a folder with free space."
    )


def idle() -> None:
    time.sleep(IDLE_SECONDS)
