# Record only. The shim takes few stacks, quarantines no frees and changes no allocation.
run_rules: false
guard: false
redzone: 0
deep: false
advice: false
