from urtrace.cli import main

main(prog_name="urtrace")
