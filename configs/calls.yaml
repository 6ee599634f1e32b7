# Only the calls are checked, as on a GPU. No kernel is instrumented, and no memory is protected.
extends: default
run_rules: true
sample: false
deep: false
