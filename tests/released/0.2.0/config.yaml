extends: strict
fail_on: error
rule_files: [small_allocations.py, kernel_arguments.py]
baseline: baseline.yaml
rules:
  lifetime: error
  usm-use-after-free: warning
  mapping-leak: off
redzone: 0
stack_depth: 4
limits: {shown_findings: 50, linger_seconds: 5, shadow_mebibytes: 512}
deep_checks: {unwritten: false}
own_packages: [mylib]
log:
  exclude: ["*GetInfo"]
suppressions:
  - &known
    rule: small-allocation
    function: leak
    file: old_api/client.c
    max_count: 1
    reason: It is made once.
  - {<<: *known, rule: failed-call, function: null, call: "urUSM*", reason: It asks for too much.}
  - {test: test_gone, reason: Its test is gone.}
