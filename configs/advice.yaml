# The rules of the family `performance` say where time is lost (docs/advice.md).
extends: default
run_rules: true
advice: true
device_times: true
