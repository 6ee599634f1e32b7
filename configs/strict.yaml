# Warnings fail the run too, and allocations get a red zone.
extends: default
fail_on: warning
run_rules: true
redzone: 256
