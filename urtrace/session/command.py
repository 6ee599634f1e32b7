"""Running the user's command as their shell would have."""

import os
import shutil
import signal
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from urtrace.errors import InputError

_FORWARDED = {
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGUSR1,
    signal.SIGUSR2,
}
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)
_SENT_BY_KERNEL = 0x80  # as by a terminal, which signals the program too


def find_program(name: str) -> str:
    if found := shutil.which(name):
        return found
    if os.path.isfile(name) and "/" in name:
        raise InputError(f"cannot run {name}: it is not executable. Try chmod +x.")
    hint = f"Did you mean ./{name}?" if os.path.isfile(name) else "Check its spelling, and PATH."
    raise InputError(f"cannot run {name}: there is no such command. {hint}")


def original_environment() -> dict[str, str]:
    """Python changes its own locale variables as it starts, and the program must not see that."""
    entries = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
    locale = {name: value for name, _, value in (e.partition("=") for e in entries)}.get("LC_CTYPE")
    environment = {name: value for name, value in os.environ.items() if name != "LC_CTYPE"}
    return environment if locale is None else environment | {"LC_CTYPE": locale}


def hold_signals() -> set[int]:
    """Call before any thread starts. Returns the mask that the program is to have."""
    return set(signal.pthread_sigmask(signal.SIG_BLOCK, _FORWARDED))


class Command:
    def __init__(
        self, words: Sequence[str], environment: Mapping[str, str], mask: set[int]
    ) -> None:
        self.status: int | None = None
        self.is_abandoned = False  # a signal came after the command had ended
        self._lock = threading.Lock()  # so that no signal goes to a pid that has been reaped
        program = find_program(words[0])
        try:
            self._pid = os.posix_spawn(
                program, list(words), environment, setsigmask=mask, setsigdef=_IGNORED_BY_PYTHON
            )
        except OSError as error:
            raise InputError(
                f"cannot run {words[0]}: {error.strerror}. "
                "Check that it is built for this machine, or that its #! line is right."
            ) from error
        threading.Thread(target=self._forward_signals, daemon=True).start()

    def is_running(self) -> bool:
        with self._lock:
            if self.status is None:
                pid, status = os.waitpid(self._pid, os.WNOHANG)
                code = os.waitstatus_to_exitcode(status)
                self.status = (code if code >= 0 else 128 - code) if pid else None
            return self.status is None

    def _forward_signals(self) -> None:
        while True:
            received = signal.sigwaitinfo(_FORWARDED)
            with self._lock:
                if self.status is not None:
                    self.is_abandoned = True
                elif received.si_code != _SENT_BY_KERNEL:
                    os.kill(self._pid, received.si_signo)
