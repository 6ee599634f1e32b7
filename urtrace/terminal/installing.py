"""Installing: the command that brings one of urtrace's optional parts."""

import os
import shlex
import sys


def install_command(extra: str) -> str:
    """Plain `pip` is right only while urtrace's own environment is the active one."""
    is_active = os.get_exec_path()[0] == os.path.dirname(sys.executable)
    pip = "pip" if is_active else f"{shlex.quote(sys.executable)} -m pip"
    return f"{pip} install 'urtrace[{extra}]'"
