"""Jobs: the session that the options ask for, and the outputs that end it.

The program waits for this module's imports. So those of the checker are made where they are used.
"""

import contextlib
import errno
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import structs

from urtrace.api.support import RunTarget
from urtrace.cli.command_line import files_named, selects_tests
from urtrace.config.log_filter import LogFilter
from urtrace.config.profiles import find_config, load_config
from urtrace.files import outputs
from urtrace.files.paths import working_folder
from urtrace.reports.files import require_format, withdraw_report, write_report
from urtrace.run import ranks
from urtrace.run.launch import start_command
from urtrace.terminal.errors import InputError
from urtrace.terminal.github_commands import is_on_github
from urtrace.terminal.screen import Terminal

if TYPE_CHECKING:
    from urtrace.check.verdict import Verdict
    from urtrace.run.process import Session


class Job:
    def __init__(
        self,
        reports: Sequence[Path],
        profile: str | None,
        config: Path | None,
        baseline: Path | None,
        write_baseline: Path | None,
        log: bool,
        log_filter: LogFilter,
        trace: Path | None = None,
        save_kernels: Path | None = None,
        project: Path | None = None,
        command: Sequence[str] = (),
        inputs: Iterable[Path] = (),
        **settings: Any,
    ) -> None:
        """Checks the options before anything runs. `settings` override the config, unless None."""
        if write_baseline and ranks.is_one_of_many():
            raise InputError(
                "one rank cannot write the baseline of all. Record with --trace DIR, "
                "and then run `urtrace check DIR --write-baseline FILE`."
            )
        named = [settings.pop(name, None) for name in ("runtime", "headers", "adapter")]
        flags = {name: value for name, value in settings.items() if value is not None}
        path = config or find_config(project or working_folder())
        read = [*inputs, *files_named(command)]
        loaded = load_config(path, profile, baseline, flags, write_baseline, read.append)
        self.config = structs.replace(loaded, save_kernels=save_kernels)
        self.target = RunTarget(command, *named)
        self._reports = [ranks.own_file(path) for path in dict.fromkeys(reports)]
        self._baseline, self._trace = write_baseline, trace
        self._log_filter = log_filter if log or log_filter != LogFilter() else None
        for report in self._reports:
            require_format(report)
        files = [*self._reports, *filter(None, [write_baseline])]
        outputs.require_apart([*filter(None, [trace]), *files], read)
        for file in files:
            outputs.prepare(file)
        if write_baseline:
            from urtrace.reports.baseline import entries_in

            entries_in(write_baseline)
        if trace:
            _prepare_folder(trace, "a trace")
        if save_kernels:
            _prepare_folder(save_kernels, "kernels")
        is_one_test = bool(os.environ.get("URTRACE_TEST"))
        self.is_partial = ranks.is_one_of_many() or selects_tests(command) or is_one_test

    @cached_property
    def session(self) -> "Session":
        from urtrace.check.verdict import Verdict
        from urtrace.run.process import Session

        verdict = Verdict(self.config, is_baseline=bool(self._baseline), is_partial=self.is_partial)
        session = Session(verdict, trace=self._trace, has_reports=bool(self._reports))
        if self._log_filter:
            from urtrace.views.call_log import LogViewer

            wanted = self.config.log.overridden_by(self._log_filter)
            session.viewer = LogViewer(Terminal(sys.stderr), wanted, [])
        return session

    @property
    def verdict(self) -> "Verdict":
        return self.session.verdict

    def begin(self) -> None:
        if self._trace:
            self._require_no_trace(self._trace)
        self.withdraw_reports()

    def run(self, environment: Mapping[str, str] | None = None) -> None:
        """Run the command, and check it."""
        self.begin()
        with start_command(self.target, self.config, environment) as started:
            from urtrace.run.supervisor import supervise

            supervise(started, self.session)

    def _require_no_trace(self, trace: Path) -> None:
        """Refuse a folder that holds a trace, except for the files of this job's other ranks."""
        from urtrace.trace.saved import trace_files

        if not all(map(ranks.is_of_another_rank, trace_files(trace))):
            raise InputError(f"{trace} already holds a trace. Remove it, or name another folder.")

    def withdraw_reports(self) -> None:
        """Call before the check begins, so that an earlier run's report cannot pass for its own."""
        for path in self._reports:
            withdraw_report(path, self.config)

    def conclude(self) -> int:
        from urtrace.reports.console import verdict_lines

        terminal = Terminal(sys.stderr)
        for line in verdict_lines(self.verdict, self.verdict.findings, terminal.paint):
            (terminal.add_whole if is_on_github() else terminal.add)(line)
        terminal.flush()
        terminal.write(self.annotations())
        self.write_files()
        return self.verdict.status

    def annotations(self) -> str:
        if not is_on_github():
            return ""
        from urtrace.reports import github

        return "".join(f"{line}\n" for line in github.annotations(self.verdict))

    def write_files(self) -> None:
        """Write the reports, the baseline and the kernels. If one fails, the others go on."""
        with contextlib.ExitStack() as writes:
            self._add_reports(writes)
            if self._baseline:
                from urtrace.reports.baseline import write_baseline

                writes.callback(write_baseline, self._baseline, self.verdict)
            if folder := self.config.save_kernels:
                for source in self.verdict.sources:
                    writes.callback(outputs.write, folder / source.name, source.text)

    def _add_reports(self, writes: contextlib.ExitStack) -> None:
        for path in self._reports:
            writes.callback(write_report, path, self.verdict)


def _prepare_folder(folder: Path, what: str) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not os.access(folder, os.W_OK):
            raise OSError(errno.EACCES, "permission denied")
    except OSError as error:
        cure = "Name another folder."
        raise InputError(f"cannot save {what} in {folder}: {error.strerror}. {cure}") from error
