"""Options that several commands take. Each has a variable in the environment."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click

from urtrace.api.registry import INJECTED_APIS
from urtrace.cli.filters import filter_options
from urtrace.config.forced_failure import forced_failures
from urtrace.config.profiles import PROFILES, find_config, load_config
from urtrace.config.settings import MAX_HANG_SECONDS, MAX_REDZONE, MAX_SUB_GROUP_SIZE, Config
from urtrace.files.paths import working_folder
from urtrace.terminal.errors import InputError, complaint_of
from urtrace.terminal.text import say

Decorator = Callable[[Any], Any]


class _Path(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        """A shell does not expand the `~` in `--baseline=~/b.yaml`, nor a CI job in a variable."""
        return super().convert(os.path.expanduser(value), param, ctx)


def _percentage(context: click.Context, param: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    with contextlib.suppress(ValueError):
        if 0 <= (number := float(text.removesuffix("%"))) <= 100:
            return number
    raise click.BadParameter(f"{text!r} is not a percentage from 0 to 100.")


PATH = _Path(path_type=Path, readable=False)


def _option(flag: str, *names: str, **settings: Any) -> Decorator:
    variable = f"URTRACE_{flag.partition('/')[0].removeprefix('--').replace('-', '_').upper()}"
    return click.option(flag, *names, envvar=variable, show_envvar=True, **settings)


def _switch(name: str, help: str) -> Decorator:
    """None unless it is given, so that the config file decides."""
    return _option(f"--{name}/--no-{name}", default=None, help=help)


def _file(flag: str, *names: str, **settings: Any) -> Decorator:
    return _option(flag, *names, type=PATH, metavar="FILE", **settings)


def config_of(path: Path | None, profile: str | None = None, **others: Any) -> Config:
    """Load the file of --config, or else the nearest urtrace.yaml."""
    return load_config(path or find_config(working_folder()), profile, **others)


@contextlib.contextmanager
def complaining() -> Iterator[None]:
    """Print an error in the options or the input, and go on after the block."""
    try:
        yield
    except click.ClickException as error:
        say(error.format_message())
    except (InputError, OSError) as error:
        say(complaint_of(error))


def _together(*options: Decorator) -> Decorator:
    return lambda command: functools.reduce(lambda f, add: add(f), reversed(options), command)


profile = _option(
    "--profile",
    type=click.Choice(PROFILES),
    help="Which checks to run, and which findings fail the run.",
)
config = _file("--config", help="Use this file, and not the nearest urtrace.yaml.")
runtime = _option("--runtime", type=PATH, metavar="PREFIX", help="Where the runtime is installed.")
_HEADERS = " or ".join(api.header_names[0] for api in INJECTED_APIS)
headers = _option("--headers", type=PATH, metavar="DIR", help=f"The folder that holds {_HEADERS}.")

# These groups are the arguments of `Job`.
checking = _together(
    _file("--report", "reports", multiple=True, help="Write a .json, .sarif or .xml report."),
    profile,
    config,
    _file("--baseline", help="Suppress the findings that this baseline lists."),
    _file("--write-baseline", help="Accept the findings of this run, and list them here."),
    _switch("allow-empty", "Pass even if nothing was traced."),
    _option(
        "--require-checked",
        callback=_percentage,
        metavar="PERCENT",
        help="End with 24 if a smaller share of the launched kernels was checked inside.",
    ),
    _switch("notes", "Show each note, and not only one line for them all."),
    _option(
        "--save-kernels",
        type=PATH,
        metavar="DIR",
        help="Write each source that was given as a string, under the name that findings use.",
    ),
    _option("--log", is_flag=True, help="Print every call. So does each of the filters below."),
    filter_options,
)
tracing = _together(
    _option(
        "--gpu",
        metavar="NAME|FILE",
        help="Have the CPU device play this GPU. `urtrace gpus` lists the names.",
    ),
    _option(
        "--sub-group-size",
        type=click.IntRange(1, MAX_SUB_GROUP_SIZE),
        metavar="N",
        help="The size for kernels that require none. With --gpu, the default is its narrowest.",
    ),
    _option("--trace", type=PATH, metavar="DIR", help="Save a trace in this folder."),
    _switch("guard", "Refuse a call that is certain to be a bug."),
    _switch("break-on-error", "Stop in the debugger at a call that is certain to be a bug."),
    _option(
        "--fail",
        multiple=True,
        callback=lambda context, param, texts: texts if forced_failures(texts) else None,
        metavar="FUNCTION[:N][:ERROR]",
        help="Make this call fail, to test an error path: '*USM*Alloc:3'.",
    ),
    _option(
        "--redzone",
        type=click.IntRange(0, MAX_REDZONE),
        metavar="BYTES",
        help="Pad each allocation with this many bytes, and report writes to them.",
    ),
    _option(
        "--hang-after",
        type=click.FloatRange(0, MAX_HANG_SECONDS),
        metavar="SECONDS",
        help="Explain a wait that has lasted this long.",
    ),
    _switch("device-times", "Record when the device ran each command."),
)
running = _together(
    runtime,
    headers,
    _option(
        "--adapter",
        metavar="FILE[,FILE]",
        help="Use only this adapter, and not those that the runtime would find.",
    ),
    tracing,
    checking,
)
