"""The plugin for `pytest --urtrace`. Every pytest run loads it, so it imports little until used."""

import os
from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from urtrace.pytest_plugin.watcher import Watcher

_NAME = "urtrace-session"
_VALUES = {
    "report": "FILE",
    "profile": "NAME",
    "gpu": "NAME",
    "sub-group-size": "N",
    "config": "FILE",
    "baseline": "FILE",
    "write-baseline": "FILE",
    "trace": "DIR",
    "save-kernels": "DIR",
    "runtime": "PREFIX",
    "redzone": "BYTES",
    "require-checked": "PERCENT",
    "fail": "FUNCTION[:N][:ERROR]",
}
_SWITCHES = ("allow-empty", "guard", "notes")


def pytest_addoption(parser: pytest.Parser) -> None:
    help = "check the Unified Runtime and OpenCL calls of each test"
    parser.addini("urtrace", help, type="bool", default=False)
    group = parser.getgroup("urtrace")
    group.addoption("--urtrace", action="store_true", default=None, help=help)
    group.addoption(
        "--no-urtrace",
        action="store_false",
        dest="urtrace",
        default=None,
        help="do not check the calls",
    )
    help = "fail each test that does not free what it allocates"
    parser.addini("urtrace_leaks", help, type="bool", default=False)
    group.addoption("--urtrace-leaks", action="store_true", help=f"{help}; implies --urtrace")
    for name, metavar in _VALUES.items():
        like = f"like `urtrace run --{name}`"
        group.addoption(f"--urtrace-{name}", action="append", metavar=metavar, help=like)
    for name in _SWITCHES:
        group.addoption(
            f"--urtrace-{name}", action="store_true", help=f"like `urtrace run --{name}`"
        )


# A first wrapper comes before any conftest, and before pytest captures stderr.
@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    given = vars(early_config.known_args_namespace)
    is_implied = early_config.getini("urtrace") or given["urtrace_leaks"]
    is_wanted = is_implied if given["urtrace"] is None else given["urtrace"]
    if is_wanted and not given.get("help") and not given.get("version"):
        from urtrace.pytest_plugin.hooks import SessionHooks

        def value_of(name: str) -> Any:
            return given[f"urtrace_{name.replace('-', '_')}"]

        flags = [f"--{name}={value}" for name in _VALUES for value in value_of(name) or ()]
        flags += [f"--{name}" for name in _SWITCHES if value_of(name)]
        checks_leaks = value_of("leaks") or early_config.getini("urtrace_leaks")
        early_config.pluginmanager.register(SessionHooks(early_config, flags, checks_leaks), _NAME)
    if spool := os.environ.get("URTRACE_SPOOL"):  # under `urtrace run`, even without --urtrace
        from urtrace.pytest_plugin.selection import Selection

        early_config.pluginmanager.register(Selection(Path(spool)))
    yield


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "urtrace(expect=RULES, ignore=RULES, leaks=False, fail=CALLS): rules that must fire in "
        "this test, rules that may, whether it must free what it allocates, and calls to fail",
    )


@pytest.fixture
def urtrace(request: pytest.FixtureRequest) -> "Watcher":
    """The Unified Runtime and OpenCL calls and the findings of this test."""
    hooks = request.config.pluginmanager.get_plugin(_NAME)
    if not hooks:
        pytest.skip("needs --urtrace")
    watcher: Watcher = hooks.watcher()
    return watcher
