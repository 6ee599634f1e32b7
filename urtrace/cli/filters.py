"""The flags that filter the call log. Each has a variable in the environment: URTRACE_LOG_*."""

import functools
from collections.abc import Callable
from typing import Any

import click

from urtrace.config.log_filter import LogFilter


def _flag(flag: str, field: str, help: str, **settings: Any) -> Callable[[Any], Any]:
    variable = f"URTRACE_LOG_{flag.removeprefix('--').replace('-', '_').upper()}"
    return click.option(
        flag, f"log_{field}", envvar=variable, show_envvar=True, help=help, **settings
    )


_list = functools.partial(_flag, multiple=True)
_switch = functools.partial(_flag, is_flag=True)
_FLAGS = (
    _list("--function", "functions", "Only these functions: '*Enqueue*'.", metavar="GLOB"),
    _list("--exclude", "exclude", "Not these functions.", metavar="GLOB"),
    _list("--thread", "threads", "Only this thread: 2 for t2.", type=int, metavar="N"),
    _list("--process", "processes", "Only this process.", type=int, metavar="PID"),
    _list("--test", "tests", "Only tests whose names contain or match this.", metavar="NAME"),
    _flag("--calls", "calls", "Only these calls: 100..200.", metavar="RANGE"),
    _list("--object", "objects", "Only calls that name this object: event#12.", metavar="NAME"),
    _switch("--failures", "failures", "Only calls that failed or have a finding."),
    _switch("--hide-queries", "hide_queries", "Leave out the GetInfo calls."),
    _list(
        "--around", "around", "Only calls near this rule's findings; '*' for all.", metavar="RULE"
    ),
    _flag("--context", "context", "The distance for --around.", default=5, show_default=True),
    _switch("--stacks", "stacks", "Show where each call was made."),
    _switch("--json", "json", "Print JSON: for the log, a line for each call."),
)


def filter_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the flags. The command gets them as one argument, `log_filter`."""

    @functools.wraps(command)
    def with_filter(*arguments: Any, **options: Any) -> Any:
        fields = {field: options.pop(f"log_{field}") for field in LogFilter.__struct_fields__}
        return command(*arguments, log_filter=LogFilter(**fields), **options)

    return functools.reduce(lambda wrapped, flag: flag(wrapped), reversed(_FLAGS), with_filter)
