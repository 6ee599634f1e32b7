# Runs every rule that finds bugs, and errors fail the run.
extends: known-leftovers.yaml
fail_on: error
run_rules: true
