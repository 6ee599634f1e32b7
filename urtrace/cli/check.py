import sys
from pathlib import Path
from typing import Any

import click

from urtrace.cli import options
from urtrace.cli.job import Job
from urtrace.session.replay import replay


@click.command("check")
@options.checking
@click.argument("folder", metavar="DIR", type=options.PATH)
def command(folder: Path, **given: Any) -> None:
    """Check a saved trace. This needs no runtime."""
    job = Job(**given)
    replay(folder, job.session)
    sys.exit(job.conclude())
