import sys
from pathlib import Path

import click

from urtrace.cli import options
from urtrace.session.replay import replay


@click.command("check")
@options.log
@options.reports
@options.profile
@options.allow_empty
@click.argument("folder", metavar="DIR", type=options.PATH)
def command(
    log: bool, reports: tuple[Path, ...], profile: str, allow_empty: bool, folder: Path
) -> None:
    """Check a saved trace. This needs no runtime."""
    session = options.start_session(log, reports, profile, allow_empty)
    replay(folder, session)
    sys.exit(options.conclude(session.verdict, reports))
