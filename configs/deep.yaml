# Kernels run with a check before each load and store. See docs/deep.md.
extends: default
run_rules: true
deep: true
