# Record only. The shim takes no stacks and puts off no frees.
run_rules: false
