# All loads and stores are checked: the kernels' (docs/deep.md) and the host's (docs/host.md).
extends: default
run_rules: true
deep: true
