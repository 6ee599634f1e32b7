"""GitHub's workflow commands: keeps the program's text from being read as one."""

import os
import re

_COMMAND = re.compile(r"##\[|^ *::", re.M)


def is_on_github() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def guarded(lines: str) -> str:
    """The lines, wrapped in `::stop-commands::` if GitHub could take one of them for a command."""
    if not (is_on_github() and _COMMAND.search(lines)):
        return lines
    token = os.urandom(16).hex()
    return f"::stop-commands::{token}\n{lines}::{token}::\n"


def escaped(text: str) -> str:
    """Break up commands with JSON escapes, where no line can be added: in JSON and in pytest."""
    if not is_on_github():
        return text
    return _COMMAND.sub(lambda match: f"{match[0][:-1]}\\u{ord(match[0][-1]):04x}", text)
