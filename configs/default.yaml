# Runs every rule that finds bugs, and errors fail the run. On a CPU device, loads and stores are
# checked too: the bounds of all, and the rest in samples (docs/sampling.md).
extends: known-leftovers.yaml
fail_on: error
run_rules: true
sample: true
