"""The user's command: runs it as their shell would have."""

import contextlib
import ctypes
import os
import shutil
import signal
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from urtrace.run.procfs import every_pid, parent_of
from urtrace.terminal.errors import InputError

_ENDING = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM}
_FORWARDED = {*_ENDING, signal.SIGALRM, signal.SIGUSR1, signal.SIGUSR2}
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)
_SENT_BY_KERNEL = 0x80  # such as Ctrl-C, which the terminal sends to the program too
_SET_CHILD_SUBREAPER = 36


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


class UserCommand:
    def __init__(
        self, words: Sequence[str], environment: Mapping[str, str], mask: set[int]
    ) -> None:
        self.on_interruption: Callable[[], None] = lambda: None
        self.status: int | None = None
        self.signal: str | None = None
        self.is_abandoned = False  # a signal came after the command had ended
        self._lock = threading.Lock()  # so that no signal goes to a pid that has been reaped
        program = find_program(words[0])
        self._inherited = _children()  # such as the shell's `2> >(tee log)`
        # The command's orphans become children of this process, which can then wait for them.
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), 0, 0, 0)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # while it is ignored, statuses are lost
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
        with self._lock, contextlib.suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self._pid and self.status is None:
                    code = os.waitstatus_to_exitcode(ended[1])
                    self.status = code if code >= 0 else 128 - code
                    self.signal = _signal_name(-code) if code < 0 else None
        return self.status is None

    def orphans(self) -> set[int]:
        """The processes that the command left running when it ended."""
        return _children() - self._inherited

    def _forward_signals(self) -> None:
        while True:
            received = signal.sigwaitinfo(_FORWARDED)
            if received.si_signo in _ENDING:
                self.on_interruption()
            with self._lock:
                if self.status is not None:
                    self.is_abandoned = True
                elif received.si_code != _SENT_BY_KERNEL:
                    os.kill(self._pid, received.si_signo)


def _signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"SIGRTMIN{number - signal.SIGRTMIN:+}"


def _children() -> set[int]:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return set()
    return {pid for pid in every_pid() if parent_of(pid) == os.getpid()}
