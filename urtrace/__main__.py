"""The entry point of `python -m urtrace`."""

from urtrace.cli import main

main(prog_name="urtrace")
